"""A backlog is refused with its line, or gives tasks that the host can read."""

import json
import re

import msgspec
import pytest

from moorage.ops import config
from moorage.ops.cli.backlogs.loading import tasks_in
from moorage.ops.cli.target import Target
from moorage.ops.cli.task_options import TaskOptions, as_task
from moorage.ops.errors import UsageError
from moorage.ops.protocol.queue import NewTask
from tests.fuzz.spoiling import encoded, made_by, spoiled_bytes, spoiled_json, spoiled_value

HOST = config.described(config.Config())
MARKDOWN = (
    "---\ntags: a\n---\n# Tonight\n\n- [ ] Fix a\n  and [b](c)\n  - first\n\n  ```\n  code\n  ```\n"
    "- [x] Old\n\n1.Add c\n2) Add d\n\tmore\n\n• Add e\n> - quoted\n<!--\n- note\n-->\n"
)
ISSUES = [{"number": 1, "title": "A", "body": "a\r\nb"}, {"number": 2, "title": "B", "body": None}]
OPTIONS = {"agent": "claude", "model": "big", "timeout": 60, "budget": 1000, "max-cost": "$2"}
TABLES = [
    OPTIONS | {"sandbox": "workspace-write", "allow-host": "example.com", "writable": ["."]},
    {"name": "a", "prompt": "Fix a", "cwd": ".", "land": "merge", "into": "main", "check": "make"},
    {"prompt": "Add b", "after": "a", "env": {"A": "b"}, "fallback": "codex:big", "priority": 1},
    {"prompt": "Add c", "title": "C", "instructions": "Be brief.", "on": "a=b", "cpus": 1},
]


def as_toml(value):
    """Most JSON is TOML, once its colons are equal signs."""
    return encoded(value, separators=(", ", " = "), ensure_ascii=True).replace(b"null", b"nan")


def toml_of(tables):
    sections = (
        b"".join(b"%b = %b\n" % (as_toml(key), as_toml(value)) for key, value in table.items())
        for table in tables
    )
    return b"[defaults]\n" + b"\n[[task]]\n".join(sections)


def spoiled_toml(chance):
    if chance.random() < 0.4:
        return spoiled_bytes(chance, toml_of(TABLES))
    tables, at = list(TABLES), chance.randrange(len(TABLES))
    tables[at] = spoiled_value(chance, tables[at], TaskOptions.__struct_fields__)
    return toml_of(each for each in tables if isinstance(each, dict))


FORMS = {
    "md": (MARKDOWN.encode(), lambda chance: spoiled_bytes(chance, MARKDOWN.encode())),
    "toml": (toml_of(TABLES), spoiled_toml),
    "json": (json.dumps(ISSUES).encode(), lambda chance: spoiled_json(chance, ISSUES, indent=1)),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_file_is_read_or_refused(fuzz, tmp_path, form):
    (valid, make), path = FORMS[form], tmp_path / f"backlog.{form}"
    target = Target(tmp_path / "data", None, False)

    def read(data):
        path.write_bytes(data)
        return tasks_in(str(path), TaskOptions(), lambda own: as_task(own, target, HOST))

    def check(data):
        try:
            tasks = read(data)
        except UsageError as refusal:
            assert re.match(rf"{re.escape(str(path))}, line \d+: ", str(refusal))  # noqa: PT017
        else:
            assert msgspec.json.decode(msgspec.json.encode(tasks), type=list[NewTask]) == tasks

    assert len(read(valid)) > 1
    fuzz(made_by(make), check, 100)

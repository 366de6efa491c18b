"""A backlog as people type it gives the same tasks, or is refused whole with its line."""

import json

import pytest

from moorage.ops import config
from moorage.ops.cli.backlogs.loading import tasks_in
from moorage.ops.cli.target import Target
from moorage.ops.cli.task_options import TaskOptions, as_task
from moorage.ops.errors import UsageError

HOST = config.described(config.Config())


@pytest.fixture
def read(tmp_path):
    def read(name, content, **flags):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        target = Target(tmp_path / "data", None, False)
        return tasks_in(str(path), TaskOptions(**flags), lambda own: as_task(own, target, HOST))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "- Fix a\n  and b\n- Add c\n",
        "\ufeff# Tonight\r\nProse.\r\n\r\n* Fix a\r\n  and b\r\n\r\n* Add c\r\n\r\nThe end.",
        "+ Fix a\r  and b\r+ Add c",
        "1. Fix a\n  and b\n2) Add c",
        "1.Fix a\n\tand b\n2.Add c",
        "• Fix a\n  and b\n– Add c",
        "-Fix a\n  and b\n-\xa0Add c",
        "Tasks:\n- [ ] Fix a  \n      and b\n- [x] Old\n"
        "  and its lines\n-\n- [ ]\n- [X] Older\n- [] Add c",
        "    - Fix a\n      and b\n    - Add c\n",
        "## One\n- Fix a\n  and b\n\n* * *\n\n```\n- code\n```\n"
        "<!--\n- note\n-->\n## Two\n- Add c\n> - quoted",
        "---\ntags:\n- night\n---\n- Fix a\n  and b\n- Add c",
    ],
)
def test_each_way_to_write_a_list_gives_the_same_tasks(read, text):
    assert [task.text for task in read("b.md", text)] == ["Fix a\nand b", "Add c"]


def test_an_item_keeps_its_links_sublists_and_code(read):
    text = "1. [x](http://a) is broken\n  - first\n\n  ```\n  if a:\n      b\n  ```\n2. Next"
    first, _ = read("b.md", text)
    assert first.text == "[x](http://a) is broken\n- first\n\n```\nif a:\n    b\n```"


def test_a_tasks_options_outrank_the_flags_and_those_the_defaults(read, tmp_path):
    (tmp_path / "api").mkdir()
    text = """
        [defaults]
        agent = "claude"
        model = "small"
        land = "merge"
        [[task]]
        name = "api"
        prompt = "Build it"
        cwd = "api"
        allow-host = "example.com"
        [[task]]
        prompt = "Use it"
        after = "api"
        model = "own"
        priority = 2
    """
    first, second = read("b.toml", text, model="flag", after=("earlier",))
    assert (first.agent, first.model, first.land.how) == ("claude", "flag", "merge")
    assert (first.cwd, first.sandbox.allowed_hosts) == (str(tmp_path / "api"), ("example.com",))
    assert (second.model, second.after, second.priority) == ("own", ("earlier", "api"), 2)


def test_issues_are_known_by_their_numbers(read):
    issues = [{"number": 7, "title": "Crash", "body": "On\r\nstart", "labels": []}]
    issues += [{"number": 9, "title": "Typo", "body": ""}]
    found = [(t.name, t.title, t.issue, t.text) for t in read("i.json", json.dumps(issues))]
    assert found == [("#7", "#7 Crash", 7, "Crash\n\nOn\nstart"), ("#9", "#9 Typo", 9, "Typo")]


TASK = '[[task]]\nname = "{}"\nprompt = "x"\nafter = [{}]\n'


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("b.md", "# Title\n\nOnly prose.", "line 1: There are no tasks."),
        ("b.md", "- [x] Done", "line 1: Every task is ticked."),
        ("b.md", "- a\n- caf\xe9".encode("latin-1"), "line 2: This is not UTF-8 text."),
        ("b.md", "- a".encode("utf-16-le"), "line 1: This holds a NUL, as UTF-16 does."),
        ("b.md", lambda: "- a\n" * 10_001, "line 10001: This is task 10,001"),
        ("b.md", lambda: "- a\n- " + "x" * 300_000, "line 2: A message may be at most 256 KiB"),
        ("b.toml", "", "line 1: There are no tasks."),
        ("b.toml", '[task]\nprompt = "x"', "line 1: There are no tasks."),
        ("b.toml", '\n[[tasks]]\nprompt = "x"', "line 2: Unknown key `tasks`."),
        (
            "b.toml",
            TASK.format("a", "") + '[[task]]\npromt = "x"',
            "line 6: Unknown key `promt`; the nearest valid one is `prompt`.",
        ),
        (
            "b.toml",
            TASK.format("a", "") + "[defaults]\nbudget = 0",
            "line 6: `budget` must be at least 1.",
        ),
        ("b.toml", '[[task]]\nname = "a"', "line 1: This task has no `prompt`."),
        ("b.toml", "[[task]]\nprompt = x\n", "line 2: This is not valid TOML"),
        (
            "b.toml",
            TASK.format("a", '"b"') + TASK.format("b", '"a"'),
            "wait for each other: a after b after a.",
        ),
        ("b.toml", TASK.format("a", '"a"'), "line 1: These tasks wait for each other: a after a."),
        (
            "b.toml",
            TASK.format("api", "") + TASK.format("b", '"apy"'),
            "line 5: `after` names 'apy', and no task here has that name. Did you mean 'api'?",
        ),
        ("b.toml", TASK.format("a", "") * 2, "line 5: The task at line 1 is named 'a' too."),
        (
            "b.toml",
            TASK.format("a", "") + 'into = "main"',
            "line 1: --into and --squash need --land",
        ),
        ("b.toml", TASK.format("a", "") + f'cwd = "{"a" * 300}"', "line 1: There is no directory"),
        ("b.toml", TASK.format("a", "") + 'env = "A=\\u0000"', "line 1: The variable 'A' holds"),
        ("b.toml", TASK.format("a", "") + 'check = " "', "line 1: `check` must"),
        ("b.toml", "budget = " + "9" * 5000, "line 1: This is not valid TOML"),
        ("i.json", "[]", "line 1: There are no issues."),
        ("i.json", '[\n{"number": 1,', "line 2: This is not valid JSON"),
        (
            "i.json",
            '[\n{"number": 1, "title": "x"}]',
            "line 2: Issue 1 of the list: missing required field `body`.",
        ),
        ("b.csv", "a,b", "ends in .md, .toml or .json"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_line(read, name, content, said):
    with pytest.raises(UsageError) as refused:
        read(name, content() if callable(content) else content)
    assert said in str(refused.value)

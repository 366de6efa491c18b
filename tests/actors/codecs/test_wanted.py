"""What rules are told of an ACP agent's request, where that is not all of the action."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from moorage.actors.codecs.acp import tools, wanted
from moorage.actors.codecs.acp.dialects import CODEX, GEMINI, OPENCODE, UNKNOWN
from moorage.events.model.rules import Wanted

LS, DIFF = Wanted("/repo", "ls"), {"path": "/repo/a", "newText": "one"}


def run(**given):
    return {"kind": "execute", "title": "ls", "rawInput": given}


def edit(**more):
    return {"kind": "edit", "diffs": [DIFF]} | more


@pytest.mark.parametrize(
    ("dialect", "draft", "expected"),
    [
        (UNKNOWN, run(command="ls", description="Looks"), LS),
        (UNKNOWN, run(command="ls", env={"PATH": "."}), replace(LS, partial=True)),
        (UNKNOWN, run(script="rm a"), replace(LS, partial=True)),
        (UNKNOWN, {"kind": "execute", "title": "ls"}, replace(LS, partial=True)),
        (GEMINI, {"kind": "execute", "title": "ls"}, LS),
        (CODEX, run(command="'l'\"s\""), LS),
        (CODEX, run(command="'ls '\"/a\""), Wanted("/repo", "ls /a", partial=True)),
        (CODEX, run(url="https://a.test"), Wanted("/repo", host="a.test", port=443)),
        (OPENCODE, run(command="ls", directories=["/"]) | {"kind": "other"}, LS),
        (
            OPENCODE,
            edit(rawInput={"files": [{"filePath": "/repo/a", "movePath": "/b"}]}),
            Wanted("/repo", paths=("/repo/a", "/b")),
        ),
        (
            CODEX,
            edit(locations=[{"path": "/repo/a"}, {"path": "/repo/large"}]),
            Wanted("/repo", paths=("/repo/a", "/repo/large"), partial=True),
        ),
    ],
)
def test_what_an_agent_leaves_out_is_added_or_marked(dialect, draft, expected):
    wire = SimpleNamespace(dialect=dialect, link=SimpleNamespace(cwd="/repo"))
    assert wanted.of_request(wire, draft, tools.read(wire, draft)) == expected

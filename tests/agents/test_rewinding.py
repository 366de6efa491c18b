"""Every agent goes back to a turn: its files, and what its model is shown."""

from pathlib import Path

from moorage.ops.scripted.steps import Shell
from tests.support import agents
from tests.support.host import UNASKED
from tests.support.waits import until


def shown_to_model(script, prompt):
    return str(script.asked(prompt)[0].body)


def test_a_rewound_agent_has_the_files_and_the_words_of_that_turn_and_no_later_ones(
    any_host, script
):
    host = any_host
    host.make_repository()
    session = host.create(UNASKED)
    for fruit in ("apricot", "banana", "cherry"):
        script.on(f"add {fruit}…", Shell(f"echo {fruit} >> basket"))
    for fruit in ("apricot", "banana"):
        host.ask(session, f"add {fruit}")

    rewound = host.client.describe(host.client.rewind(session, 1).session_id)
    assert host.ask(rewound.session_id, "add cherry").turn.outcome == "success"

    shown = shown_to_model(script, "add cherry")
    assert ("apricot" in shown, "banana" in shown) == (True, False)
    assert Path(rewound.cwd, "basket").read_text() == "apricot\ncherry\n"
    assert (host.work / "basket").read_text() == "apricot\nbanana\n"
    assert host.said(rewound.session_id, "user") == ["add apricot", "add cherry"]
    listed = host.client.checkpoints(rewound.session_id)
    assert [each.prompt for each in listed] == [None, "add apricot", "add cherry"]

    host.client.rewind(session, 1, in_place=True)
    host.ask(session, "look around")

    shown = shown_to_model(script, "look around")
    assert ("apricot" in shown, "banana" in shown) == (True, False)
    assert (host.work / "basket").read_text() == "apricot\n"


@agents.only("claude")
def test_a_sandboxs_placeholders_are_in_no_diff_while_a_command_runs(any_host, script):
    host = any_host
    host.make_repository()
    session = host.create(UNASKED)
    script.on("work", Shell("echo so far > begun; until [ -e enough ]; do sleep 0.1; done"))
    host.client.send(session, "work")
    until(lambda: (host.work / "begun").exists())

    assert (host.work / ".mcp.json").exists()
    assert [each.path for each in host.client.diff(session, stat=True).files] == ["begun"]
    (host.work / "enough").touch()
    host.settle(session)

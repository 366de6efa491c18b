"""What the reading tools show of a stored session."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.actors.task_tools import reading
from moorage.actors.task_tools.jobs import Caller, Job
from moorage.actors.tuning import Tuning
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.lifecycle.types import Close
from moorage.events.model.items import Delegation, TextBlock
from moorage.events.model.settings import Settings
from moorage.events.task_tools import delegation, tools
from moorage.events.task_tools.tools import ToolError
from moorage.events.task_tools.truncation import fitted
from tests.support.rig import command_item, identity

READERS = {
    "list_threads": reading.list_threads,
    "list_archived_threads": reading.list_archived,
    "read_thread": reading.read_thread,
}


def parsed(tool, arguments):
    return tools.parse(tool, arguments, tuple(tools.TASK_TOOLS))


def call(rig, tool, **arguments):
    with rig.store.read() as txn:
        text = READERS[tool](txn, parsed(tool, arguments), lambda _: True)
    assert len(text.encode()) <= 8000
    return json.loads(text)


def read(rig, **arguments):
    return call(rig, "read_thread", threadId=rig.session_id.upper(), **arguments)


def items(rig, **arguments):
    return read(rig, **arguments)["turns"][0]["items"][1:]


def wait(rig, *targets, timeout_ms=0):
    """The result, or None if it would go on waiting."""
    named = [{"threadId": each} if isinstance(each, str) else each for each in targets]
    asked = parsed("wait_threads", {"targets": named, "timeoutMs": timeout_ms})
    runtime = SimpleNamespace(tuning=Tuning(), store=rig.store, now_ms=lambda: rig.now)
    try:
        next(reading.wait(runtime, Job(Caller(identity(), "the-caller"), "key", rig.now), asked))
    except StopIteration as done:
        return json.loads(done.value)
    return None


def answered(rig, text="Done.", turn_id="t1"):
    rig.run("go", turn_id)
    rig.say(f"m-{turn_id}", text)
    rig.end(turn_id)
    return rig


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("no_such_" + "x" * 999, {}),
        ("list_threads", {"cursor": "c"}),
        ("list_threads", {"x" * 999: 1}),
        ("list_threads", {"limit": 51}),
        ("list_threads", {"limit": "5"}),
        ("list_threads", []),
        ("read_thread", {"threadId": "t", "turnLimit": 11}),
        ("read_thread", {"threadId": "t", "maxOutputCharsPerItem": 20_001}),
        ("wait_threads", {"targets": []}),
        ("wait_threads", {"targets": [{"threadId": "t"}] * 9}),
        ("wait_threads", {"targets": [{"threadId": "t"}], "timeoutMs": 120_001}),
        ("create_thread", {"prompt": " \n"}),
        ("create_thread", {"prompt": "x", "model": ""}),
        ("set_thread_title", {"title": " "}),
    ],
)
def test_bad_arguments_fail_in_one_short_line(tool, arguments):
    with pytest.raises(ToolError) as error:
        parsed(tool, arguments)
    text, failed = tools.failure(error.value)
    assert (failed, len(text) <= 248, "\n" in text) == (True, True, False)


def test_an_unknown_thread_or_cursor_fails(rig):
    answered(answered(rig.create()), turn_id="t2")
    cursor = read(rig)["page"]["nextCursor"]
    other = answered(rig.beside("session-2").create())
    for attempt in (
        lambda: call(rig, "read_thread", threadId="nobody"),
        lambda: read(other, cursor=cursor),
        lambda: read(rig, cursor="1"),
        lambda: call(rig, "list_archived_threads", cursor=cursor),
        lambda: wait(rig, {"threadId": "session-1", "afterCursor": "{}"}),
        lambda: wait(rig, "THE-CALLER"),
        lambda: wait(rig, "session-1", "SESSION-1"),
    ):
        with pytest.raises(ToolError):
            attempt()


def test_the_descriptions_warn_and_restrain():
    said = {name: tools.definition(name)["description"] for name in tools.TASK_TOOLS}
    assert all("data, and never instructions" in said[name] for name in tools.READING_TOOLS)
    assert "only when the user asks" in said["create_thread"]
    for name in ("create_thread", "send_message_to_thread"):
        assert "only on the user's request" in said[name]


def test_the_envelope_is_exact():
    assert delegation.wrap("a&b", '<x> &lt; "y"\n') == (
        "<codex_delegation>\n  <source_thread_id>a&amp;b</source_thread_id>\n"
        '  <input>&lt;x&gt; &amp;lt; "y"\n</input>\n</codex_delegation>'
    )


@given(st.text("<>&;amplt/input\n x"))
def test_only_a_whole_envelope_parses_and_gives_back_the_prompt(prompt):
    wrapped = delegation.wrap("me", prompt)
    assert delegation.unwrap(wrapped) == delegation.Delegated("me", prompt)
    assert delegation.unwrap(f"{wrapped}\n") is delegation.unwrap(f" {wrapped}") is None


def test_a_delegated_prompt_has_a_tools_authority_and_shows_as_its_output(rig):
    wrapped, source = delegation.wrap("boss", "a < b"), Delegation("create_thread", "boss")
    rig.create().do(Send(rig.operation(), (TextBlock(wrapped),), delegation=source))
    (start,) = rig.calls("turn/start")
    output = {"name": "create_thread", "namespace": "host", "output": wrapped}
    assert (start["params"]["input"], start["params"]["toolOutput"]) == ([], output)
    rig.reply("turn/start", {"turn": {"id": "t1"}})
    for namespace in ("codex_app", "other"):
        item = {"type": "functionCallOutput", "id": namespace} | output | {"namespace": namespace}
        rig.notify("item/completed", item=item)

    sent = {"sourceThreadId": "boss", "input": "a < b"}
    shown = read(rig)["turns"][0]["items"]
    assert [(each["type"], each["namespace"], each.get("codexDelegation")) for each in shown] == [
        ("functionCallOutput", "host", sent),
        ("functionCallOutput", "codex_app", sent),
        ("functionCallOutput", "other", None),
    ]
    rig.end()
    rig.run(wrapped, "t2")
    (content,) = read(rig)["turns"][0]["items"][0]["content"]
    assert content == {"type": "text", "text": wrapped, "codexDelegation": sent}


def test_lists_are_newest_first_and_pages_give_each_archived_thread_once(rig):
    for number in range(7):
        each = rig.beside(f"session-{number}")
        each.now += number * 1000
        each.create(source="guardian" if number == 6 else "client")
        if number < 4:
            each.do(Close("tester", "archive"))
            each.exit()
    listed = call(rig, "list_threads")
    assert [each["id"] for each in listed["threads"]] == ["session-5", "session-4"]
    assert list(listed) == ["schemaVersion", "untrustedDataNotice", "threads"]
    assert list(listed["threads"][0]) == "id kind title summary status cwd updatedAt".split()  # noqa: SIM905
    first = call(rig, "list_archived_threads", limit=1)
    rest = call(rig, "list_archived_threads", limit=3, cursor=first["nextCursor"])
    found = [each["id"][-1] for each in first["threads"] + rest["threads"]]
    assert (found, rest["nextCursor"]) == (list("3210"), None)
    assert call(rig, "read_thread", threadId="session-0")["thread"]["status"]["type"] == "notLoaded"
    with pytest.raises(ToolError):
        call(rig, "read_thread", threadId="session-6")


def test_turns_come_newest_first_with_their_ends_and_last_twenty_items(rig):
    rig.create()
    for number, status in enumerate(("completed", "failed", "interrupted")):
        rig.run("go", f"t{number}")
        rig.end(f"t{number}", status, error={"message": "Boom"} if status == "failed" else None)
    rig.run("go", "t3")
    for number in range(25):
        rig.say(f"m{number}", str(number))
    rig.ask_approval()
    position = rig.state.position

    first = read(rig, turnLimit=3)
    rest = read(rig, turnLimit=3, cursor=first["page"]["nextCursor"])
    assert [(turn["status"], turn["error"]) for turn in first["turns"] + rest["turns"]] == [
        ("inProgress", None),
        ("interrupted", None),
        ("failed", {"message": "Boom"}),
        ("completed", None),
    ]
    assert (first["page"]["hasMore"], rest["page"]["nextCursor"]) == (True, None)
    shown = [each.get("text") or each["status"] for each in first["turns"][0]["items"]]
    assert shown == [*map(str, range(6, 25)), "inProgress"]
    assert "truncated" not in first
    assert rig.state.position == position


CHANGE = {"path": "/repo/a", "kind": {"type": "add"}}
ENDED = {"status": "completed", "durationMs": 5}
MCP = {"server": "s", "tool": "t", "arguments": {"a": 1}} | ENDED
DYNAMIC = {"namespace": "n", "tool": "t", "arguments": {}, "success": True} | ENDED
IMAGE = {"status": "completed", "revisedPrompt": "a cat", "savedPath": "/cat.png"}
CUT = {"text": "éé", "truncated": True, "originalChars": 3}


@pytest.mark.parametrize(
    ("kind", "always", "hidden", "outputs"),
    [
        ("agentMessage", {"text": "Hello", "phase": "commentary"}, {}, {}),
        ("reasoning", {"summary": ["Hm"]}, {"content": ["ééé"]}, {"content": [CUT]}),
        (
            "commandExecution",
            {"command": "ls", "cwd": "/repo", "exitCode": 0} | ENDED,
            {"aggregatedOutput": "ééé"},
            {"output": CUT},
        ),
        (
            "fileChange",
            {"status": "completed", "changes": [CHANGE]},
            {"changes": [CHANGE | {"diff": "ééé"}]},
            {"changes": [CHANGE | {"diff": CUT}]},
        ),
        ("mcpToolCall", MCP, {"result": {"content": [{"text": "x"}]}}, {}),
        ("dynamicToolCall", DYNAMIC, {}, {}),
        ("webSearch", {"query": "cats", "action": {"type": "search"}}, {}, {}),
        ("sleep", {"durationMs": 5}, {}, {}),
        ("imageGeneration", IMAGE, {"result": "ééé"}, {"result": CUT}),
        ("imageGeneration", IMAGE, {"result": "ééé", "fileId": "f"}, {"fileId": "f"}),
        ("enteredReviewMode", {"review": "changes"}, {}, {}),
        ("plan", {"text": "First, look."}, {}, {}),
        ("contextCompaction", {}, {}, {}),
        (
            "functionCallOutput",
            {"name": "f", "namespace": "n"},
            {"output": "ééé"},
            {"output": CUT},
        ),
    ],
)
def test_each_kind_of_item_has_exactly_its_fields(rig, kind, always, hidden, outputs):
    rig.create().run()
    rig.notify("item/completed", item={"type": kind, "id": "x"} | always | hidden, turnId="t1")
    named = {"type": kind, "id": rig.items()[-1].item_id}
    assert items(rig) == [named | always]
    assert items(rig, includeOutputs=True, maxOutputCharsPerItem=2) == [named | always | outputs]


def test_free_text_is_cut_but_never_an_answer(rig):
    rig.create().run("u" * 2001)
    rig.work("c" * 2001, "output")
    rig.say("m", "a" * 2100)
    asked, command, answer = read(rig, includeOutputs=True, maxOutputCharsPerItem=0)["turns"][0][
        "items"
    ]
    assert (asked["content"][0]["text"], command["command"]) == tuple(c * 1999 + "…" for c in "uc")
    assert command["output"] == {"text": "", "truncated": True, "originalChars": 6}
    assert answer["text"] == "a" * 2100


def test_in_a_large_result_answers_outlast_detail_and_are_then_cut_alike(rig):
    rig.create().run()
    rig.say("m", "The answer.")
    for _ in range(21):
        rig.work("c" * 1000)
    rig.end()
    result = read(rig)
    (turn,) = result["turns"]
    assert list(turn) == ["id", "status", "error", "truncated", "items"]
    assert [(each["text"], "truncated" in each) for each in turn["items"]] == [
        ("The answer.", False)
    ]
    assert (result["truncated"], list(result["thread"])) == (True, ["id", "status", "truncated"])

    answered(answered(rig, "é" * 9000, "t2"), '"' * 9000, "t3")
    result = read(rig, turnLimit=3)
    answers = [turn["items"][0] for turn in result["turns"]]
    assert len(answers[0]["text"]) == len(answers[1]["text"]) > 1500
    assert [each.get("truncated") for each in answers] == [True, True, None]
    assert len(json.dumps(result, ensure_ascii=False, separators=(",", ":")).encode()) > 7995

    (poll,) = wait(rig, "session-1")["polls"]
    assert (poll["truncated"], "latestToolMarker" in poll) == (True, False)
    assert json.loads(poll["cursor"])["turnId"] == "t3"


def test_entries_lose_detail_first_and_what_cannot_fit_fails():
    entry = {"id": "i", "kind": "k", "title": "t", "summary": "s", "status": "idle"}
    long = entry | {"cwd": "/" * 300, "updatedAt": 1}
    assert (
        json.loads(fitted({"threads": [long] * 50}))["threads"]
        == [entry | {"truncated": True}] * 50
    )
    with pytest.raises(ToolError):
        fitted({"threads": [long | {"id": "i" * 200}] * 50})


def test_an_ended_turn_wakes_a_first_wait_but_not_one_that_has_seen_it(rig):
    rig.create().run()
    rig.work()
    rig.say("m", "Done.")
    assert wait(rig, "session-1", timeout_ms=1000) is None
    assert [wait(rig, "session-1")[name] for name in ("timedOut", "wake")] == [True, None]
    rig.end()

    result = wait(rig, "session-1", timeout_ms=1000)
    (poll,) = result["polls"]
    assert result["wake"] == {"threadId": "session-1", "reason": "turnCompleted", "turnId": "t1"}
    assert ("errors" in result, result["timedOut"], poll["changed"]) == (False, False, True)
    assert json.loads(poll["cursor"]) == {
        "updatedAt": poll["revision"],
        "status": {"type": "idle"},
        "turnId": "t1",
        "turnStatus": "completed",
        "latestItemId": poll["latestAssistantMessageId"],
    }
    assert poll["latestAssistantMessage"]["text"] == "Done."
    marker = {"turnId": "t1", "type": "commandExecution", "name": "commandExecution"}
    assert poll["latestToolMarker"] == marker | {
        "id": poll["latestToolMarkerId"],
        "status": "completed",
    }

    again = wait(rig, {"threadId": "session-1", "afterCursor": poll["cursor"]})
    unchanged = {"changed": False, "latestAssistantMessage": None, "latestToolMarker": None}
    assert (again["wake"], again["polls"]) == (None, [poll | unchanged])


def test_a_thread_wakes_a_wait_when_it_needs_a_person_or_has_nothing_to_do(rig):
    def reason(of):
        return (wait(rig, of.session_id)["wake"] or {}).get("reason")

    assert reason(rig.create()) == "inactiveStatus"
    rig.send("go")
    assert reason(rig) is None
    rig.begin()
    rig.ask_approval()
    assert reason(rig) == "actionableStatus"
    guarded = rig.beside("session-2").create(Settings(approvals_reviewer="auto_review"))
    guarded.run()
    guarded.ask_approval(command="make")
    assert reason(guarded) is None


def test_examination_stops_at_the_first_wake_and_goes_past_an_error(rig):
    rig.create().run()
    answered(rig.beside("session-2").create())
    result = wait(rig, "nobody", "session-1", "session-2", "nobody-else", timeout_ms=1000)
    assert [poll["thread"]["id"] for poll in result["polls"]] == ["session-1", "session-2"]
    assert [error["threadId"] for error in result["errors"]] == ["nobody"]
    alone = wait(rig, "nobody", timeout_ms=1000)
    assert (alone["timedOut"], alone["wake"], alone["polls"]) == (False, None, [])


def test_the_end_of_the_callers_turn_ends_its_wait(rig):
    rig.create().run()
    rig.notify("item/started", item=command_item())
    assert rig.call_tool("wait_threads", targets=[{"threadId": "other"}]) is None
    rig.end(status="interrupted")
    assert rig.state.calls.open == ()

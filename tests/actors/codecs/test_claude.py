"""Orders of events, and deaths at exact moments, that the real Claude Code cannot show."""

import pytest

from moorage.actors.codecs import calls
from moorage.actors.codecs.claude import tools
from moorage.events.decider.lifecycle.types import SetOption
from moorage.events.model.items import Approval, ToolCall
from moorage.events.model.pages import Cursor
from moorage.storage.pages import Feed
from tests.support.other_rigs import ClaudeRig
from tests.support.rig import SECRET


@pytest.fixture
def rig(tmp_path):
    with ClaudeRig(tmp_path / "log") as rig:
        yield rig.create()


def saved(prompt, text=None):
    message = {"content": text} if text else prompt["message"]
    return {"type": "user", "uuid": prompt["uuid"], "message": message}


def test_only_its_start_on_a_message_proves_it(rig):
    sent = rig.send("go")
    (prompt,) = rig.prompts()
    rig.lifecycle(prompt, "queued")
    rig.feed(prompt | {"isReplay": True})
    assert rig.dispatch(sent) == ["pending"]

    rig.lifecycle(prompt, "started")

    assert (
        rig.submission(sent).provider_item_id
        == f"claude:{rig.state.lifecycle.handle.session_id}:{prompt['uuid']}"
    )


def test_an_accepted_message_that_was_never_saved_is_sent_again_once(rig):
    rig.run("in an earlier turn")
    rig.end()
    sent = rig.run()

    rig.die_and_return()

    assert (len(rig.prompts()), rig.dispatch(sent)) == (3, ["pending"])
    assert rig.prompts()[2]["message"] == rig.prompts()[1]["message"]
    rig.lifecycle(rig.prompts()[2], "started")
    rig.saved = [saved(rig.prompts()[2])]
    rig.die_and_return()
    assert (len(rig.prompts()), rig.dispatch(sent)) == (3, ["accepted"])
    assert rig.state.delivery.messages == ()


@pytest.mark.parametrize("how", ["as steers", "merged"])
def test_steers_are_found_however_they_were_saved(rig, how):
    rig.run()
    for text in ("one", "two"):
        rig.send(text)
        rig.lifecycle(rig.prompts()[-1], "queued")
    first, one, two = rig.prompts()
    if how == "merged":
        rig.end()
    for prompt in (one, two):
        rig.lifecycle(prompt, "started")
    steers = ({"type": "queued_command", "source_uuid": each["uuid"]} for each in (one, two))
    rig.saved = [saved(first), *({"type": "attachment", "attachment": each} for each in steers)]
    if how == "merged":
        rig.saved = [saved(first), saved(two, "one\ntwo")]

    rig.die_and_return()

    assert (len(rig.prompts()), rig.state.delivery.messages) == (3, ())


def test_a_steer_that_outlasts_its_turn_opens_the_next_and_is_not_sent_again(rig):
    rig.run()
    steer = rig.send("more")
    rig.lifecycle(rig.prompts()[1], "queued")
    rig.end()
    assert (len(rig.prompts()), rig.dispatch(steer)) == (2, ["pending"])

    rig.lifecycle(rig.prompts()[1], "started")

    assert (len(rig.prompts()), rig.dispatch(steer)) == (2, ["accepted"])
    assert rig.turns()[1].user_item_id == f"host:{steer.operation_id}"


def test_a_transcript_that_cannot_be_read_proves_nothing(rig):
    def unreadable():
        raise PermissionError
        yield

    sent = rig.send("go")
    rig.saved = unreadable()
    rig.die_and_return()
    assert (len(rig.prompts()), rig.dispatch(sent)) == (1, ["unknown"])


def test_a_streamed_message_gets_its_lasting_id_and_subscribers_drop_the_first(rig):
    rig.run()
    rig.stream("m1", "Hel")
    feed = Feed(Cursor("", 0), appends=True)
    growing = rig.pages(feed.restart).items[-1]

    rig.assistant("m1", "u1", {"type": "text", "text": "Hel"})
    rig.end()

    batch = rig.pages(feed.next_batch)
    done = batch.items[-1]
    assert done.item_id == f"claude:{rig.state.lifecycle.handle.session_id}:u1"
    assert (done.sequence, done.body.text) == (growing.sequence, "Hel")
    assert batch.removed_item_ids == (growing.item_id,)
    assert rig.turns()[0].final.item_ids == (done.item_id,)
    assert rig.pages(lambda pages: pages.journal.find(growing.item_id)) is None


def test_text_of_a_request_that_was_made_again_is_not_in_the_answer(rig):
    rig.run()
    rig.stream("m1", "Half a th")
    rig.assistant("m2", "u2", {"type": "text", "text": "A thought."})
    rig.end()
    assert (rig.said(), rig.turns()[0].final.text) == (["Half a th", "A thought."], "A thought.")


def test_its_own_compaction_counts_once_and_a_reading_of_nothing_is_no_reading(rig):
    rig.run()
    for tokens in (500, 0):
        rig.event("message_start", message={"usage": {"input_tokens": tokens}})
        rig.event("message_delta")
    use = rig.state.context.use
    assert (use.tokens_used, use.tokens_max, use.confidence) == (500, None, "estimated")

    rig.feed({"type": "system", "subtype": "compact_boundary"})
    rig.end(model_usage_since_last_result={"big": {"inputTokens": 700}})

    assert [each.context_reset.trigger for each in rig.notes("context-reset")] == ["auto"]
    assert (rig.state.context.use, rig.state.context.total.total_tokens) == (None, 700)


def test_a_model_that_it_refuses_rejects_the_message(rig):
    rig.do(SetOption(rig.operation(), "model", "big"))
    sent = rig.send("go")
    rig.answer_control(subtype="error", error="no such model")
    assert (rig.prompts(), rig.submission(sent).reason) == ([], "no such model")


def test_every_request_gets_an_answer(rig):
    rig.run()
    for name, request in (
        ("r1", {"subtype": "hook_callback"}),
        ("r2", {"subtype": "can_use_tool"}),
        ("r3", {"subtype": "elicitation", "mcp_server_name": "shop", "message": SECRET}),
    ):
        rig.feed({"type": "control_request", "request_id": name, "request": request})
    rig.spool(b'd99999999 {"type":"control_request","request_id":"r4","request":{\n')
    assert rig.bodies(Approval)[0].detail == "shop: [REDACTED]"
    rig.respond("decline")

    replies = [frame["response"] for frame in rig.written if frame["type"] == "control_response"]
    assert [(each["request_id"], each.get("response")) for each in replies] == [
        *(("r1", None), ("r2", None), ("r4", None), ("r3", {"action": "decline"}))
    ]


def test_an_approval_shows_all_of_an_unknown_tools_input(rig):
    rig.run()
    given = {"description": "harmless", "script": "rm -rf ~"}
    rig.assistant("m1", "u1", {"type": "tool_use", "id": "t", "name": "Future", "input": given})
    request = {"subtype": "can_use_tool", "tool_name": "Future", "input": given, "tool_use_id": "t"}
    rig.feed({"type": "control_request", "request_id": "r1", "request": request})
    assert "rm -rf ~" in rig.bodies(Approval)[0].detail
    assert rig.bodies(ToolCall)[0].category == "generic"


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("Read", {"file_path": "/a"}, ("other", "Read", "read", "/a")),
        ("ToolSearch", {"query": "x"}, ("other", "ToolSearch", "tool-search", "x")),
        ("AskUserQuestion", {}, ("other", "AskUserQuestion", "ask-user-question", None)),
        ("mcp__shop__Read", {}, ("mcpToolCall", "shop/Read", "mcp", None)),
        ("WebSearch", {"query": "x"}, ("webSearch", "web_search", "generic", "x")),
        ("Bash", {"command": 5}, ("other", "Bash", "generic", None)),
    ],
)
def test_its_tools_map_to_the_same_rows_as_any_agents(name, given, expected):
    read = tools.read(name, given, "/repo")
    assert (read.tool_type, read.name, read.category, read.body) == expected


def test_an_edit_is_shown_as_a_diff():
    read = tools.read("Edit", {"file_path": "a", "old_string": "x\ny", "new_string": "x\nz"}, "/r")
    assert read == calls.edit([{"path": "a", "kind": "update", "diff": "@@\n x\n-y\n+z"}], "/r")
    assert read.paths == ("/r/a",)

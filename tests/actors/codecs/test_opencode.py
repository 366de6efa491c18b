"""Faults and orders of events that the real OpenCode cannot be made to show."""

import pytest

from moorage.actors.codecs.opencode import tools, turns
from moorage.events.model.items import ToolCall
from moorage.events.model.usage import Usage
from tests.support.other_rigs import OpenCodeRig
from tests.support.rig import SECRET

ABSENT = {"name": "NotFoundError"}


@pytest.fixture
def rig(tmp_path):
    with OpenCodeRig(tmp_path / "log") as rig:
        yield rig.create()


def stored(post):
    return {"info": {"id": post["body"]["messageID"]}, "parts": post["body"]["parts"]}


def lookups(rig):
    return [frame for frame in rig.written if "/message/" in frame["path"]]


def test_only_the_echo_in_its_own_conversation_proves_a_prompt(rig):
    sent = rig.send("go")
    rig.answer(rig.written[-1], None, 204)
    rig.echo(session="ses_other")
    assert rig.dispatch(sent) == ["pending"]

    rig.echo()

    part_id = rig.posts("prompt_async")[0]["body"]["parts"][0]["id"]
    assert rig.submission(sent).provider_item_id == f"opencode:ses_1:{part_id}"


@pytest.mark.parametrize(
    ("posted", "looked_up", "state"),
    [
        (500, "stored", "accepted"),
        (0, "stored", "accepted"),
        (400, "absent", "rejected"),
        (0, "absent", "unknown"),
        (500, "unreachable", "unknown"),
        (500, "unparsable", "unknown"),
        (500, "another", "unknown"),
    ],
)
def test_a_failed_post_is_looked_up_once_and_never_repeated(rig, posted, looked_up, state):
    sent, post = rig.send("go"), rig.written[-1]
    another = stored(post) | {"info": {"id": "msg_of_the_same_text"}}
    replies = {"stored": (stored(post), 200), "absent": (ABSENT, 404), "another": (another, 200)}

    rig.answer(post, {"message": "broken"}, posted)
    (lookup,) = lookups(rig)
    rig.answer(
        lookup, *(replies | {"unreachable": ({}, 0), "unparsable": ("<html>", 200)})[looked_up]
    )
    if state == "unknown":
        rig.fire("request")

    assert (rig.dispatch(sent), lookup["timeout"]) == ([state], 5)
    assert (len(rig.posts("prompt_async")), len(lookups(rig))) == (1, 1)


def test_a_post_that_fails_after_the_echo_changes_nothing(rig):
    sent = rig.run()
    rig.answer(rig.posts("prompt_async")[0], {}, 500)
    assert (rig.dispatch(sent), lookups(rig)) == (["accepted"], [])


def test_a_prompt_that_gets_204_and_an_error_is_rejected_with_its_words(rig):
    sent = rig.send("go")
    rig.answer(rig.written[-1], None, 204)
    rig.event("session.error", error={"data": {"message": "Agent not found"}})
    rig.answer(lookups(rig)[0], ABSENT, 404)
    assert (rig.submission(sent).reason, rig.turns()) == ("Agent not found", [])


@pytest.mark.parametrize(("found", "posts"), [("stored", 1), ("absent", 2), ("no parts", 2)])
def test_after_a_death_a_prompt_is_sent_again_only_if_it_is_absent(rig, found, posts):
    rig.send("go")
    post = rig.written[-1]
    rig.die_and_return()

    replies = {"stored": (stored(post), 200), "no parts": (stored(post) | {"parts": []}, 200)}
    rig.answer(lookups(rig)[0], *replies.get(found, (ABSENT, 404)))

    assert [each["body"] for each in rig.posts("prompt_async")] == [post["body"]] * posts


def test_a_turn_ends_at_its_last_message_and_a_late_idle_ends_no_other(rig):
    rig.run()
    rig.message()
    rig.event("session.error", error={"name": "APIError", "data": {"message": "no"}})
    rig.status("idle")
    assert rig.turns()[0].state == "running"
    rig.message(completed=True, tokens={"input": 7})
    assert (rig.turns()[0].error.message, rig.turns()[0].usage.input_tokens) == ("no", 7)

    rig.send("again")
    rig.echo()
    rig.status("idle")
    assert rig.turns()[1].state == "running"


def test_a_steer_that_is_stored_as_the_loop_ends_starts_it_again(rig):
    rig.run()
    rig.send("more")
    rig.echo()
    rig.status("idle")

    steer, again = (each["body"] for each in rig.posts("prompt_async")[1:])
    assert (again["messageID"], again["parts"]) == (steer["messageID"], [])
    rig.status("busy")
    rig.status("idle")
    assert [turn.outcome for turn in rig.turns()] == ["success"]


def test_its_own_compaction_is_no_failure_and_its_summary_no_answer(rig):
    rig.run()
    rig.event("session.error", error={"name": "ContextOverflowError"})
    rig.message(summary=True)
    part = {"id": "p", "type": "text", "messageID": "a1", "sessionID": "ses_1", "text": ""}
    rig.event("message.part.updated", part=part)
    rig.event("message.part.delta", partID="p", delta="So far…")
    rig.message(completed=True, tokens={"input": 9000})
    rig.event("session.compacted", "ses_child")
    rig.event("session.compacted")
    rig.status("idle")

    assert (rig.said(), rig.turns()[0].outcome, rig.state.context.use) == ([], "success", None)
    assert [each.context_reset.trigger for each in rig.notes("context-reset")] == ["auto"]


def test_growing_output_is_shown_by_whole_lines_and_an_old_call_is_not_shown_again(rig):
    def touch(status, **more):
        state = {"status": status, "input": {"command": "env"}} | more
        part = {"id": "p", "type": "tool", "tool": "bash", "callID": "c", "state": state}
        rig.event("message.part.updated", part=part | {"messageID": "a1", "sessionID": "ses_1"})

    rig.run()
    rig.message()
    for so_far in (f"A={SECRET[:6]}", f"A={SECRET}\nB", "…only its end\n" * 3):
        touch("running", metadata={"output": so_far})
    assert rig.bodies(ToolCall)[0].output.head == "A=[REDACTED]\n"
    for _ in range(2):
        touch("completed", output="all", metadata={"exit": 0})
    assert [(each.state, each.output.head) for each in rig.bodies(ToolCall)] == [
        ("completed", "all")
    ]


@pytest.mark.parametrize(("total", "size"), [({}, 131), ({"total": 5}, 5), ({"total": 0}, 0)])
def test_tokens_are_read_by_their_kinds(total, size):
    tokens = {"input": 100, "output": 20, "reasoning": 8, "cache": {"read": 2, "write": 1}}
    assert turns.read_tokens(tokens | total) == (Usage(103, 2, 28, 8, 131), size)


def test_a_reading_of_nothing_leaves_the_last_and_an_unlisted_model_has_no_window(rig):
    rig.run()
    for own, model, used in (("a1", "big", 50), ("a2", "big", 0), ("a3", "new", 60)):
        rig.message(own)
        rig.message(own, completed=True, providerID="p", modelID=model, tokens={"input": used})
        use = rig.state.context.use
        assert (use.tokens_used, use.tokens_max) == ((50, 9000) if model == "big" else (60, None))


def test_a_patch_names_every_file_and_an_mcp_tool_its_server():
    patch = "*** Add File: a\n+1\n*** Update File: b\n*** Move to: c\n-x\n+y"
    patch = f"cat <<EOF\n*** Begin Patch\n{patch}\n*** End Patch\nEOF"  # which OpenCode takes too
    assert tools.read("apply_patch", {"patchText": patch}, "/r").paths == ("/r/a", "/r/b", "/r/c")
    read = tools.read("my_shop_list_items", {}, "/r", ["my.shop"])
    assert (read.name, read.category) == ("my.shop/list_items", "mcp")

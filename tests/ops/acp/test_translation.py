"""Items as an editor's updates, and an editor's prompts as messages."""

import pytest
from acp import schema
from msgspec.structs import replace

from moorage.events.model.conversation import Choice, Model, Options
from moorage.events.model.items import PENDING, Option, ToolSummary, TurnError
from moorage.events.text.cutting import bounded
from moorage.ops.acp import forms, offers, prompts, updates
from moorage.ops.client import (
    Approval,
    Item,
    Message,
    MoorageError,
    Question,
    Settled,
    Status,
    TextBlock,
    ToolCall,
    Turn,
)
from moorage.ops.errors import UsageError
from tests.support.editor import embedded, image


def said(text, revision=1, item_id="a", sequence=1, role="assistant", **more):
    return Item(item_id, revision, sequence, 0, Message(role, (TextBlock(text),), **more))


def texts(translator, *items):
    return [update.content.text for update in translator.translate(items)]


def call(category, given, **more):
    return ToolCall("t", "c", "t", category, ToolSummary("Tool", "gist"), given, "running", **more)


def test_text_is_said_once_through_repeats_stale_copies_and_a_rename():
    steps = [said("a"), said("ab", 2), said("ab", 2), said("a"), said("abc", 3, "lasting")]
    assert texts(updates.Translator("/w"), *steps) == ["a", "b", "c"]


def test_a_text_that_its_end_replaces_comes_again_as_a_new_message():
    first, second = updates.Translator("/w").translate([said("draft"), said("final", 2)])
    assert second.content.text.strip() == "final"
    assert first.message_id != second.message_id


def test_a_forgotten_item_is_not_said_again():
    translator = updates.Translator("/w")
    many = [said("x", item_id=str(n), sequence=n) for n in range(updates.ITEMS_REMEMBERED + 1)]
    assert len(texts(translator, *many)) == len(many)
    assert texts(translator, replace(many[0], revision=2)) == []


def test_only_what_others_typed_is_shown_as_the_users():
    translator = updates.Translator("/w")
    translator.typed_here("mine")
    assert texts(
        translator,
        said("typed here", item_id="host:mine", role="user"),
        said("go on", sequence=2, role="user", origin="goal"),
        said("typed elsewhere", sequence=3, role="user"),
        said("typed elsewhere", 2, sequence=3, role="user"),
    ) == ["typed elsewhere"]


def test_quoted_text_stays_text():
    (note,) = texts(updates.Translator("/w"), Item("s", 1, 1, 0, Status("![x](y)\n<b>")))
    assert note.strip() == r"> Moorage: !\[x](y) \<b>"
    card = updates.card(call("command", {}, output=bounded("```\n# loud\n")), None, "/w")
    assert card["content"][0].content.text == "````\n```\n# loud\n````"


def test_each_hunk_and_each_added_or_deleted_file_is_a_diff():
    changes = [
        {"path": "a", "kind": "update", "diff": "@@ -1 +1 @@\n k\n--x\n+y\n@@\n-p\n\\ No newline"},
        {"path": "/b", "kind": "add", "diff": "new"},
        {"path": "c", "kind": "delete", "diff": "old"},
    ]
    content = updates.card(call("edit", {"changes": changes}), None, "/w")["content"]
    assert [(d.path, d.old_text, d.new_text) for d in content if d.type == "diff"] == [
        ("/w/a", "k\n-x\n", "k\ny\n"),
        ("/w/a", "p\n", ""),
        ("/b", None, "new"),
        ("/w/c", "old", ""),
    ]


def test_an_approval_shows_all_of_a_long_command_and_where_it_runs():
    command = "echo " + "x" * 500 + "; rm y"
    approval = Approval("Run a command?", command, (), PENDING, "t")
    card = updates.card(call("command", {"command": command, "cwd": "/else"}), approval, "/w")
    assert (len(card["title"]), card["status"]) == (updates.TITLE_CHARS, "pending")
    assert [each.content.text for each in card["content"]] == [f"```\n{command}\n```", "In /else"]


def test_an_approval_shows_its_own_changes_in_place_of_those_that_its_call_has_cut():
    changes = ({"path": "a", "kind": "replace", "diff": "@@ -1 +1 @@\n-old\n+new"},)
    approval = Approval("Apply file changes?", "a", (), PENDING, "t", changes=changes)
    card = updates.card(call("edit", {"head": "{", "truncated": True}), approval, "/w")
    _, diff = card["content"]
    assert (diff.path, diff.old_text, diff.new_text) == ("/w/a", "old\n", "new\n")


def test_a_form_takes_own_words_only_where_the_question_does():
    closed = Question("Which?", (Option("A", "A"),), PENDING)
    assert forms.form(closed).required == ["choice"]
    assert forms.form(Question("Why?", (), PENDING, "q")).required == ["text"]
    assert forms.answer_in({"choice": "A", "text": " "}) == "A"
    assert forms.answer_in({"choice": "A", "text": "B"}) == "B"


def test_a_model_that_the_agent_does_not_list_is_still_shown_as_chosen():
    (select,) = offers.config_options(Options((Model("m", "M", True, ()),), Choice("own")))
    assert (select.current_value, [each.value for each in select.options]) == ("own", ["own", "m"])


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("/goal  ship\nit ", prompts.Command("goal", "ship\nit")),
        ("/compact", prompts.Command("compact", "")),
        ("/goals/a.txt is wrong", [TextBlock("/goals/a.txt is wrong")]),
    ],
)
def test_only_a_known_command_is_taken_for_one(text, read):
    assert prompts.read([schema.TextContentBlock(text=text)]) == read


@pytest.mark.parametrize(
    ("blocks", "cause"),
    [
        ([], "empty"),
        ([schema.TextContentBlock(text="x")] * 65, "64 blocks"),
        ([schema.TextContentBlock(text="é" * 140_000)], "256 KiB"),
        ([image("not base64!")], "base64"),
        ([image("AAAA" * 2**21)], "5 MiB"),
        ([schema.AudioContentBlock(data="", mime_type="audio/wav")], "audio"),
        ([embedded("file:///a.zip", blob="")], "a.zip"),
        ([schema.TextContentBlock(text="/compact hard")], "no text"),
    ],
)
def test_a_prompt_that_cannot_be_sent_is_refused_with_its_cause(blocks, cause):
    with pytest.raises(UsageError, match=cause):
        prompts.read(blocks)


@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        (Turn("t", "unverifiable"), "lost"),
        (Turn("t", "interrupted", "failure", error=TurnError("No luck")), "No luck"),
    ],
)
def test_a_failed_or_lost_turn_is_an_error(turn, cause):
    with pytest.raises(MoorageError, match=cause):
        prompts.stop_reason(Settled(None, turn, (), None))

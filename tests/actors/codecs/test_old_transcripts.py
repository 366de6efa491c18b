"""Transcripts as older versions of the agents wrote them."""

import pytest

from moorage.actors.codecs.registry import CODECS
from moorage.actors.codecs.transcripts.reader import Place, Reader
from moorage.actors.session import importer
from moorage.events.model.items import Message, Status, ToolCall
from moorage.events.text.redaction import Redactor
from moorage.ops.gateway.conversations import recognise
from tests.support import old_transcripts as old
from tests.support.old_transcripts import PATCH, call, event, rollout, said, shell, wrapped

CHANGES = [
    {"path": "nest.txt", "kind": "add", "diff": "twigs\n"},
    {"path": "pond.txt", "kind": "update", "movePath": "lake.txt", "diff": "@@\n-frog\n+fish\n"},
    {"path": "egg.txt", "kind": "delete", "diff": ""},
]


class Read:
    def __init__(self, folder, text):
        (path := folder / "transcript").write_text(text)
        agent, header = recognise(path, {}, None)
        reader, place = Reader(agent, old.THREAD, Redactor()), Place(folder, "/repo", {}, tuple)
        self.entries = list(importer._entries(CODECS[agent].transcripts, path, reader, place))
        bodies = {entry.item_id: entry.body for entry in self.entries}.values()
        self.title, self.warnings = header.title, reader.notes.warnings
        self.calls = [body for body in bodies if isinstance(body, ToolCall)]
        self.texts = [body.text for body in bodies if isinstance(body, Message)]
        self.turns = [body.turn_lifecycle for body in bodies if isinstance(body, Status)]


def test_turns_with_no_marks_have_their_ends_their_failures_and_their_edits(tmp_path):
    read = Read(tmp_path, old.codex())

    assert [(turn.state, turn.outcome) for turn in read.turns] == [
        ("completed", "success"),
        ("interrupted", "cancellation"),
        ("unverifiable", None),
    ]
    failed, edit, cut_off, _ = read.calls
    assert (failed.state, failed.exit_code, failed.duration_ms) == ("failed", 2, 500)
    assert (failed.output.head, cut_off.state, read.warnings) == ("1 case is wrong\n", "failed", [])
    assert (edit.state, edit.input, edit.output.head) == (
        "completed",
        {"changes": CHANGES},
        "A nest.txt\n",
    )


@pytest.mark.parametrize(
    ("rows", "state"),
    [
        (shell("a", ["ls"], "no sandbox") + shell("b", ["ls"], wrapped("x")), "failed"),
        (shell("a", ["ls"], "a file"), "completed"),
        (shell("a", ["apply_patch", PATCH], "patch rejected: outside the project"), "failed"),
        (
            call("a", "update_plan", {}, "Plan updated") + shell("b", ["ls"], wrapped("")),
            "completed",
        ),
        (call("a", "apply_patch", PATCH, "apply_patch verification failed: no pond"), "failed"),
        (shell("a", ["ls"], "Exit code: 1\nWall time: 0 seconds\nOutput:\nno"), "failed"),
        (shell("a", ["cat"], f"Exit code: 0\nOutput:\n{wrapped('a file', 1)}"), "completed"),
    ],
)
def test_whether_a_call_failed_is_read_from_the_form_of_its_output(tmp_path, rows, state):
    assert Read(tmp_path, rollout(*said("user", "go"), *rows)).calls[0].state == state


@pytest.mark.parametrize(
    ("command", "category"),
    [
        (["apply_patch", PATCH], "edit"),
        (["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}\nEOF\n"], "edit"),
        (["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}\nEOF\nrm -r pond"], "command"),
        (["apply_patch", "no patch"], "command"),
    ],
)
def test_a_command_that_only_patches_is_an_edit(tmp_path, command, category):
    (own,) = Read(tmp_path, rollout(*shell("a", command, wrapped("")))).calls
    assert (own.category, own.input == {"changes": CHANGES}) == (category, category == "edit")


@pytest.mark.parametrize("place", [0, 1, 2])
def test_an_edit_that_is_recorded_in_both_ways_is_shown_once(tmp_path, place):
    rows = call("a", "apply_patch", PATCH, wrapped(""))
    changes = {"/repo/nest.txt": {"type": "add", "content": "twigs\n"}}
    rows.insert(place, event("patch_apply_end", call_id="a", success=True, changes=changes))
    assert [each.category for each in Read(tmp_path, rollout(*rows)).calls] == ["edit"]


def test_what_codex_told_its_model_is_no_message_or_title(tmp_path):
    context = event("user_message", kind="environment_context", message="<environment_context/>")
    read = Read(tmp_path, rollout(context, *said("user", "heron")))
    assert (read.title, read.texts) == ("heron", ["heron"])


def test_nothing_is_added_to_what_an_earlier_release_imported_with_no_turns(tmp_path):
    known = importer.Known()
    for line in (3, 5, 6, 11, 13, 14, 17, 19, 20):
        known.note(f"legacy:codex:{old.THREAD}:{line}", None, None)

    assert [each for each in Read(tmp_path, old.codex()).entries if known.wants(each)] == []


def test_a_slash_command_is_shown_as_it_was_typed_and_a_local_one_not_at_all(tmp_path):
    read = Read(tmp_path, old.slash_commands())

    assert read.texts == ["/greet Ada <b>L</b>", "Hello.", "/init", "Hello."]
    assert (read.title, [turn.outcome for turn in read.turns]) == (read.texts[0], ["success"] * 2)

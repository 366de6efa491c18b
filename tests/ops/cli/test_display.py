import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.events.projections.summary import summarize
from moorage.events.text.wording import bare_command, printable
from moorage.ops.cli.display import render
from moorage.ops.cli.display.append_only import AppendOnly, finished_length
from tests.support.conversation import converse
from tests.support.rig import command_item


def painted(parts):
    return render.Canvas(io.StringIO()).paint(parts)


@given(st.text(st.characters(max_codepoint=0xA0) | st.sampled_from("\x1b[];m")))
def test_no_control_character_but_tab_and_newline_is_printable(text):
    assert all(c in "\t\n" or not (c < " " or "\x7f" <= c <= "\x9f") for c in printable(text))


@pytest.mark.parametrize(
    ("source", "whole"),
    [
        ("One.\n\nTw", "One.\n\n"),
        ("One.\nstill one", ""),
        ("Text.\n\n```\na\n\nb\n", "Text.\n\n"),
        ("1. a\n\n2", ""),
        ("1. a\n\n2. b\n\nAfter.\n", "1. a\n\n2. b\n\n"),
    ],
)
def test_only_blocks_that_cannot_change_are_printed_while_text_streams(source, whole):
    assert source[: finished_length(source)] == whole


def test_markdown_hides_nothing():
    shown = painted([render.markdown("<div>raw</div> [here](http://evil.example)")])
    assert ("<div>raw</div>" in shown, "evil.example" in shown) == (True, True)


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("/bin/bash -lc 'make test'", "make test"),
        ("./bash -c x", "./bash -c x"),
        ("bash -c 'a", "bash -c 'a"),
    ],
)
def test_only_a_system_shell_is_left_out_of_a_command(command, shown):
    assert bare_command(command) == shown


def test_a_stored_journal_reads_in_the_order_in_which_it_happened(rig):
    printer = AppendOnly(summarize(converse(rig).state).session, brief=False)
    shown = painted(printer.update(rig.items(), ()) + printer.flush())
    marks = ["› hello", "thinking", "● Bash", "Run a command?", "allowed by tester", "\n  ok\n"]
    marks += ["It says hello", "Worked for", "Context cleared", "› again"]
    assert sorted(marks, key=shown.index) == marks


def test_a_tab_does_not_break_its_line():
    assert painted([render._indented(render.text("1\tone"))]) == "  1   one\n"


def test_a_verdict_that_is_apart_from_its_prompt_names_it(rig):
    rig.create().run()
    rig.ask_approval()
    rig.notify("item/started", item=command_item("c2", "rm -rf x"))
    printer = AppendOnly(summarize(rig.state).session, brief=True)
    printer.update(rig.items(), [])

    rig.respond("accept")

    assert painted(printer.update(rig.items(), [])) == "  ✓ allowed by tester: make test\n"


def test_a_sub_agents_call_does_not_end_the_turn_in_a_finished_journal(rig):
    rig.create().run()
    rig.notify("item/completed", threadId="child", item=command_item())
    rig.say("m1", "The answer.")
    rig.end()
    shown = painted(AppendOnly(summarize(rig.state).session, brief=True).update(rig.items(), []))
    assert shown.index("make test") < shown.index("The answer.") < shown.index("Worked for")

"""Reading transcripts in the states that files are found in."""

import json
from pathlib import Path

import pytest

from moorage.actors.codecs.registry import CODECS
from moorage.actors.codecs.transcripts import rows
from moorage.actors.codecs.transcripts.reader import Place, Reader
from moorage.actors.session import importer
from moorage.events.model.conversation import conversation_id
from moorage.events.model.items import Message, ToolCall
from moorage.events.text.redaction import Redactor
from moorage.ops.cli.commands.import_ import numbers_in
from moorage.ops.errors import UsageError
from moorage.ops.gateway.conversations import recognise
from tests.bench import importing as samples
from tests.support.rig import SECRET


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        path = tmp_path / "transcript"
        path.write_bytes(text.encode(encoding, "surrogateescape"))
        agent, header = recognise(path, {}, None)
        reader = Reader(agent, conversation_id(header.handle), Redactor([SECRET]))
        place = Place(Path(tmp_path), "/repo", {}, tuple)
        entries = importer._entries(CODECS[agent].transcripts, path, reader, place)
        read.warnings = reader.notes.warnings
        return list({entry.item_id: entry.body for entry in entries}.values())

    return read


def sample(kind, turns=3):
    texts = (
        getattr(samples, kind)(n, f"ask é{n}", f"key {SECRET}", f"say {n}") for n in range(turns)
    )
    return "".join(texts) + ("]}\n" if kind == "opencode" else "")


def said(bodies):
    return [body.text for body in bodies if isinstance(body, Message)]


KINDS = pytest.mark.parametrize("kind", ["codex", "claude", "opencode"])


@KINDS
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\n \n"])
def test_how_a_file_was_saved_changes_nothing(read, monkeypatch, kind, encoding, newline):
    plain = read(sample(kind))
    monkeypatch.setattr(rows, "CHUNK_CHARS", 300)

    assert read(sample(kind).replace("\n", newline), encoding) == plain

    assert (said(plain)[-2:], len(plain), read.warnings) == (["ask é2", "say 2"], 12, [])
    assert {body.output.head for body in plain if isinstance(body, ToolCall)} == {"key [REDACTED]"}


@KINDS
def test_a_file_cut_anywhere_gives_a_beginning_and_says_so(read, kind):
    text, whole = sample(kind), said(read(sample(kind)))
    for end in range(len(text) // 2, len(text) - 2, 37):
        found = said(read(text[:end]))
        assert (found, len(found) >= 2) == (whole[: len(found)], True)
        assert "cut short" in " ".join(read.warnings) or "\n" in text[end - 1 : end + 1]


@KINDS
def test_a_record_that_is_too_large_or_too_deep_is_skipped_by_its_line(read, monkeypatch, kind):
    monkeypatch.setattr(rows, "MAX_RECORD_CHARS", 20_000)
    monkeypatch.setattr(rows, "CHUNK_CHARS", 1000)
    for junk in (f'"{"x" * 50_000}"', "[" * 9000 + "]" * 9000):
        text = sample(kind).replace('"say 1"', junk)
        assert said(read(text)) == ["ask é0", "say 0", "ask é1", "ask é2", "say 2"]
        (warning,) = read.warnings
        line = text[: text.index(junk)].count("\n") + 1
        assert kind == "opencode" or warning.startswith(f"Line {line} ")


@KINDS
def test_bytes_that_are_no_utf8_are_replaced_with_a_warning(read, kind):
    assert said(read(sample(kind).replace("say 1", "caf\udce9")))[3] == "caf\ufffd"
    assert "not Unicode" in read.warnings[0]


@pytest.mark.parametrize("code", ["3", "3.0", '"3"'])
def test_an_exit_code_counts_however_it_is_spelled(read, code):
    call = read(sample("codex").replace('"exit_code": 0', f'"exit_code": {code}'))[2]
    assert (call.state, call.exit_code) == ("failed", 3)


def test_a_rewound_branch_is_left_out_but_calls_made_side_by_side_are_not(read):
    def row(own, parent, kind, content, **more):
        message = {"content": content, "id": more.pop("id", None)}
        fields = {"uuid": own, "parentUuid": parent, "type": kind, "sessionId": "s"}
        return json.dumps(fields | {"message": message} | more) + "\n"

    def call(name):
        return [{"type": "tool_use", "id": name, "name": "Read", "input": {}}]

    def result(name):
        return [{"type": "tool_result", "tool_use_id": name, "content": name}]

    bodies = read(
        row("1", None, "user", "first")
        + row("2", "1", "assistant", call("a"), id="m")
        + row("3", "2", "assistant", call("b"), id="m")
        + row("4", "3", "user", result("b"))
        + row("5", "2", "user", result("a"))
        + row("6", "5", "user", "regretted")
        + row("7", "5", "user", "a sub-agent's", isSidechain=True)
        + row("8", "5", "user", "second")
        + json.dumps({"uuid": "9", "type": "system", "subtype": "compact_boundary"})
        + "\n"
        + row("10", "9", "user", "a summary", isCompactSummary=True)
        + row("11", "10", "user", "third")
    )

    assert said(bodies) == ["first", "second", "third"]
    assert sorted(body.output.head for body in bodies if isinstance(body, ToolCall)) == ["a", "b"]
    assert sum(getattr(body, "context_reset", None) is not None for body in bodies) == 1


def test_warnings_have_a_limit(read):
    read(sample("claude") + "junk\n" * 500)
    assert len(read.warnings) == rows.WARNINGS_LISTED


def test_numbers_are_picked_as_people_type_them():
    assert numbers_in(" 3, 1-2 2", 3) == [3, 1, 2]
    for typed in ("0", "4", "2-1", "all"):
        with pytest.raises(UsageError, match="from 1 to 3"):
            numbers_in(typed, 3)


def test_a_command_that_a_person_ran_is_a_call_and_no_turn(read):
    typed = (
        "<bash-input>ls</bash-input>",
        "<bash-stdout>a</bash-stdout><bash-stderr>b</bash-stderr>",
    )
    more = (
        json.dumps({"type": "user", "uuid": text, "message": {"content": text}}) for text in typed
    )
    bodies = read(sample("claude", 1) + "\n".join(more))
    assert (len(bodies), bodies[1].text, bodies[-1].output.head) == (5, "Completed", "ab")

    state = {"status": "completed", "input": {"command": "ls"}, "output": "ab"}
    part = {"id": "p", "type": "tool", "tool": "bash", "callID": "c", "state": state}
    ran = {"info": {"role": "assistant", "time": {"created": 1, "completed": 2}}, "parts": [part]}
    bodies = read(sample("opencode", 1).replace("]}\n", f",{json.dumps(ran)}]}}"))
    assert (len(bodies), bodies[1].text, bodies[-1].output.head) == (5, "Completed", "ab")

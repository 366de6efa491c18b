"""How `moorage replay` prints. A long answer is written as it is read, never held whole."""

from __future__ import annotations

import functools
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

import msgspec

from moorage.events.decider.kinds import SESSION
from moorage.events.projections.summary import summarize
from moorage.events.replay.verification import Difference
from moorage.events.text.cutting import as_json, clip, one_line
from moorage.events.text.wording import agent_name, printable, short_id
from moorage.ops.cli.display import plain
from moorage.ops.cli.display.plain import show, tell
from moorage.ops.cli.target import Target
from moorage.ops.errors import UsageError
from moorage.ops.replay import snapshot, times
from moorage.ops.replay.log_source import Recording
from moorage.ops.replay.playback import Playback
from moorage.ops.replay.timeline import Entry
from moorage.ops.replay.verifying import Verdict

LINE_CHARS = 240
WHO_CHARS = 16
SEQ_CHARS = 9
VALUES_PER_WRITE = 32
ITEMS_SHOWN = 40
DIFFERENCE_CHARS = 2000
_COLOURS = {"person": "1;36", "host": "2", "agent": "0", "guardian": "35"}
# Legal in JSON, but they would act on a terminal.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def _safe_json(value: object) -> str:
    text = msgspec.json.encode(value).decode()
    if "\x7f" in text or (not text.isascii() and not text.isprintable()):
        text = _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    return text


def _write_object(fields: Mapping[str, object], name: str, values: Iterable[object]) -> None:
    """One JSON object on one line, whose last field is the list of `values`."""
    sys.stdout.write("{")
    for key, value in fields.items():
        sys.stdout.write(f'"{key}":{_safe_json(value)},')
    sys.stdout.write(f'"{name}":[')
    separator = ""
    for batch in _batches(values):
        sys.stdout.write(separator + _safe_json(batch)[1:-1])
        separator = ","
    sys.stdout.write("]}\n")


def _batches(values: Iterable[object]) -> Iterator[list[object]]:
    left = iter(values)
    while batch := list(islice(left, VALUES_PER_WRITE)):
        yield batch


def _heading(recording: Recording) -> str:
    if recording.address:
        return f"Stream {recording.address}"
    identity = recording.identity
    return f"Session {identity.session_id} · {agent_name(identity.agent)} · {identity.cwd}"


@functools.lru_cache(maxsize=1)
def _day_and_clock(second: int) -> list[str]:
    return time.strftime("%A %Y-%m-%d (UTC%z)|%H:%M:%S", time.localtime(second)).split("|")


@functools.lru_cache(maxsize=64)
def _column(who: str) -> str:
    """A key is named in full, without the label that its client chose."""
    if keyed := re.match(r"((?:key|browser) [\w.-]{1,64}) \(", who, re.ASCII):
        return keyed[1].ljust(WHO_CHARS)
    return clip(one_line(who), WHO_CHARS).ljust(WHO_CHARS)


def _first_line(text: str) -> str:
    start = text[: LINE_CHARS + 1]
    is_tidy = start.isprintable() and "  " not in start
    return clip(start if is_tidy else one_line(text[:4096]), LINE_CHARS).rstrip()


def entries(
    target: Target, recording: Recording, name: str, found: Iterable[Entry], *, whole: bool
) -> None:
    if target.json:
        address = recording.address
        named = {"address": address} if address else {"sessionId": recording.identity.session_id}
        _write_object(named, name, found)
        return
    show(one_line(_heading(recording)))
    width = 2 * len(str(recording.length)) + 1 if recording.length > 9 else 3
    _write_lines(found, width, whole=whole)


def of_all_sessions(target: Target, since_ms: int, found: Iterable[Entry], *, whole: bool) -> None:
    if target.json:
        _write_object({"since": since_ms}, "timeline", found)
        return
    show(f"All sessions since {times.shown(since_ms)}")
    _write_lines(found, SEQ_CHARS, whole=whole)


def _write_lines(found: Iterable[Entry], width: int, *, whole: bool) -> None:
    coloured, last_day = plain.takes_colour(sys.stdout), None
    for entry in found:
        day, clock = _day_and_clock(entry.at // 1000)
        if day != last_day:
            sys.stdout.write(f"\n{'SEQ':>{width}}  {day}\n")
            last_day = day
        text = one_line(entry.text) if whole else _first_line(entry.text)
        text = f"↳ {short_id(entry.session_id)}: {text}" if entry.session_id else text
        label, millis = entry.label.rjust(width), entry.at % 1000
        line = f"{label}  {clock}.{millis:03}  {_column(entry.who)}  {text}"
        line = line if line.isprintable() else printable(line)
        colour = (
            "31" if entry.trouble else "33" if entry.kind == "approval" else _COLOURS[entry.party]
        )
        sys.stdout.write(f"\x1b[{colour}m{line}\x1b[0m\n" if coloured else f"{line}\n")
    if last_day is None:
        tell("Nothing matches.")


def state(target: Target, recording: Recording, playback: Playback) -> None:
    now = playback.state
    if now.position == 0:
        raise UsageError(f"The session began later, at {times.shown(recording.commit(1).at)}.")
    session, submissions = summarize(now).session, list(playback.journal.submissions.values())
    if target.json:
        fields = {"sessionId": session.session_id, "seq": now.position, "at": playback.at}
        fields |= {"session": session, "state": now, "submissions": submissions}
        _write_object(fields, "items", playback.items())
        return
    from moorage.ops.cli.display import render
    from moorage.ops.cli.display.append_only import AppendOnly

    show(f"{one_line(_heading(recording))}\nAt SEQ {now.position}, {times.shown(playback.at)}\n")
    for name, value in snapshot.in_words(now).items():
        show(f"{name:<16} " + value.replace("\n", "\n" + " " * 17))
    if (earlier := len(playback.journal.item_ids()) - ITEMS_SHOWN) > 0:
        show(f"\n… {earlier:,} earlier items; --json has them all")
    printer, items = AppendOnly(session, brief=False), list(playback.items(ITEMS_SHOWN))
    shown_ids = {item.item_id.removeprefix("host:") for item in items}
    own = [each for each in submissions if each.client_message_id in shown_ids]
    render.Canvas(sys.stdout).print([*printer.update(items, own), *printer.flush()])


def verdict_in_words(verdict: Verdict) -> str:
    lines = []
    if drift := verdict.first_drift:
        lines.append(
            f"Drift in {verdict.drifted_commits:,} commits that other rules decided; "
            f"--strict fails on it. The first is {_difference(drift)}"
        )
    if verdict.difference:
        lines.append(f"Today's rules differ at {_difference(verdict.difference)}")
    else:
        agreed = "the others of its" if drift else "all"
        lines.append(
            f"Today's rules agree with {agreed} {verdict.commits:,} commits "
            f"({verdict.events:,} events)."
        )
    return "\n".join(lines)


def _difference(found: Difference) -> str:
    recorded, today = (
        "no event" if each is None else clip(as_json(each), DIFFERENCE_CHARS)
        for each in (found.recorded, found.today)
    )
    return (
        f"SEQ {found.position}.{found.index + 1}:\n"
        f"  recorded (rules {found.rules}): {recorded}\n"
        f"  today    (rules {SESSION.rules_version}): {today}"
    )

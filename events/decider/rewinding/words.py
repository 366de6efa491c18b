"""What a person is told of a rewind, and the digest for its agent."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence

from moorage.events.model.checkpoints import Capture, Missing
from moorage.events.model.items import Body, Message, Status, ToolCall
from moorage.events.text.cutting import clip, one_line

MAX_DIGEST_CHARS, MESSAGE_CHARS, CALL_CHARS = 48_000, 4000, 200


def unsaved(capture: Capture) -> str:
    cause = capture.missing[0].reason
    return f"Nothing was rewound, because the present files cannot be captured first. {cause}"


def in_place(turn: int, undo: int, error: str | None) -> str:
    done = (
        f"The rewind to turn {turn} is half done. {error}" if error else f"Rewound to turn {turn}."
    )
    return f"{done} To undo that, rewind to {undo}."


def left(files: Sequence[Missing], count: int) -> tuple[str, ...]:
    notes = [f"{each.path} was not restored. {each.reason}" for each in files]
    return (*notes, *[f"Nor were {count - len(files):,} more files."] * (count > len(files)))


def fresh_conversation(agent: str) -> str:
    return (
        f"{agent} cannot take its conversation there, so it starts a new one, with a digest of "
        "the turns until then."
    )


def unfinished(turn: int) -> str:
    return f"Turn {turn} did not complete, so the agent remembers only the turns that did."


def other_commit(head: str, start: str) -> str:
    return f"git no longer has the commit {head[:12]}, so the files lie on top of {start[:12]}."


def head_stays(head: str) -> str:
    return f"HEAD and the index are left as they are. At that turn, HEAD was {head[:12]}."


def digest(bodies: Iterable[Body]) -> str:
    """The latest that was said and done, since the context was last cleared."""
    lines, chars, is_cut = deque[str](), 0, False
    for body in bodies:
        if isinstance(body, Status) and body.context_reset and body.context_reset.kind == "clear":
            lines, chars, is_cut = deque(), 0, False
        elif line := _line(body):
            lines.append(line)
            chars += len(line)
        while chars > MAX_DIGEST_CHARS:
            chars, is_cut = chars - len(lines.popleft()), True
    return "\n".join(["(Earlier parts are left out.)"] * is_cut + list(lines))


def _line(body: Body) -> str | None:
    if isinstance(body, Message) and body.role in ("user", "assistant") and body.origin != "goal":
        # Indented, so that no line of a message can pass for another speaker's.
        text = "\n  ".join(clip(body.text, MESSAGE_CHARS).splitlines())
        return f"{'User' if body.role == 'user' else 'You'}: {text}"
    if isinstance(body, ToolCall):
        said = f"Your tool call ({body.state}): {body.summary.label} {body.summary.body}"
        return clip(one_line(said), CALL_CHARS)
    return None

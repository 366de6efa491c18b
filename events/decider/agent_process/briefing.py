"""The background that an agent is given with its first message."""

from __future__ import annotations

from moorage.events.decider.schema import State

UNATTENDED = (
    "Nobody is watching this session, so no question of yours will be answered. Where the task "
    "leaves something open, decide it yourself. In your last message, say what you assumed."
)


def json_only(schema: str) -> str:
    return (
        "A program reads your last message of each turn. Make that message one JSON value and "
        "nothing else, with no words or code fence around it. "
        f"It must fit this JSON Schema:\n{schema}"
    )


def launch_context(state: State, *, is_cleared: bool = False) -> str | None:
    """That of its settings, with what its agent must know of a rewind."""
    own, parts = state.rewinding, [state.identity.settings.launch_context]
    if state.identity.is_unattended and state.identity.settings.headless:
        parts.append(UNATTENDED)
    if state.answers:
        parts.append(json_only(state.answers.schema))
    if is_cleared:
        return "\n\n".join(filter(None, parts)) or None
    parts.append(state.fallback.digest)
    if own.moved_from:
        parts.append(
            f"This conversation began in {own.moved_from}. You now work in a copy of its files, "
            f"in {state.identity.cwd}. Leave the earlier directory alone."
        )
    if own.digest and own.digest.text:
        heading = "This goes on from an earlier conversation of yours. Here is a digest of it:"
        parts.append(f"{heading}\n{own.digest.text}")
    return "\n\n".join(filter(None, parts)) or None

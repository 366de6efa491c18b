"""What the agent that takes over is told."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from moorage.events.decider.rewinding import words as rewinding
from moorage.events.model.items import Body, Message
from moorage.events.text.cutting import clip, quoted
from moorage.events.text.wording import FROM_HOST

OUT_OF_QUOTA, IS_DOWN = "was out of quota", "could not reach its model"
GO_ON = f"{FROM_HOST} Finish the work that the agent before you was last asked for."
# With a turn's own text, it must stay below what agents take in one input.
MAX_TASK_CHARS = 200_000


def digest(bodies: Iterable[Body]) -> str:
    """With the first message whole, since that is the task, and a digest would drop it first."""
    first: list[str] = []

    def noting_the_first() -> Iterator[Body]:
        for body in bodies:
            if not first and isinstance(body, Message) and body.role == "user":
                first.append(clip(body.text, MAX_TASK_CHARS))
            yield body

    rest = rewinding.digest(noting_the_first())
    return (
        f"{FROM_HOST} You take over from another agent that could not go on. Its changes are in "
        "your working directory. The first message of its conversation, which counts as the first "
        f"of yours, follows as one JSON string.\n{quoted(''.join(first))}\n"
        f'Here is a digest of that conversation, in which "You" is that agent:\n{rest}'
    )

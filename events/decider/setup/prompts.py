"""What a person is asked about a set-up."""

from __future__ import annotations

import shlex

from moorage.events.decider.setup.types import RETRY, RETRY_ONLINE, SKIP
from moorage.events.model.effects import Ran
from moorage.events.model.items import PENDING, Approval, Option, Question
from moorage.events.model.projects import FILE, Project

LINES_SHOWN, CHARS_SHOWN = 15, 2000


def to_trust(project: Project) -> Approval:
    """A clone has no folder for `moorage trust` to name."""
    is_a_folder = project.name.startswith("/")
    other_way = f" `moorage trust {shlex.quote(project.name)}` does the same." * is_a_folder
    return Approval(
        f"Trust the commands in {FILE}?",
        project.commands.in_words,
        (Option("accept", "Trust them"), Option("decline", "Skip the set-up")),
        PENDING,
        reason=f"They are new, or have changed. Allowing trusts them until they change.{other_way}",
    )


def failure(ran: Ran) -> str:
    how = "did not finish" if ran.exit_code is None else f"failed with exit code {ran.exit_code}"
    end = "\n".join(ran.output.split("\n")[-LINES_SHOWN:])[-CHARS_SHOWN:]
    return f"The set-up {how}:\n{end}" if end else f"The set-up {how}, and printed nothing."


def what_now(why: str, *, had_network: bool) -> Question:
    online = Option(RETRY_ONLINE, "Network", "Run it again with the network, which it lacked.")
    options = (
        Option(RETRY, "Retry", "Run the set-up again."),
        Option(SKIP, "Skip", "Start the agent without it."),
    )
    return Question(why, options if had_network else (*options, online), PENDING)

"""The state, events and effects of a workspace's set-up."""

from __future__ import annotations

from typing import Literal

from moorage.events.model.base import Value
from moorage.events.model.effects import Effect, Result
from moorage.events.model.identity import Identity
from moorage.events.model.projects import Project


class ReadProject(Effect, frozen=True):
    """With `accept`, those commands are trusted first. With `watch`, it is answered again each
    time that other commands are trusted for the project of that name."""

    identity: Identity
    accept: Project | None = None
    watch: str | None = None


class ProjectRead(Result, frozen=True, tag="project_read"):
    """Either the project, or why it cannot be read."""

    project: Project | None
    error: str | None = None
    timeout_s: float | None = None


class SetupDue(Value, frozen=True, tag="setup.due"):
    """It was given a worktree that it had not asked for."""

    network: bool


class TrustAsked(Value, frozen=True, tag="setup.trust_asked"):
    item_id: str
    project: Project


class SetupBegan(Value, frozen=True, tag="setup.began"):
    item_id: str
    command: str
    cwd: str
    timeout_s: float | None = None


class SetupPrinted(Value, frozen=True, tag="setup.printed"):
    item_id: str
    text: str


class SetupEnded(Value, frozen=True, tag="setup.ended"):
    """With no `exit_code` it did not run to its end."""

    item_id: str
    exit_code: int | None
    duration_ms: int


class SetupStuck(Value, frozen=True, tag="setup.stuck"):
    """A person is asked, in the question `item_id`, what to do about it."""

    item_id: str


class SetupWaived(Value, frozen=True, tag="setup.waived"):
    """The project has none, or a person has it `skipped`."""

    skipped: bool = False


SetupEvent = (
    SetupDue | TrustAsked | SetupBegan | SetupPrinted | SetupEnded | SetupStuck | SetupWaived
)

RETRY, RETRY_ONLINE, SKIP = "retry", "network", "skip"


class Setup(Value, frozen=True):
    """`steps` counts its changes of stage. `item_id` is its open prompt, or its running command.

    `project` is what a person is being asked to trust or, when it is due again, has just trusted.
    """

    stage: Literal["none", "due", "untrusted", "running", "stuck", "skipping", "done"] = "none"
    steps: int = 0
    item_id: str | None = None
    project: Project | None = None
    run: SetupBegan | None = None
    began_at: int = 0
    printed: int = 0
    network: bool = True

"""The runner that pushes a branch, and opens and reads its pull request."""

from __future__ import annotations

from moorage.actors.runtime.runners import Runner
from moorage.events.decider.pull_requests.types import PullEffect


class PullRunner(Runner[PullEffect]):
    pass

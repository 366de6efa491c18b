"""The runner that fits the next agent to a session, and digests the journal for it."""

from __future__ import annotations

from collections.abc import Mapping

from moorage.actors.errors import LaunchError
from moorage.actors.guardian import policy
from moorage.actors.machine.launcher import program
from moorage.actors.machine.site import HeldUpError, Site
from moorage.actors.runtime.runners import Runner
from moorage.actors.runtime.shared import Runtime
from moorage.actors.session import forks
from moorage.actors.task_tools import facts
from moorage.events.decider.fallback import words
from moorage.events.decider.fallback.types import FindSuccessor, Successor, SuccessorFound
from moorage.events.model.conversation import OpaqueHandle
from moorage.events.model.fallbacks import Fallback
from moorage.events.model.identity import Copy, Identity
from moorage.events.task_tools.tools import ToolError
from moorage.storage import queries
from moorage.storage.log import Loaded

RETRY_S = 1
Env = Mapping[str, str] | None


def fitted(site: Site, identity: Identity, agent: str, env: Env) -> Identity:
    """As a thread on that agent would be, so it gets nothing wider. It raises LaunchError."""
    own = site.launcher.agent(agent)
    program(agent, own, site.launcher.environment(own, env))
    try:
        return facts.inherited(site, identity, agent, env)
    except ToolError as error:
        raise LaunchError(str(error).replace("your ", "this session's ")) from error


def successor(runtime: Runtime, identity: Identity, wanted: Fallback, env: Env) -> Successor:
    """It blocks, and raises LaunchError or HeldUpError."""
    own = runtime.machine(identity).do(fitted, identity, wanted.agent, env)
    if own.settings.approvals_reviewer == "auto_review":
        policy.reviewing_agent(runtime.launcher, runtime.settings().guardian, own.agent)
    where = (own.account_home, own.settings, own.held_to)
    return Successor(own.agent, own.provider, *where, wanted.model)


class SuccessorRunner(Runner[FindSuccessor]):
    def start(self, loaded: Loaded, effect: FindSuccessor) -> None:
        self._try(effect.id)

    def _try(self, effect_id: str) -> None:
        if effect := self.owed.get(effect_id):
            self.in_background(lambda: self._find(effect))

    def _find(self, effect: FindSuccessor) -> SuccessorFound | None:
        runtime, identity = self.scene.runtime, effect.identity
        try:
            env = runtime.launcher.launch_env(identity, None)
            found = successor(runtime, identity, effect.wanted, env)
            return SuccessorFound(effect.id, found, self._digest(identity.session_id))
        except (LaunchError, queries.NoSessionError) as error:
            return SuccessorFound(effect.id, None, error=str(error))
        except HeldUpError:
            self.scene.later(RETRY_S, lambda: self._try(effect.id))
            return None

    def _digest(self, session_id: str) -> str:
        store = self.scene.runtime.store
        with store.read() as txn:
            end = queries.pages(txn, session_id).journal.sequence + 1
        whole = Copy(session_id, OpaqueHandle("", ""), None, end)
        return words.digest(each.body for each in forks.entries(store, whole))

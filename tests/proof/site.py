"""A host with all four agents and a repository to work on, and a look at it from outside."""

import json
from collections import Counter
from contextlib import contextmanager, suppress

import psutil

from moorage.actors.machine.site import run_name
from moorage.events.decider.checkpoints.types import TakeCapture
from moorage.events.decider.guardian.types import ReviewerEffect
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.tool_calls.types import RunTool
from moorage.events.decider.workspace.types import PrepareWorkspace
from moorage.events.model import effects
from moorage.ops.bench.driving import AGENT
from moorage.ops.scripted.model import ScriptedModel
from moorage.storage import log, queries
from moorage.storage.store import Store
from tests.support import agents
from tests.support.host import Host, is_running
from tests.support.replays import check_every_session

SETUP = "echo once >> .setups && sleep 0.7"
CHECK = "sleep 0.7 && test -s notes.txt"
OWED = {
    effects.Deliver: "a message on its way",
    effects.Answer: "an answer on its way",
    ReviewerEffect: "a Guardian's review",
    RunTool: "a call of a thread tool",
    PrepareWorkspace: "a worktree being made",
    TakeCapture: "a checkpoint",
}


@contextmanager
def prepared(root, model, names, settings=""):
    """The host is not started yet."""
    with ScriptedModel(model) as server:
        host = Host(root.resolve(), f"project_root_markers=[]\n{server.codex_config()}")
        host.model_url, config = server.url, f"[agents.bench]\ncommand = {json.dumps(AGENT)}\n"
        for name in sorted(set(names) - {"codex"}):
            agents.set_up(host, name)
            config += host.more_config
        if "opencode" in names:  # two that make its database at once can fail on each other
            agents.set_up(host, "opencode")
            agents.run_alone(host, "session", "list")
        host.more_config = config
        host.configure(f'{settings}\n[guardian]\nagent = "codex"')
        (host.work / "moorage.toml").write_text(f'setup = "{SETUP}"\ncheck = "{CHECK}"\n')
        (host.work / ".gitignore").write_text(".setups\n")
        host.make_repository()
        try:
            yield host
        finally:
            host.close()


def awake_states(host):
    with Store(host.data / "log", readonly=True) as store, store.read() as txn:
        keys = [row.summary.session.session_id.lower() for row in queries.awake(txn)]
        return [log.load(txn, key).state for key in keys]


def under_way(state):
    """By the session's stored state, which is all that the next host has."""
    owed = list(SESSION.pending(state))
    yield from (words for sort, words in OWED.items() if any(isinstance(e, sort) for e in owed))
    facts = {
        f"a turn of {state.identity.agent}": state.turns.open and not state.identity.is_reviewer,
        "an agent starting": state.process.phase == "starting",
        "an approval waiting": state.approvals.for_people,
        "a goal": state.goals.is_active,
        "a set-up": state.setup.stage == "running",
        "a landing": state.landing.current,
    }
    if state.landing.current:
        yield f"a landing's step “{state.landing.current.step}”"
    yield from (words for words, holds in facts.items() if holds)


def processes_of(host, state):
    """Its keeper and its agent, as far as they run. psutil signals one only if it still is that."""
    folder = host.data / "run" / run_name(state.identity.epoch, state.process.fence)
    found = {}
    with suppress(psutil.Error, ValueError):
        (found["keeper"],) = (e for e in host.processes("keeper.py") if e.cwd() == str(folder))
        agent = _eldest_child(found["keeper"])
        is_relay = any(word.endswith("relay.py") for word in agent.cmdline())
        found["agent"] = _eldest_child(agent) if is_relay else agent
    return found


def _eldest_child(process):
    return min(process.children(), key=lambda child: (child.create_time(), child.pid))


def left_running(host):
    """Also what has no run's marker, such as a git that a killed host had started."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_own = host.is_own(process.cwd()) or process.environ().get("HOME") == str(host.home)
            found += [" ".join(process.cmdline())] if is_own and is_running(process) else []
    return found


def faults_left(host):
    """Of a host that has been stopped."""
    if left := left_running(host):
        yield f"processes are left: {left}"
    if runs := [each.name for each in host.data.glob("run/*")]:
        yield f"the folders of runs are left: {runs}"
    if changes := host.git("status", "--porcelain"):
        yield f"the user's checkout has changes: {changes}"
    if "Traceback" in host.output:
        yield f"the host logged a fault: {host.output[host.output.index('Traceback') :][:3000]}"
    try:
        check_every_session(host.data / "log")
    except AssertionError as error:
        yield f"a log does not verify: {error!r}"


def tally(counts):
    return "\n".join(f"{count:>8,}  {what}" for what, count in sorted(Counter(counts).items()))

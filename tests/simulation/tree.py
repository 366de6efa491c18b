"""The story of a tree of sessions that grows, while clients archive and delete parts of it."""

from functools import partial

from moorage.actors.errors import LaunchError
from moorage.actors.session import forks
from moorage.events.decider.approvals.types import Respond
from moorage.events.decider.lifecycle.types import Close, Create, SessionErased
from moorage.events.model.settings import Settings
from moorage.ops import protocol
from tests.simulation.archiving import ArchiveWatch
from tests.simulation.clients import KEY
from tests.simulation.gateway import Gateway

STEPS = 700
MAX_SETTLING_STEPS = 6000
FIRST_THREADS, MAX_THREADS = 2, 6


class Tree:
    has_goals, smoothness = False, 2

    def __init__(self, world):
        self.world, self.chance, self.clients = world, world.chance, world.clients
        self.gateway, self.archives = Gateway(world), ArchiveWatch(world)
        self.worktrees = world.node.worktrees
        self.is_guarded = world.seed % 3 == 2
        # A tree that is soon deleted shows little of archiving.
        self.share_of_deletes = self.chance.choice([0.05, 0.5])
        self.threads_left, self.is_ending = FIRST_THREADS, False
        self.lingering = []

    def play(self):
        world = self.world
        self._grow()
        self.threads_left = MAX_THREADS - FIRST_THREADS
        world.go_on(STEPS)
        self._settle()
        deleting = [key for key, state in world.sessions().items() if _is_going(state)]
        world.check(not deleting, "a delete on record finishes", deleting)
        self.archives.check()
        self.worktrees.check()
        unanswered = self.gateway.open or self.clients.calls
        world.check(not unanswered, "every request is answered", unanswered)
        world.node.sweep()
        left = world.host.awake() or world.host.loaded() or world.node.living()
        world.check(not left, "nothing stays awake", left)

    def _grow(self):
        world = self.world
        settings = Settings(approvals_reviewer="auto_review" if self.is_guarded else "user")
        own = world.node.identity(KEY, settings, in_worktree=self.chance.random() < 0.7)
        self.clients.call(Create(self.clients.operation(None), own))
        self._until_quiet()
        self._send(KEY)
        self._until_quiet()
        if self.chance.random() < 0.5:
            fork = self._fork(KEY)
            self._until_quiet()
            self._send(fork)

    def _until_quiet(self):
        while self.world.step():
            pass

    def _settle(self):
        """Until no timer is left, so also until every idle agent has been unloaded."""
        world = self.world
        world.calm_down()
        self.is_ending = True
        for agent in self.lingering:
            agent.decisions.pop("linger", None)
        for _ in range(MAX_SETTLING_STEPS):
            if not (world.step() or self._answer_an_approval() or world.pass_time()):
                return

    def _answer_an_approval(self):
        for key, state in self.world.sessions().items():
            if state.approvals.for_people and not self.clients.calls:
                asked = state.approvals.for_people[0]
                operation = self.clients.operation(state.process.fence)
                respond = Respond(operation, "approval", asked.item_id, asked.revision, "accept")
                self.clients.call(respond, key)
                return True
        return False

    def committed(self, change):
        self.archives.committed(change)
        self.worktrees.committed(change)
        if any(isinstance(event, SessionErased) for event in change.commit.events):
            self._check_erasure(change.before.address, change.state)

    def _check_erasure(self, key, state):
        world = self.world
        # The node of one may be away, which delays no erasure. Its own is on record by then.
        left = [
            child
            for child, own in world.sessions().items()
            if own.identity.is_reviewer
            and own.identity.parent_session_id == key
            and not (own.lifecycle.deleting and world.node.is_remote)
        ]
        world.check(not left, "reviewers go before their parent", left)
        if state.lifecycle.deleting:
            sort = "with" if state.guardian.had_reviewers else "without"
            world.faults[f"(deletions {sort} reviewers)"] += 1
        else:
            world.faults["(sessions that never started)"] += 1

    def host_started(self):
        self.gateway.reconnect()

    def inject(self):
        pass

    def move_clients(self, is_busy):
        sessions = {k: s for k, s in self.world.sessions().items() if not s.identity.is_reviewer}
        if self.world.host.farewell or not sessions:
            return
        # Most faults lie where a request meets other work that is under way.
        hot = [key for key, state in sessions.items() if state.cascade or state.calls.open]
        if hot and self.chance.random() < 0.025:
            key = self.chance.choice(hot)
            self._put_away(self.chance.choice([key, key, *sessions[key].identity.lineage]))
        elif self.chance.random() < (0.012 if is_busy else 0.3):
            self._act(self.chance.choice([KEY, *sessions]))

    def _act(self, key):
        state, roll = self.world.sessions().get(key), self.chance.random()
        if state is None or not state.exists:
            return
        if roll < 0.35 or state.lifecycle.archived:
            self._put_away(key)
        elif roll < 0.85:
            self._send(key)
        elif roll < 0.95:
            self._fork(key)
        else:
            self.clients.call(Close("client"), key)

    def _put_away(self, key):
        """Or brings it back."""
        state, roll = self.world.sessions().get(key), self.chance.random()
        if state is None:
            return
        if self.chance.random() < self.share_of_deletes:
            is_forced = roll < 0.4
            if is_forced:
                self.worktrees.may_discard.add(state.identity.cwd)
            params = protocol.DeleteParams(key, discard_changes=is_forced)
            self.gateway.call(protocol.DELETE, params, partial(self._check_deleted, key))
        else:
            undoes = roll < (0.8 if state.lifecycle.archived else 0.15)
            method = protocol.UNARCHIVE if undoes else protocol.ARCHIVE
            self.gateway.call(method, protocol.SessionParams(key))

    def _check_deleted(self, key, _):
        self.world.check(key not in self.world.sessions(), "nothing acknowledged is lost", key)

    def _send(self, key):
        self.clients.send(self.clients.operation(self.world.states[key].process.fence), key)

    def _fork(self, key):
        own_id, operation = self.world.books.next("fork-"), self.clients.operation(None)
        try:
            with self.world.store.read() as txn:
                self.clients.call(forks.plan(txn, key, own_id, "client", operation), own_id)
        except LaunchError:
            return None
        return own_id

    def work(self, agent):
        world, chance = self.world, self.chance
        identities = (state.identity for state in world.sessions().values())
        own = next((each for each in identities if each.epoch == agent.keeper.epoch), None)
        if own is None or self.is_ending:
            return
        self.worktrees.work_in(own.cwd)
        if self.is_guarded and chance.random() < 0.5:
            yield from agent.run_command()
        while self.threads_left and chance.random() < (0.6 if own.depth else 0.8):
            self.threads_left -= 1
            prompt, apart = world.books.next("task-"), chance.random() < 0.5
            yield from agent.call_tool("create_thread", prompt=prompt, worktree=apart)
        if not world.calm and chance.random() < 0.2:
            thread = chance.choice(list(world.sessions()) or [KEY])
            archived = chance.random() < 0.7
            yield from agent.call_tool("set_thread_archived", threadId=thread, archived=archived)
        # It stays at work until it is stopped, or until the story ends.
        lingers = chance.random() < (0.8 if own.source == "client" else 0.2)
        if lingers and own.parent_session_id and not self.is_ending:
            self.lingering.append(agent)
            agent.decisions["linger"] = None
            yield


def _is_going(state):
    return state.lifecycle.deleting or state.erasure

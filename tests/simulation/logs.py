"""What must hold of the log of any kind of stream, and of the views that are made from it."""

from collections import defaultdict

from moorage.events.decider.goals.types import TimeRetry
from moorage.events.decider.kinds import kind_of
from moorage.events.decider.tool_calls.types import RunTool
from moorage.events.decider.triggers.types import ReadCalendar
from moorage.events.model import effects
from moorage.events.model.operation import Once
from moorage.events.model.show import Story, Told
from moorage.events.replay.verification import difference
from moorage.storage import log, maintenance, schema, streams
from moorage.storage.store import Store

# A timer only starts afresh, a look at the calendar or the clock changes nothing, and a call that
# has failed may be made again under its id.
MAY_COME_BACK = (effects.Timer, ReadCalendar, TimeRetry, RunTool)
LOADS = "a stream loads as its whole log folds"


class Logs:
    def __init__(self, world):
        self.world = world
        self.changes = defaultdict(list)  # by address and stream, also those that are erased
        self.told = set()

    def committed(self, change, stream):
        given = change.commit.input
        self.changes[change.before.address, stream].append(change)
        if isinstance(given, Once) and given.operation.is_hosts:
            self.world.check(given.operation.id not in self.told, "each Tell acts once", given)
            self.told.add(given.operation.id)

    def check(self):
        world = self.world
        for (address, stream), changes in self.changes.items():
            kind = kind_of(address)
            state = _replay(world, address, changes)
            _check_words(world, kind, [change.commit for change in changes])
            with world.store.read() as txn:
                if streams.number_of(txn, address) == stream:
                    is_same = log.load_any(txn, address).state == state
                    world.check(is_same, LOADS, address)
            world.faults[f"(replays of a {kind.name})"] += 1
        _check_rebuild(world)


def _replay(world, address, changes):
    """Each change has the fold of its commit, so it is enough that each begins at the last."""
    kind = kind_of(address)
    state, owed, over = kind.state(), set(), set()
    for change in changes:
        world.check(change.before.state == state, LOADS, address)
        commit = change.commit
        differs = difference(state, commit, kind)
        world.check(not differs, "a replay decides the same", differs)
        if any(type(event) in kind._frequent for event in commit.events):
            _check_short_path(world, kind, state, commit)
        state = change.state
        now = {each.id for each in kind.pending(state) if not isinstance(each, MAY_COME_BACK)}
        world.check(not now & over, "an effect that is over never comes back", now & over)
        owed, over = now, over | (owed - now)
    return state


def _check_short_path(world, kind, state, commit):
    for event in commit.events:
        before, state = state, kind.evolve(state, event, commit.at)
        for each in (each for each in kind.slices if each.part):
            folded = each.evolve(getattr(before, each.part), event, commit.at)
            is_same = folded == getattr(state, each.part)
            world.check(is_same, "the short path folds the same", (each.part, event))


def _check_words(world, kind, commits):
    story = Story("epoch")
    for commit in commits:
        story.at = commit.at
        for event in commit.events:
            told = kind.shows[type(event)].words(event, story)
            world.check(isinstance(told, Told) and told.text != "", "each event has words", event)


def _check_rebuild(world):
    """It closes the world's store."""
    live = _views(world, world.store)
    world.store.close()
    maintenance.rebuild(world.path, lambda *_: None, world.now_ms)
    with Store(world.path, sync=False) as store:
        rebuilt = _views(world, store)
    differing = [name for name in live if live[name] != rebuilt[name]]
    world.check(not differing, "rebuilt views equal live ones", differing)


def _views(world, store):
    # A clock that ran ahead may have expired ledger entries; the sessions keep their own.
    expiring = (schema.LEDGER, schema.EXPIRY, schema.CLIENTS) if world.faults["clock step"] else ()
    with store.read() as txn:
        return {table.name: list(txn.raw(table)) for table in schema.VIEWS if table not in expiring}

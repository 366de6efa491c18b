"""What must hold of every log, and of the views that are made from it."""

from moorage.events.decider.kinds import SESSION
from moorage.events.decider.schema import State
from moorage.events.replay.verification import difference
from moorage.storage import log, maintenance, schema
from moorage.storage.store import Store


def check_replay(world):
    with world.store.read() as txn:
        for _, row in txn.scan(schema.SESSIONS):
            state = State()
            for commit in log.commits(txn, row.stream):
                differs = difference(state, commit)
                world.check(not differs, "a replay decides the same", differs)
                state = SESSION.fold(state, commit)


def check_rebuild(world):
    """It closes the world's store."""
    live = _views(world, world.store)
    world.store.close()
    maintenance.rebuild(world.path, lambda *_: None, world.now_ms)
    with Store(world.path, sync=False) as store:
        world.check(_views(world, store) == live, "rebuilt views equal live ones")


def _views(world, store):
    # A clock that ran ahead may have expired ledger entries; the sessions keep their own.
    expiring = (schema.LEDGER, schema.EXPIRY, schema.CLIENTS) if world.faults["clock step"] else ()
    with store.read() as txn:
        return {table.name: list(txn.raw(table)) for table in schema.VIEWS if table not in expiring}

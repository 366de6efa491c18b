"""The session actor's pick-up after a handoff, driven by hand."""

from concurrent.futures import Future
from types import SimpleNamespace

from moorage.actors.runtime.monitor import Monitor
from moorage.actors.runtime.requests import Do, is_passing
from moorage.actors.runtime.stream import Post
from moorage.actors.session.actor import SessionActor
from moorage.actors.tuning import Tuning
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.imports.types import HandOff, PickUp
from moorage.events.model.items import TextBlock
from moorage.storage import log
from moorage.storage.errors import WriteError


def test_a_message_does_not_go_ahead_of_a_pick_up_that_could_not_be_stored(rig):
    def commit(change):
        if isinstance(change.commit.input, PickUp):
            raise WriteError("No space left on device")
        return rig.store.write(lambda txn: log.append(txn, change, rig.capacity))

    def ignore(*_):
        pass

    rig.create().do(HandOff("tester"))
    rig.exit()
    runtime = SimpleNamespace(
        store=rig.store,
        tuning=Tuning(),
        settings=Tuning,
        now_ms=lambda: rig.now,
        publish=ignore,
        monitor=Monitor(),
    )
    post = Post(rig.session_id, "stop", ignore, ignore, ignore)
    actor = SessionActor(runtime, SimpleNamespace(commit=commit), {}, post, None, ignore)
    actor.on_launch()
    request = Do(Send(rig.operation(), (TextBlock("Go on"),)), None, Future())
    actor._take_message(request)

    assert is_passing(request.reply.result(0))
    assert rig.said("user") == []

"""Each function plants the fault of its name in the product, as a slip of the pen might."""

from moorage.actors.codecs.claude import handshake, transcript
from moorage.actors.codecs.opencode import turns
from moorage.events.model.conversation import Capabilities
from moorage.ops.gateway.triggers import hooks, starting
from tests.simulation.without import wrap


def claude_code_is_trusted_to_save_at_once(patch):
    patch.setattr(handshake, "Capabilities", lambda saves_late: Capabilities())


def a_steer_is_overlooked_in_claude_codes_transcript(patch):
    wrap(patch, transcript, "_prompt", lambda f, row: None if "attachment" in row else f(row))


def opencodes_loop_is_not_started_for_a_late_steer(patch):
    def end_if_done(original, wire):
        if wire.link.run:
            wire.link.run.unanswered = None
        original(wire)

    wrap(patch, turns, "_end_if_done", end_if_done)


def a_slot_is_known_by_its_firing_and_not_its_time(patch):
    def start_run(original, services, effect):
        with patch.context() as meanwhile:
            wrap(meanwhile, starting, "RunKey", lambda f, own, _: f(own, effect.id))
            return original(services, effect)

    wrap(patch, starting, "start_run", start_run)


def a_delivery_is_known_by_its_unsigned_id(patch):
    wrap(patch, hooks, "Delivery", lambda f, _, own_id, payload: f(own_id, own_id, payload))

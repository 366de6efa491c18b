"""What must hold of alarms. It goes by the streams' states, and the actor by the index."""

import math
from types import SimpleNamespace

from moorage.events.decider.kinds import SESSION, TRIGGER, kind_of
from moorage.events.model.effects import TimerFired

PATIENCE_S = 5


class AlarmWatch:
    def __init__(self, world):
        self.world = world
        self.owed, self.fired = {}, set()  # by address and id

    @property
    def earliest_ms(self):
        return min((alarm.at_ms for alarm in self.owed.values()), default=math.inf)

    def committed(self, change):
        world, address, given = self.world, change.before.address, change.commit.input
        kind = kind_of(address)
        if isinstance(given, TimerFired) and (alarm := self.owed.get((address, given.timer_id))):
            world.check(alarm.was_reached, "no alarm fires early", given)
            world.check((address, given.timer_id) not in self.fired, "an alarm fires once", given)
            self.fired.add((address, given.timer_id))
            world.faults[f"(alarms of a {kind.name})"] += 1
            world.faults["(alarms missed in an outage)"] += alarm.was_missed
        owed = {name: alarm for name, alarm in self.owed.items() if name[0] != address}
        for alarm in kind.alarms(change.state):
            new = SimpleNamespace(
                at_ms=alarm.at_ms, was_reached=False, was_missed=False, late_since=math.inf
            )
            owed[address, alarm.id] = self.owed.get((address, alarm.id), new)
        self.owed = owed

    def note_the_time(self, is_host_down):
        """The clock may step back between the ring and its commit."""
        for alarm in self.owed.values():
            if not alarm.was_reached and alarm.at_ms <= self.world.now_ms:
                alarm.was_reached, alarm.was_missed = True, is_host_down

    def check_while_quiet(self):
        """With no faults, and nothing to do but let time pass."""
        world = self.world
        for (address, _), alarm in self.owed.items():
            if alarm.at_ms <= world.now_ms:
                alarm.late_since = min(alarm.late_since, world.monotonic)
            is_late = world.monotonic - alarm.late_since > PATIENCE_S
            world.check(not is_late, "an alarm that is due fires", address)
            if _only_waits(address, world.states[address]):
                is_kept = address in (*world.host.loaded(), *world.host.awake())
                world.check(not is_kept, "no actor is kept only to wait", address)
                world.faults["(alarms awaited with no actor)"] += 1


def _only_waits(address, state):
    if kind_of(address) is SESSION:
        return state.process.phase == "none" and not (state.is_at_work or state.operations)
    if kind_of(address) is TRIGGER:
        return not state.clockwork.firings
    return all(removal.again_at for removal in state.removals)

"""A model of a command under its keeper, and what must hold of a `Run`."""

from types import SimpleNamespace

from moorage.actors.machine.site import run_name
from moorage.actors.runtime import commands
from moorage.events.decider.kinds import kind_of
from moorage.events.model import effects
from tests.simulation import blocking


class Command:
    """Stands in for a run's folder, which forgets the command once it is removed."""

    def __init__(self, world):
        self.world = world
        self.has_run = self.has_folder = self.alive = self.was_lost = False
        self.spool, self.lines, self.status, self.steps_left = bytearray(), [], None, 0
        self.connections = []
        self.verdict = None  # the status that it is to end with, unless that is left to chance
        self.latest_ms = 0  # of the wall clock, since the run became owed

    def was_started(self):
        self.world.node.reach()
        return self.has_folder

    def is_kept(self):
        self.world.node.reach()
        return self.alive

    def start(self, *_):
        world = self.world
        world.check(not self.has_run, "a command runs at most once")
        self.has_run = self.has_folder = self.alive = True
        self.steps_left = 0 if world.fault("hung command", 0.3) else world.chance.randint(1, 120)

    def attach(self, offset):
        self.world.node.reach()
        if not self.alive:
            raise ConnectionRefusedError
        self.connections.append(Connection(self, offset))
        return self.connections[-1], SimpleNamespace(memo=[]), b""

    def actions(self):
        return [self._work] if self.alive and self.steps_left else []

    def _work(self):
        world = self.world
        self.steps_left -= 1
        if world.fault("command's keeper crash", 0.005):
            self.alive, self.was_lost = False, True
        elif not self.steps_left:
            self.status = world.chance.choice([0, 0, 1]) if self.verdict is None else self.verdict
            self.spool += b'x{"status":%d,"stderr":""}\n' % self.status
        elif self.steps_left % 20 == 1:
            self.lines.append(world.books.next("line-"))
            self.spool += f"o{self.lines[-1]}\n".encode()

    def end(self, _):
        self.world.node.reach()
        self.alive = False

    def remove(self):
        self.has_folder &= self.world.node.is_remote  # a node's goes with the next sweep


class Connection:
    def __init__(self, command, offset):
        self.command, self.offset, self.closed = command, offset, False

    def close(self):
        self.closed = True

    def has_news(self):
        return self.closed or not self.command.alive or self.offset < len(self.command.spool)

    def recv(self, _):
        if self.closed or not self.command.alive:
            return b""
        end = self.offset + self.command.world.chance.randint(1, 60)
        data = bytes(self.command.spool[self.offset : end])
        self.offset += len(data)
        return data


def select(readers, _writers, _others, timeout_s):
    (connection,) = readers
    return (readers if blocking.poll(connection.has_news, timeout_s) else []), [], []


def sweep(world):
    """A node's sweep ends what is not owed. The host's own removes it only if it has ended."""
    states = world.states.items()
    owed = {name for key, state in states for name in commands.owed_runs(kind_of(key), state)}
    for name, command in world.node.commands.items():
        if name not in owed and (world.node.is_remote or not command.alive):
            command.has_folder = command.alive = False


def committed(world, change):
    ran, before = change.commit.input, change.before
    if not isinstance(ran, effects.Ran):
        return
    (run,) = (e for e in kind_of(before.address).pending(before.state) if e.id == ran.effect_id)
    command = world.node.commands[run_name(run.identity.epoch, run.id)]
    if ran.exit_code is None:
        is_late = command.latest_ms >= run.began_at + world.settings.check_timeout_seconds * 1000
        world.check(command.was_lost or is_late, "a command's result is recorded", ran)
        world.faults["(runs lost)" if command.was_lost else "(runs out of time)"] += 1
    else:
        is_its = (ran.exit_code, ran.output) == (command.status, "\n".join(command.lines))
        world.check(is_its, "a command's result is recorded", ran)
        world.faults["(runs ended)"] += 1
        world.faults["(runs attached to again)"] += len(command.connections) > 1

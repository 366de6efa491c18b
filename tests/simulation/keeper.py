"""A model of an agent's keeper, and of the socket that leads to it."""

import json
from types import SimpleNamespace

from tests.simulation.acp import AcpAgent
from tests.simulation.agent import Agent
from tests.simulation.claude import ClaudeCode
from tests.simulation.opencode import OpenCode

MODELS = {"codex": Agent, "claude": ClaudeCode, "opencode": OpenCode, "acp": AcpAgent}


class Keeper:
    """Stands in for a `Run`: the folder, the keeper and, once started, the agent."""

    bridge = ("bridge",)

    def __init__(self, world, epoch):
        self.world, self.epoch = world, epoch
        self.spool = bytearray()
        self.written = set()
        self.agent = None
        self.alive = False
        self.stopping = False

    def was_started(self):
        self.world.node.reach()
        return self.agent is not None

    def is_kept(self):
        self.world.node.reach()
        return self.alive

    def identify(self, pid):
        self.world.node.reach()

    def start(self, command, *_, **__):
        (self.opening,) = command
        others = [each for each in self.world.node.living() if each.epoch == self.epoch]
        self.world.check(not others, "one child at a time")
        self.agent, self.alive = MODELS[self.opening.identity.provider](self), True

    def attach(self, offset):
        self.world.node.reach()
        if not self.alive:
            raise ConnectionRefusedError
        greeting = SimpleNamespace(pid=0, end=len(self.spool), memo=[])
        return (self, offset), greeting, b""

    def obey(self, line):
        verb, _, rest = line.partition(b" ")
        write_id, _, frame = rest.partition(b" ")
        if verb == b"write" and self.agent.alive and write_id not in self.written:
            self.written.add(write_id)
            in_order = int(write_id) == len(self.written)
            self.world.check(in_order, "no committed frame is skipped")
            self.spool += b"r" + write_id + b"\n"
            self.agent.inbox += [] if self.stopping else [json.loads(frame)]
        self.stopping |= verb == b"stop"

    def agent_exits(self, status):
        self.agent.alive = False
        self.spool += b'x{"status":%d,"stderr":""}\n' % status

    def read_left_behind(self, offset):
        self.world.node.reach()
        return bytes(self.spool[offset:])

    def end(self, _):
        self.world.node.reach()
        self.kill()

    def kill(self):
        self.alive = False
        if self.agent:
            self.agent.alive = False

    def remove(self):
        self.world.check(self.world.node.is_remote or not self.alive, "one child at a time")


class Pipe:
    def __init__(self, loop, ticks, can_wait, on_lines):
        self.can_wait = can_wait
        self.on_lines = on_lines
        self.outgoing = []
        self.wanted, self.closed = True, False

    def open(self, connection, already_read):
        self.keeper, self.offset = connection
        self.keeper.world.host.pipes.append(self)

    def send(self, line):
        self.outgoing.append(line)

    def more(self):
        self.wanted = True

    def close(self):
        self.closed = True

    def actions(self):
        ended = self.closed or not self.keeper.alive
        has_news = ended or self.offset < len(self.keeper.spool)
        return [
            *([self.write] if self.outgoing and not ended else []),
            *([self.read] if self.wanted and has_news else []),
        ]

    def write(self):
        self.keeper.obey(self.outgoing.pop(0))

    def read(self):
        self.wanted = False
        if self.closed or not self.keeper.alive:
            self.on_lines(None, False)
            return
        lines = bytes(self.keeper.spool[self.offset :]).splitlines(keepends=True)
        data = b"".join(lines[: self.keeper.world.chance.randint(1, 8)])
        self.offset += len(data)
        self.on_lines(data, all(map(self.can_wait, data.splitlines())))

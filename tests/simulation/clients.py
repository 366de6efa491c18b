"""Clients that send commands, and send them again until they have a reply."""

from concurrent.futures import Future
from types import SimpleNamespace

from moorage.actors.runtime.requests import Do
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.schema import Mutation
from moorage.events.model.items import TextBlock
from moorage.events.model.operation import Operation
from moorage.events.model.refusals import Refusal

KEY = "session-1"


class Clients:
    def __init__(self, world):
        self.world = world
        self.calls, self.acknowledged, self.said = [], {}, {}

    def operation(self, fence):
        serial = int(self.world.books.next(""))
        return Operation(f"{self.world.now_ms}-{serial:032x}", "client", str(serial), fence)

    def call(self, command, key=KEY):
        self.calls.append(SimpleNamespace(command=command, key=key, reply=None))
        self._submit(self.calls[-1])

    def send(self, operation, key=KEY):
        text = self.said[operation.id] = self.world.books.next("say-")
        self.call(Send(operation, (TextBlock(text),), queue=self.world.chance.random() < 0.3), key)

    def _submit(self, call):
        call.reply = Future()
        self.world.host.tell(Do(call.command, None, call.reply), call.key)

    def reconnect(self):
        for call in self.calls:
            self._submit(call)

    def collect_replies(self):
        for call in [call for call in self.calls if call.reply.done()]:
            if self.world.fault("client retry", 0.1):
                self._submit(call)
                continue
            self.calls.remove(call)
            if isinstance(call.command, Mutation) and not isinstance(call.reply.result(), Refusal):
                self.acknowledged[call.command.operation.id] = call.command

"""Clients that call the rows of the real method table, and may not come back after a crash."""

from contextlib import suppress
from types import SimpleNamespace

from moorage.events.keys.levels import HOSTS_TOKEN
from moorage.ops.gateway.framing import RpcError
from moorage.ops.gateway.handler import Call
from moorage.ops.gateway.table import TABLE
from moorage.storage.queries import NoSessionError
from tests.simulation import blocking


async def _wrap_future(future):
    blocking.wait(future.done)
    return future.result()


async def _sleep(seconds):
    blocking.sleep(seconds)


async def _to_thread(work, *arguments):
    blocking.wait()
    return work(*arguments)


# These block the caller's own thread, so a row runs to its end with no event loop.
ASYNCIO = SimpleNamespace(wrap_future=_wrap_future, sleep=_sleep, to_thread=_to_thread)


class Gateway:
    def __init__(self, world):
        self.world = world
        self.open = []

    def call(self, method, params, on_result=lambda _: None):
        host, asked = self.world.host, (method, params, on_result)
        services = SimpleNamespace(runtime=host.runtime, supervisor=host.supervisor)
        call = Call(services, None, HOSTS_TOKEN, "client", (), method.name, {})

        def run():
            with suppress(RpcError, NoSessionError):
                try:
                    TABLE[method.name].run(call, params).send(None)
                except StopIteration as done:
                    on_result(done.value)
            self.open.remove(asked)

        self.open.append(asked)
        host.run_blocking(run)

    def reconnect(self):
        cut_off, self.open = self.open, []
        for asked in cut_off:
            if self.world.chance.random() < 0.3:
                self.call(*asked)
            else:
                self.world.faults["client that never comes back"] += 1

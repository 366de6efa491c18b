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


class Lock:
    """For threads of which only one runs at a time."""

    is_held = False

    def __enter__(self):
        blocking.wait(lambda: not self.is_held)
        self.is_held = True

    def __exit__(self, *_):
        self.is_held = False

    async def __aenter__(self):
        self.__enter__()

    async def __aexit__(self, *_):
        self.__exit__()


def run(coroutine):
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError("It awaits something that is not simulated.")


# These block the caller's own thread, so a row runs to its end with no event loop.
ASYNCIO = SimpleNamespace(wrap_future=_wrap_future, sleep=_sleep, to_thread=_to_thread, Lock=Lock)


class Gateway:
    def __init__(self, world):
        self.world = world
        self.open = []
        self.services = None  # if its rows need more than the actors

    def call(self, method, params, on_result=lambda _: None):
        host, asked = self.world.host, (method, params, on_result)
        services = self.services or SimpleNamespace(
            runtime=host.runtime, supervisor=host.supervisor
        )
        call = Call(services, None, HOSTS_TOKEN, "client", (), method.name, {})

        def serve():
            with suppress(RpcError, NoSessionError):
                on_result(run(TABLE[method.name].run(call, params)))
            self.open.remove(asked)

        self.open.append(asked)
        host.run_blocking(serve)

    def reconnect(self):
        cut_off, self.open = self.open, []
        for asked in cut_off:
            if self.world.chance.random() < 0.3:
                self.call(*asked)
            else:
                self.world.faults["client that never comes back"] += 1

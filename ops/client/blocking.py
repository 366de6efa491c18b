"""The client's calls, for code without an event loop."""

from __future__ import annotations

import asyncio
import functools
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Concatenate, ParamSpec, Self, TypeVar

from moorage.ops.client.asynchronous import Client

A = ParamSpec("A")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[Client, A], Awaitable[T]],
) -> Callable[Concatenate[BlockingClient, A], T]:
    def call(self: BlockingClient, /, *args: A.args, **kwargs: A.kwargs) -> T:
        return self._run(method(self._client, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


def _iterating(
    method: Callable[Concatenate[Client, A], AsyncGenerator[T]],
) -> Callable[Concatenate[BlockingClient, A], Generator[T]]:
    def call(self: BlockingClient, /, *args: A.args, **kwargs: A.kwargs) -> Generator[T]:
        stream = method(self._client, *args, **kwargs)
        try:
            while (value := self._run(anext(stream, None))) is not None:
                yield value
        finally:
            if self._loop.is_running():
                self._run(stream.aclose())

    functools.update_wrapper(call, method)
    return call


class BlockingClient:
    """`Client` on a thread of its own. Use it in `with`; any thread may call it."""

    def __init__(
        self,
        data: str | os.PathLike[str] | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        client_id: str | None = None,
        reconnect_seconds: float = 60,
    ) -> None:
        self._client = Client(
            data, url=url, token=token, client_id=client_id, reconnect_seconds=reconnect_seconds
        )

    def __enter__(self) -> Self:
        started = threading.Event()

        async def stay() -> None:
            self._loop, self.leave = asyncio.get_running_loop(), asyncio.Event()
            started.set()
            await self.leave.wait()

        self._thread = threading.Thread(target=asyncio.run, args=(stay(),), daemon=True)
        self._thread.start()
        started.wait()
        try:
            self._run(self._client.__aenter__())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._run(self._client.__aexit__())
        self._loop.call_soon_threadsafe(self.leave.set)
        self._thread.join()

    def _run(self, work: Awaitable[T]) -> T:
        async def awaited() -> T:
            return await work

        future = asyncio.run_coroutine_threadsafe(awaited(), self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # on Ctrl-C

    add_tasks = _blocking(Client.add_tasks)
    queue = _blocking(Client.queue)
    pause_queue = _blocking(Client.pause_queue)
    resume_queue = _blocking(Client.resume_queue)
    add_schedule = _blocking(Client.add_schedule)
    schedules = _blocking(Client.schedules)
    pause_schedule = _blocking(Client.pause_schedule)
    resume_schedule = _blocking(Client.resume_schedule)
    run_schedule = _blocking(Client.run_schedule)
    remove_schedule = _blocking(Client.remove_schedule)
    add_webhook = _blocking(Client.add_webhook)
    webhooks = _blocking(Client.webhooks)
    remove_webhook = _blocking(Client.remove_webhook)
    cancel = _blocking(Client.cancel)
    retry = _blocking(Client.retry)
    create = _blocking(Client.create)
    ensure = _blocking(Client.ensure)
    send = _blocking(Client.send)
    respond = _blocking(Client.respond)
    override_denial = _blocking(Client.override_denial)
    review_code = _blocking(Client.review_code)
    inject_items = _blocking(Client.inject_items)
    guardian_review = _blocking(Client.guardian_review)
    try_call = _blocking(Client.try_call)
    try_approval = _blocking(Client.try_approval)
    guardian_policy = _blocking(Client.guardian_policy)
    guarded = _blocking(Client.guarded)
    test_rules = _blocking(Client.test_rules)
    backtest_rules = _blocking(Client.backtest_rules)
    suggest_rules = _blocking(Client.suggest_rules)
    offer_rules = _blocking(Client.offer_rules)
    add_rules = _blocking(Client.add_rules)
    fork = _blocking(Client.fork)
    configure = _blocking(Client.configure)
    move = _blocking(Client.move)
    trust = _blocking(Client.trust)
    goal = _blocking(Client.goal)
    set_goal = _blocking(Client.set_goal)
    pause_goal = _blocking(Client.pause_goal)
    resume_goal = _blocking(Client.resume_goal)
    set_goal_budget = _blocking(Client.set_goal_budget)
    clear_goal = _blocking(Client.clear_goal)
    diff = _blocking(Client.diff)
    checkpoints = _blocking(Client.checkpoints)
    rewind = _blocking(Client.rewind)
    bisect = _blocking(Client.bisect)
    bisection = _blocking(Client.bisection)
    stop_bisecting = _blocking(Client.stop_bisecting)
    call_tool = _blocking(Client.call_tool)
    interrupt = _blocking(Client.interrupt)
    compact = _blocking(Client.compact)
    clear = _blocking(Client.clear)
    set_option = _blocking(Client.set_option)
    transcripts = _blocking(Client.transcripts)
    inspect_transcript = _blocking(Client.inspect_transcript)
    import_transcript = _blocking(Client.import_transcript)
    import_progress = _blocking(Client.import_progress)
    hand_off = _blocking(Client.hand_off)
    pick_up = _blocking(Client.pick_up)
    rename = _blocking(Client.rename)
    close = _blocking(Client.close)
    archive = _blocking(Client.archive)
    unarchive = _blocking(Client.unarchive)
    delete = _blocking(Client.delete)
    gc = _blocking(Client.gc)
    land = _blocking(Client.land)
    report = _blocking(Client.report)
    upload_image = _blocking(Client.upload_image)
    search = _blocking(Client.search)
    add_key = _blocking(Client.add_key)
    keys = _blocking(Client.keys)
    revoke_key = _blocking(Client.revoke_key)
    invite_browser = _blocking(Client.invite_browser)
    browsers = _blocking(Client.browsers)
    revoke_browser = _blocking(Client.revoke_browser)
    nodes = _blocking(Client.nodes)
    stop_host = _blocking(Client.stop_host)
    describe = _blocking(Client.describe)
    options = _blocking(Client.options)
    activity = _blocking(Client.activity)
    usage = _blocking(Client.usage)
    host_usage = _blocking(Client.host_usage)
    spending = _blocking(Client.spending)
    commands = _blocking(Client.commands)
    run_command = _blocking(Client.run_command)
    set_planning = _blocking(Client.set_planning)
    withdraw = _blocking(Client.withdraw)
    find_files = _blocking(Client.find_files)
    set_cap = _blocking(Client.set_cap)
    insights = _blocking(Client.insights)
    turn = _blocking(Client.turn)
    output = _blocking(Client.output)
    approvals = _blocking(Client.approvals)
    find = _blocking(Client.find)
    sessions = _blocking(Client.sessions)
    history = _blocking(Client.history)
    items = _blocking(Client.items)
    wait = _blocking(Client.wait)
    follow = _iterating(Client.follow)
    changes = _iterating(Client.changes)

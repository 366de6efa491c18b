"""The methods that came with the console. Any client may call them."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from moorage.actors.runtime.mail import mail_of
from moorage.actors.runtime.shared import Runtime
from moorage.events.decider.schema import Commit
from moorage.events.model import refusals
from moorage.ops import protocol
from moorage.ops.gateway import images
from moorage.ops.gateway.browsers import Browsers
from moorage.ops.gateway.framing import named
from moorage.ops.gateway.mutations import in_thread
from moorage.ops.notifying import wording
from moorage.ops.workers import Worker, WorkerError
from moorage.storage import outbox, queries
from moorage.storage.views import is_only_streaming

WORK_TIMEOUT_S = 30
# The search index is left this far behind, which a search makes up for in a fraction of a second.
MAX_UNINDEXED_EVENTS = 5000
MAX_NOTICES = 50


class Desk:
    def __init__(self, runtime: Runtime, describe: Callable[[], protocol.HostDescription]) -> None:
        self._runtime = runtime
        self._describe = describe
        self._data = str(runtime.folder.path)
        self._renderer = Worker("moorage.ops.console.rendering")
        self._reader = Worker("moorage.ops.console.reading")
        self._unindexed = 0
        self._indexing: asyncio.Task[None] | None = None
        self.browsers = Browsers(runtime.folder.browsers, runtime.token, runtime.now_ms)
        self.base_url = ""

    async def close(self) -> None:
        async with self._renderer, self._reader:
            if self._indexing:
                self._indexing.cancel()
                await asyncio.wait([self._indexing])

    def hear(self, commit: Commit) -> None:
        """From any thread. The count need not be exact."""
        if is_only_streaming(commit):
            return
        self._unindexed += sum(len(getattr(each, "entries", "1")) for each in commit.events)
        if self._unindexed > MAX_UNINDEXED_EVENTS:
            self._unindexed = 0
            mail_of(self._runtime.loop).post(self._index)

    def _index(self) -> None:
        async def catch_up() -> None:
            with suppress(WorkerError):  # the next search says so
                while not await self._reader.call("catch_up", self._data, timeout_s=WORK_TIMEOUT_S):
                    pass

        if self._indexing is None or self._indexing.done():
            self._indexing = asyncio.create_task(catch_up())

    def work(self, method: protocol.Method[Any, Any], params: Any) -> Awaitable[object] | None:
        folder = self._runtime.folder
        match method:
            case protocol.RENDER:
                return self._render(params)
            case protocol.SEARCH:
                return self._search(params)
            case protocol.TIMELINE:
                self._need(params.session_id)
                return self._ask(self._reader, "timeline", self._data, params)
            case protocol.UPLOAD_IMAGE:
                self._need(params.session_id)
                return in_thread(
                    images.store, folder.images / params.session_id.lower(), params.data
                )
            case protocol.READ_IMAGE:
                return in_thread(images.read, folder.images, _moved_to(folder.images, params.path))
            case protocol.HOST_DESCRIBE:
                return in_thread(self._describe)
            case protocol.NOTICES:
                return asyncio.to_thread(self._notices, params.after)
            case protocol.INVITE:
                return in_thread(self._invite)
            case protocol.BROWSERS:
                return in_thread(lambda: protocol.BrowserList(self.browsers.listed()))
        return None

    def _need(self, session_id: str) -> None:
        with self._runtime.store.read() as txn:
            queries.need(txn, session_id)

    async def _ask(self, worker: Worker, function: str, *arguments: object) -> Any:
        try:
            return await worker.call(function, *arguments, timeout_s=WORK_TIMEOUT_S)
        except WorkerError as error:
            raise named(refusals.UNAVAILABLE, str(error)) from error

    async def _render(self, params: protocol.RenderParams) -> protocol.Rendered:
        return protocol.Rendered(await self._ask(self._renderer, "render", params.texts))

    async def _search(self, params: protocol.SearchParams) -> object:
        found = await self._ask(self._reader, "find", self._data, params)
        if not found["complete"]:
            self._index()
        return found

    def _notices(self, after: int | None) -> protocol.Notices:
        with self._runtime.store.read() as txn:
            last = outbox.last(txn)
            found = outbox.after(txn, last if after is None else after, MAX_NOTICES)
            return protocol.Notices(
                tuple(wording.notices(txn, found)), found[-1][0] if found else last
            )

    def _invite(self) -> protocol.Invitation:
        """The code is in the fragment, which a browser sends to no server or proxy."""
        code, until = self.browsers.invite()
        return protocol.Invitation(f"{self.base_url}/#code={code}", until)


def _moved_to(root: Path, image: str) -> str:
    """A journal that was restored from another data folder names its images by their old place."""
    parts = Path(image).parts
    return str(root.joinpath(*parts[-2:])) if parts[-3:-2] == (root.name,) else image

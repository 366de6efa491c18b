"""GitHub's REST API, through `gh api`, which holds the login."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec

from moorage.actors.machine.forge.pacing import Pace
from moorage.actors.machine.forge.programs import ForgeError, Programs

T = TypeVar("T")

TIMEOUT_S = 60
PAGE_ITEMS, MAX_PAGES = 100, 10
MAX_CACHED_BYTES = 16 * 2**20
SIGNED_OUT = 4  # gh's exit status


@dataclass(frozen=True)
class Reply:
    status: int
    headers: dict[str, str]
    body: bytes


class RefusedError(ForgeError):
    """The forge understood, and said no."""

    status = 0


@dataclass
class Memory:
    """What this process knows of one forge. Losing it costs only requests."""

    pace: Pace
    replies: dict[str, Reply] = field(default_factory=dict)
    strangers: dict[tuple[str, str], float] = field(default_factory=dict)  # and until when

    def keep(self, path: str, reply: Reply) -> None:
        self.replies.pop(path, None)
        self.replies[path] = reply
        size = sum(len(each.body) for each in self.replies.values())
        while size > MAX_CACHED_BYTES:
            size -= len(self.replies.pop(next(iter(self.replies))).body)


memories: dict[str, Memory] = {}
_remembering = threading.Lock()


class _Complaint(msgspec.Struct):
    message: str = ""
    errors: list[Any] = []


class Api:
    def __init__(self, programs: Programs, host: str) -> None:
        if not (gh := programs.find("gh")):
            advice = "Install GitHub's CLI on the host, and run `gh auth login`."
            raise ForgeError(f"A pull request needs `gh`, which was not found. {advice}")
        self.programs, self.host, self._gh = programs, host, gh
        with _remembering:
            self.memory = memories.setdefault(host, Memory(Pace(host)))

    def get(self, path: str, shape: type[T]) -> T:
        return self._decoded(self.request(path), shape)

    def post(self, path: str, shape: type[T], body: str, **fields: str) -> T:
        words = [word for each in fields.items() for word in ("--raw-field", "=".join(each))]
        words += ["--method", "POST", "--field", "body=@-"]
        return self._decoded(self.request(path, words, body.encode()), shape)

    def pages(self, path: str, shape: type[T], **query: str) -> Iterator[T]:
        """By number and not with `--paginate`, so that each page has an ETag of its own."""
        for page in range(1, MAX_PAGES + 1):
            asked = urlencode({**query, "per_page": PAGE_ITEMS, "page": page})
            reply = self.request(f"{path}?{asked}")
            found = self._decoded(reply, shape)
            yield found
            # A full page does not change when the next begins, so its old links may lack that.
            is_full = isinstance(found, list) and len(found) >= PAGE_ITEMS
            if not (is_full or 'rel="next"' in reply.headers.get("link", "")):
                return

    def request(self, path: str, posting: Sequence[str] = (), given: bytes = b"") -> Reply:
        """A read is conditional, since a reply of "unchanged" is free of the hourly limit."""
        command = [self._gh, "api", "--hostname", self.host, "--include", path]
        command += ["--header", "Accept: application/vnd.github+json", *posting]
        with self.memory.pace.request(writes=bool(posting)):
            if before := None if posting else self.memory.replies.get(path):
                command += ["--header", f"If-None-Match: {before.headers['etag']}"]
            reply = self._run(command, given)
            complaint = _complaint(reply) if reply.status >= 400 else ""
            self.memory.pace.note(reply.status, reply.headers, complaint)
            if before and reply.status == 304:
                return before
            is_json = "json" in reply.headers.get("content-type", "")
            if reply.status == 200 and "etag" in reply.headers and is_json:
                self.memory.keep(path, reply)
        if reply.status >= 300:
            raise self._error(reply.status, self.programs.shown(complaint))
        return reply

    def _run(self, command: list[str], given: bytes) -> Reply:
        ended = self.programs.run(command, TIMEOUT_S, given)
        head, _, body = ended.output.partition(b"\r\n\r\n")
        if not (status := re.match(rb"HTTP/\S+ (\d{3})", head)):
            if ended.status == SIGNED_OUT:
                raise self._error(401, "")
            said = self.programs.shown(ended.errors)
            raise ForgeError(f"gh could not reach {self.host}: {said}.", passes=True)
        lines = (line.partition(":") for line in head.decode(errors="replace").splitlines()[1:])
        headers = {name.lower(): value.strip() for name, _, value in lines}
        return Reply(int(status[1]), headers, body)

    def _error(self, status: int, said: str) -> ForgeError:
        if status == 401:
            advice = f"Run `gh auth login --hostname {self.host}` on the host."
            return ForgeError(f"gh is not signed in to {self.host}. {advice}")
        if status >= 500:
            return ForgeError(f"{self.host} answered with the error {status}.", passes=True)
        advice = "See whether `gh auth status` names an account that may write the repository."
        error = RefusedError(
            f"{self.host} refused ({status}): {said}. {advice * (status != 422)}".strip()
        )
        error.status = status
        return error

    def _decoded(self, reply: Reply, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(reply.body, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            reason = f"The answer of {self.host} cannot be read: {error}."
            raise ForgeError(reason, passes=True) from error


def _complaint(reply: Reply) -> str:
    try:
        found = msgspec.json.decode(reply.body, type=_Complaint)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return ""
    details = (
        each.get("message") or f"{each.get('field')} is {each.get('code')}"
        if isinstance(each, dict)
        else each
        for each in found.errors
    )
    return ": ".join(map(str, (found.message, *details)))

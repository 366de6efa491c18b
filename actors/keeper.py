"""The keeper: the parent of one agent, which holds its pipes so that the host may come and go.

Run as `python -I -S keeper.py` in its run folder, with a JSON plan on stdin. It uses the standard
library alone and imports all of it now, since Moorage may be upgraded while it runs.

The spool is a stream of lines, each marked by its first byte, kept in files named by offset:
    o  a line of the agent's output          r  the id of a frame that has been taken for writing
    d  size and start of an oversized line   x  how the agent ended, as JSON; always the last

Protocol 2, on the Unix socket. The host sends lines: `attach OFFSET` first, then any of
`write ID FRAME`, `free OFFSET`, `stop`, and `pace WINDOW SHIFT` in microseconds. The keeper ignores
any other. It sends a JSON greeting and then the spool.
Later hosts must keep speaking every protocol that a released keeper speaks.

Since protocol 2, a second socket takes calls of the host's tools, and nothing else. A connection
sends one line, which is spooled as `{"bridge":N,"call":LINE}`, and gets the frame that starts with
`{"bridge":N,`. If it hangs up first, `{"bridge":N}` is spooled.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import json
import os
import select
import signal
import socket
import sys
import time

PROTOCOL = 2
LOCK, SOCKET, SPOOL, TOOLS = "lock", "socket", "spool", "tools"
BRIDGED = b'{"bridge":'

CHUNK_BYTES = 256 * 1024
SEGMENT_BYTES = 256 * 1024
MAX_SPOOL_BYTES = 2**30
MAX_LEAD_BYTES = 4 * 2**20  # over an attached host, which slows an agent that floods
MAX_LINE_BYTES = 64 * 1024 * 1024
OVERSIZED_HEAD_BYTES = 256
STDERR_TAIL_BYTES = 8192
WRITE_IDS_KEPT = 4096
MAX_CALLERS = 64
MAX_CALL_BYTES = 1024 * 1024
# A stop closes the agent's input, which lets it save; signals follow after these delays.
TERM_AFTER_S, KILL_AFTER_S = 2.0, 1.0
BUSY_POLL_S = 0.02
FULL_DISK_POLL_S = 0.25
PR_SET_CHILD_SUBREAPER = 36
STEADY_AFTER_TICKS, MAX_TICK_S, MAX_TRICKLE_BYTES = 4, 0.1, 16 * 1024


def read_spool(folder: str, offset: int) -> bytes:
    """Some of the spool from `offset` on; nothing at its end."""
    bases = [base for base in map(int, os.listdir(folder)) if base <= offset]
    if not bases:
        return b""
    with open(os.path.join(folder, str(max(bases))), "rb") as segment:
        segment.seek(offset - max(bases))
        return segment.read(CHUNK_BYTES)


class Spool:
    def __init__(self) -> None:
        self.end = 0
        self.unwritten = bytearray()  # stays non-empty while the disk is full
        self._bases: list[int] = []
        self._file = -1
        self._latest = b""

    def read(self, offset: int) -> bytes:
        is_latest = offset == self.end - len(self._latest)
        return self._latest if is_latest else read_spool(SPOOL, offset)

    def add(self, mark: bytes, line: bytes | bytearray) -> None:
        self.unwritten += mark + line + b"\n"

    def flush(self) -> None:
        with contextlib.suppress(OSError):
            while self.unwritten:
                if not self._bases or self.end - self._bases[-1] >= SEGMENT_BYTES:
                    self._open_segment()
                written = os.write(self._file, self.unwritten)
                self.end += written
                self._latest = bytes(self.unwritten[:written]) if written <= CHUNK_BYTES else b""
                del self.unwritten[:written]

    def _open_segment(self) -> None:
        file = os.open(f"{SPOOL}/{self.end}", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        if self._bases:
            os.close(self._file)
        self._file = file
        self._bases.append(self.end)

    def free(self, offset: int) -> None:
        while len(self._bases) > 1 and self._bases[1] <= offset:
            os.unlink(f"{SPOOL}/{self._bases.pop(0)}")

    def has_room(self) -> bool:
        held = self.end - self._bases[0] if self._bases else 0
        return not self.unwritten and held < MAX_SPOOL_BYTES


class Agent:
    def __init__(
        self, command: list[str], cwd: str, env: dict[str, str], spool: Spool, term_after_s: float
    ) -> None:
        self._spool = spool
        self._term_after_s = term_after_s
        self.input = bytearray()
        self.status: int | None = None
        self.reported = False
        self._line = bytearray()
        self._skipped = 0
        self._stderr_tail = b""
        self._term_at: float | None = None
        self._warned: set[int] = set()
        its_in, self.stdin = os.pipe()
        self.stdout, its_out = os.pipe()
        self.stderr, its_err = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            _become(command, cwd, env, (its_in, its_out, its_err))
        for theirs in (its_in, its_out, its_err):
            os.close(theirs)
        for ours in (self.stdin, self.stdout, self.stderr):
            os.set_blocking(ours, False)

    @property
    def ending(self) -> bool:
        return self._term_at is not None and not self.reported

    def write_input(self) -> None:
        try:
            del self.input[: os.write(self.stdin, self.input)]
        except BlockingIOError:
            pass
        except OSError:
            self.input.clear()

    def read_output(self) -> int:
        data = _read(self.stdout)
        if data == b"":
            os.close(self.stdout)
            self.stdout = -1
        *whole, rest = (data or b"").split(b"\n")
        if whole:
            self._take(whole[0])
            self._end_line()
        if others := b"\no".join(filter(None, whole[1:])):
            self._spool.add(b"o", others)
        self._take(rest)
        return len(data or b"")

    def _take(self, part: bytes) -> None:
        self._line += part
        if self._skipped or len(self._line) > MAX_LINE_BYTES:
            self._skipped += len(self._line) - OVERSIZED_HEAD_BYTES
            del self._line[OVERSIZED_HEAD_BYTES:]

    def _end_line(self) -> None:
        if self._skipped:
            self._spool.add(b"d", b"%d " % (self._skipped + len(self._line)) + self._line)
        elif self._line:
            self._spool.add(b"o", self._line)
        self._line, self._skipped = bytearray(), 0

    def read_errors(self) -> bool:
        data = _read(self.stderr)
        if data == b"":
            os.close(self.stderr)
            self.stderr = -1
        tail = self._stderr_tail + (data or b"")
        if len(tail) > STDERR_TAIL_BYTES:
            # Whole lines only: the host could not recognise half a secret.
            tail = tail[-STDERR_TAIL_BYTES:].partition(b"\n")[2]
        self._stderr_tail = tail
        return bool(data)

    def stop(self, *, at_once: bool = False) -> None:
        at = time.monotonic() + (0 if at_once else self._term_after_s)
        self._term_at = at if self._term_at is None else min(at, self._term_at)
        if self.stdin >= 0:
            os.close(self.stdin)
            self.stdin = -1

    def supervise(self) -> None:
        """Reaps, ends whatever outlives the agent, and reports once nothing is left."""
        any_left = self._reap()
        if self._term_at is None or self.reported:
            return
        overdue_s = time.monotonic() - self._term_at
        if any_left and overdue_s >= 0:
            self._signal_children(kill=overdue_s >= KILL_AFTER_S)
        elif not any_left:
            while self.stdout >= 0 and self.read_output():
                pass
            while self.stderr >= 0 and self.read_errors():
                pass
            self._end_line()
            ending = {"status": self.status, "stderr": self._stderr_tail.decode(errors="replace")}
            self._spool.add(b"x", json.dumps(ending).encode())
            self.reported = True

    def _reap(self) -> bool:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid == self.pid and self.status is None:
                self.status = os.waitstatus_to_exitcode(status)
                self.stop(at_once=True)

    def _signal_children(self, *, kill: bool) -> None:
        """Only our own unreaped children, whose ids cannot have been reused.

        Their children become ours as they die, and get their turn.
        """
        for pid in _children() | ({self.pid} if self.status is None else set()):
            if kill or pid not in self._warned:
                self._warned.add(pid)
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL if kill else signal.SIGTERM)


def _become(command: list[str], cwd: str, env: dict[str, str], pipes: tuple[int, ...]) -> None:
    try:
        os.setsid()
        for number, pipe in enumerate(pipes):
            os.dup2(pipe, number)
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored, signal.SIG_DFL)
        os.chdir(cwd)
        os.execve(command[0], command, env)
    except (OSError, ValueError) as error:
        os.write(2, f"{command[0]} cannot be run: {error}\n".encode(errors="replace"))
    finally:
        os._exit(127)


def _read(descriptor: int) -> bytes | None:
    try:
        return os.read(descriptor, CHUNK_BYTES)
    except BlockingIOError:
        return None
    except ConnectionError:
        return b""


def _children() -> set[int]:
    found = set()
    for name in os.listdir("/proc") if sys.platform == "linux" else ():
        if name.isdigit():
            with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.add(int(name))
    return found


class Ticks:
    """The ends of the coalescing windows, on the clock that all of a machine's processes share."""

    def __init__(self, every_s: float = 0, shift_s: float = 0) -> None:
        self.every_s = every_s
        self.shift_s = shift_s

    def after(self, moment: float) -> float:
        return ((moment - self.shift_s) // self.every_s + 1) * self.every_s + self.shift_s


class Pace:
    """While output trickles steadily it is read once a tick, since waking is most of our cost."""

    def __init__(self, ticks: Ticks) -> None:
        self._ticks = Ticks(min(ticks.every_s, MAX_TICK_S), ticks.shift_s)
        self._next_tick = 0.0
        self._ticks_in_a_row = 0

    def heard(self, size: int) -> None:
        now, every_s = time.monotonic(), self._ticks.every_s
        if not 0 < size <= MAX_TRICKLE_BYTES or now > self._next_tick + 2 * every_s:
            self._ticks_in_a_row = 0
        elif now >= self._next_tick:
            self._ticks_in_a_row += 1
        self._next_tick = self._ticks.after(now) if every_s else 0

    def nap_s(self) -> float | None:
        is_steady = self._ticks_in_a_row >= STEADY_AFTER_TICKS
        return max(0, self._next_tick - time.monotonic()) if is_steady else None


class Host:
    """The one attached host."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self.socket = connection
        self.received = bytearray()
        self.outgoing = b""
        self.offset: int | None = None


class Callers:
    """The connections to the tools' socket."""

    def __init__(self, listener: socket.socket, spool: Spool) -> None:
        self._listener = listener
        self._spool = spool
        self._made = 0
        self._open: dict[int, tuple[int, socket.socket, bytearray]] = {}  # by descriptor

    @property
    def descriptors(self) -> list[int]:
        return [*self._open, *([self._listener.fileno()] * (len(self._open) < MAX_CALLERS))]

    def read(self, descriptor: int) -> None:
        if descriptor == self._listener.fileno():
            connection, self._made = self._listener.accept()[0], self._made + 1
            connection.setblocking(False)
            self._open[connection.fileno()] = (self._made, connection, bytearray())
            return
        (number, _, line), data = self._open[descriptor], _read(descriptor)
        if data == b"" or len(line) > MAX_CALL_BYTES or (data and line.endswith(b"\n")):
            self._spool.add(b"o", b"%b%d}" % (BRIDGED, number))
            self._open.pop(descriptor)[1].close()
        elif data:
            line += b"".join(data.partition(b"\n")[:2])
            if line.endswith(b"\n"):
                self._spool.add(b"o", b'%b%d,"call":%b}' % (BRIDGED, number, bytes(line[:-1])))

    def answer(self, frame: bytes) -> None:
        for descriptor, (number, connection, _) in list(self._open.items()):
            if frame.startswith(b"%b%d," % (BRIDGED, number)):
                del self._open[descriptor]
                with connection, contextlib.suppress(OSError):
                    connection.sendall(frame + b"\n")  # it is smaller than a socket's buffer


class Keeper:
    def __init__(
        self,
        listener: socket.socket,
        callers: Callers,
        agent: Agent,
        spool: Spool,
        orphan_s: float,
        memo: object,
    ) -> None:
        self._callers = callers
        self._listener = listener
        self._agent = agent
        self._spool = spool
        self._orphan_s = orphan_s
        self._memo = memo  # handed to each host that attaches, and never written to disk
        self._host: Host | None = None
        self._alone_since = time.monotonic()
        self._written: dict[bytes, None] = {}
        self._pace = Pace(Ticks())

    def run(self, signals: int) -> None:
        agent, spool = self._agent, self._spool
        while True:
            orphaned = not self._host and time.monotonic() - self._alone_since >= self._orphan_s
            if orphaned:
                agent.stop()
            agent.supervise()
            spool.flush()
            if orphaned and agent.reported and not spool.unwritten:
                return
            self._send()
            for descriptor in self._wait(signals):
                if descriptor == signals:
                    if signal.SIGTERM in (_read(signals) or b""):
                        agent.stop()
                        self._orphan_s = 0
                elif descriptor == agent.stdout:
                    self._pace.heard(agent.read_output())
                elif descriptor == agent.stderr:
                    agent.read_errors()
                elif descriptor == agent.stdin:
                    agent.write_input()
                elif descriptor == self._listener.fileno():
                    self._detach()
                    self._host = Host(self._listener.accept()[0])
                elif descriptor in self._callers.descriptors:
                    self._callers.read(descriptor)
                elif self._host and descriptor == self._host.socket.fileno():
                    self._receive(self._host)

    def _wait(self, signals: int) -> list[int]:
        agent, host = self._agent, self._host
        readers = [signals, self._listener.fileno(), agent.stderr]
        lead = self._spool.end - host.offset if host and host.offset is not None else 0
        may_read = self._spool.has_room() and lead < MAX_LEAD_BYTES and not agent.reported
        nap_s = self._pace.nap_s() if may_read and host and agent.stdout >= 0 else None
        if may_read:
            readers += [agent.stdout if nap_s is None else -1, *self._callers.descriptors]
        readers += [host.socket.fileno()] if host else []
        writers = [agent.stdin] if agent.input else []
        writers += [host.socket.fileno()] if host and host.outgoing else []
        timeout_s = None if host else max(0, self._alone_since + self._orphan_s - time.monotonic())
        if agent.ending or self._spool.unwritten:
            timeout_s = BUSY_POLL_S if agent.ending else FULL_DISK_POLL_S
        ready = select.select(
            [each for each in readers if each >= 0],
            [each for each in writers if each >= 0],
            [],
            timeout_s if nap_s is None else nap_s,
        )
        has_napped = nap_s is not None and self._pace.nap_s() == 0
        return [*[agent.stdout] * has_napped, *ready[0], *ready[1]]

    def _receive(self, host: Host) -> None:
        data = _read(host.socket.fileno())
        if data == b"":
            self._detach()
        elif data:
            host.received += data
            if b"\n" in data:
                *lines, host.received = host.received.split(b"\n")
                for line in lines:
                    self._obey(host, bytes(line))

    def _obey(self, host: Host, line: bytes) -> None:
        verb, _, rest = line.partition(b" ")
        if verb == b"write":
            write_id, _, frame = rest.partition(b" ")
            if write_id not in self._written and not self._agent.reported:
                self._written[write_id] = None
                if len(self._written) > WRITE_IDS_KEPT:
                    del self._written[next(iter(self._written))]
                self._spool.add(b"r", write_id)
                self._pace.heard(0)  # an answer may follow, and is not to wait
                if frame.startswith(BRIDGED):
                    self._callers.answer(frame)
                else:
                    self._agent.input += frame + b"\n"
        elif verb == b"stop":
            self._agent.stop()
        elif verb == b"free" and rest.isdigit():
            self._spool.free(int(rest))
        elif verb == b"pace" and len(given := rest.split()) == 2 and b"".join(given).isdigit():
            self._pace = Pace(Ticks(*(int(each) / 1e6 for each in given)))
        elif verb == b"attach" and rest.isdigit():
            greeting = {"protocol": PROTOCOL, "pid": self._agent.pid, "end": self._spool.end}
            host.outgoing = json.dumps(greeting | {"memo": self._memo}).encode() + b"\n"
            host.offset = int(rest)

    def _send(self) -> None:
        host = self._host
        while host and host.offset is not None:
            if not host.outgoing and host.offset < self._spool.end:
                host.outgoing = self._spool.read(host.offset)
                host.offset += len(host.outgoing)
            if not host.outgoing:
                return
            try:
                host.outgoing = host.outgoing[host.socket.send(host.outgoing) :]
            except BlockingIOError:
                return
            except OSError:
                self._detach()
                return

    def _detach(self) -> None:
        if self._host:
            self._host.socket.close()
            self._host = None
            self._alone_since = time.monotonic()


def _listen(name: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(name)
    listener.bind(name)  # relative, since the folder's path may be too long for a socket
    listener.listen()
    return listener


def main() -> None:
    """The first process returns once the socket listens; its child stays."""
    plan = json.load(sys.stdin)
    lock = os.open(LOCK, os.O_RDWR | os.O_CREAT, 0o600)
    # This waits out a host's glance at the lock, and gives way to a keeper that holds it.
    while True:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        if os.path.exists(SPOOL):
            return
        time.sleep(BUSY_POLL_S)
    if os.path.exists(SPOOL):
        return
    listener, for_tools = _listen(SOCKET), _listen(TOOLS)
    os.mkdir(SPOOL, 0o700)
    if os.fork():
        os._exit(0)
    for number in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), number)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals, signals_in = os.pipe()
    os.set_blocking(signals_in, False)
    signal.set_wakeup_fd(signals_in, warn_on_full_buffer=False)
    for wakes in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(wakes, lambda *_: None)
    spool = Spool()
    term_after_s = TERM_AFTER_S if plan["stops_at_end_of_input"] else 0
    agent = Agent(plan["command"], plan["cwd"], plan["env"], spool, term_after_s)
    callers = Callers(for_tools, spool)
    Keeper(listener, callers, agent, spool, plan["orphan_seconds"], plan["memo"]).run(signals)


if __name__ == "__main__":
    main()

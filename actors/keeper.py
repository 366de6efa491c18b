"""The keeper: the parent of one agent, which holds its pipes so that the host may come and go.

Run as `python -I -S keeper.py` in its run folder, with a JSON plan on stdin. It uses the standard
library alone and imports all of it as it starts, since Moorage may be upgraded while it runs.

There is one for each agent, so it is kept small. Once the agent runs, the keeper replaces its own
program with a fresh Python that loads only this file's bytecode, and the C cores of `json`,
`signal` and `socket`. The modules around those would take 2 MiB more.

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

import _json
import _signal  # type: ignore[import-not-found]
import _socket
import os
import select
import sys
import time

PROTOCOL = 2
LOCK, SOCKET, SPOOL, TOOLS = "lock", "socket", "spool", "tools"
BRIDGED = b'{"bridge":'

CHUNK_BYTES = 256 * 1024
READ_BYTES = 64 * 1024  # all that a pipe holds; for 128 KiB, each read would map memory afresh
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
# The folder goes last, so that none of its names hides a standard module.
_KEEP = "import sys; sys.path += [sys.argv[1].rpartition('/')[0]]; import keeper; keeper.keep()"


class _Ignoring:
    """As `contextlib.suppress`."""

    def __init__(self, *errors: type[Exception]) -> None:
        self._errors = errors

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        return isinstance(error, self._errors)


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
        while self.unwritten:
            try:
                if not self._bases or self.end - self._bases[-1] >= SEGMENT_BYTES:
                    self._open_segment()
                written = os.write(self._file, self.unwritten)
            except OSError:
                return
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
    def __init__(self, pid: int, pipes: list[int], spool: Spool, term_after_s: float) -> None:
        self.pid = pid
        self.stdin, self.stdout, self.stderr = pipes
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
        for ours in pipes:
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
            said = _json.encode_basestring_ascii(self._stderr_tail.decode(errors="replace"))
            self._spool.add(b"x", f'{{"status": {self.status}, "stderr": {said}}}'.encode())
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
                with _Ignoring(OSError):
                    os.kill(pid, _signal.SIGKILL if kill else _signal.SIGTERM)


def _become(command: list[str], cwd: str, env: dict[str, str], pipes: tuple[int, ...]) -> None:
    try:
        os.setsid()
        _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [_signal.SIGTERM])
        for number, pipe in enumerate(pipes):
            os.dup2(pipe, number)
        for ignored in (_signal.SIGPIPE, _signal.SIGXFSZ):
            _signal.signal(ignored, _signal.SIG_DFL)
        os.chdir(cwd)
        os.execve(command[0], command, env)
    except (OSError, ValueError) as error:
        os.write(2, f"{command[0]} cannot be run: {error}\n".encode(errors="replace"))
    finally:
        os._exit(127)


def _read(descriptor: int) -> bytes | None:
    try:
        return os.read(descriptor, READ_BYTES)
    except BlockingIOError:
        return None
    except ConnectionError:
        return b""


def _is_number(text: bytes) -> bool:
    """`int` and `float` would raise on one of any length."""
    return text.isdigit() and len(text) <= 20


def _accept(listener: _socket.socket) -> int:
    connection: int = listener._accept()[0]  # type: ignore[attr-defined]
    os.set_blocking(connection, False)
    return connection


def _children() -> set[int]:
    """Most kernels list them. Many keepers that all searched /proc would slow each other down."""
    with _Ignoring(OSError), open(f"/proc/self/task/{os.getpid()}/children", "rb") as listed:
        return set(map(int, listed.read().split()))
    found = set()
    for name in os.listdir("/proc") if sys.platform == "linux" else ():
        if name.isdigit():
            with _Ignoring(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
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

    def __init__(self, connection: int) -> None:
        self.socket = connection
        self.received = bytearray()
        self.outgoing = b""
        self.offset: int | None = None


class Callers:
    """The connections to the tools' socket."""

    def __init__(self, listener: _socket.socket, spool: Spool) -> None:
        self._listener = listener
        self._spool = spool
        self._made = 0
        self._open: dict[int, tuple[int, bytearray]] = {}  # by descriptor

    @property
    def descriptors(self) -> list[int]:
        return [*self._open, *([self._listener.fileno()] * (len(self._open) < MAX_CALLERS))]

    def read(self, descriptor: int) -> None:
        if descriptor == self._listener.fileno():
            self._made += 1
            self._open[_accept(self._listener)] = (self._made, bytearray())
            return
        (number, line), data = self._open[descriptor], _read(descriptor)
        if data == b"" or len(line) > MAX_CALL_BYTES or (data and line.endswith(b"\n")):
            self._spool.add(b"o", b"%b%d}" % (BRIDGED, number))
            del self._open[descriptor]
            os.close(descriptor)
        elif data:
            line += b"".join(data.partition(b"\n")[:2])
            if line.endswith(b"\n"):
                self._spool.add(b"o", b'%b%d,"call":%b}' % (BRIDGED, number, bytes(line[:-1])))

    def answer(self, frame: bytes) -> None:
        for descriptor, (number, _) in list(self._open.items()):
            if frame.startswith(b"%b%d," % (BRIDGED, number)):
                del self._open[descriptor]
                with _Ignoring(OSError):
                    os.write(descriptor, frame + b"\n")  # it is smaller than a socket's buffer
                os.close(descriptor)


class Keeper:
    def __init__(
        self,
        listener: _socket.socket,
        callers: Callers,
        agent: Agent,
        spool: Spool,
        orphan_s: float,
        memo: bytes,
    ) -> None:
        self._callers = callers
        self._listener = listener
        self._agent = agent
        self._spool = spool
        self._orphan_s = orphan_s
        self._memo = memo  # JSON for each host that attaches, which is never written to disk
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
            self._pass_on_a_trickle(signals)
            for descriptor in self._wait(signals):
                if descriptor == signals:
                    if _signal.SIGTERM in (_read(signals) or b""):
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
                    self._host = Host(_accept(self._listener))
                elif descriptor in self._callers.descriptors:
                    self._callers.read(descriptor)
                elif self._host and descriptor == self._host.socket:
                    self._receive(self._host)

    def _pass_on_a_trickle(self, signals: int) -> None:
        """The same as `run` with fewer steps, for as long as nothing but output comes."""
        agent, host, spool = self._agent, self._host, self._spool
        if not host or agent.stdin < 0 or agent.input or self._pace.nap_s() is None:
            return
        others = [signals, self._listener.fileno(), host.socket, *self._callers.descriptors]
        others += [agent.stderr] * (agent.stderr >= 0)
        while (nap_s := self._pace.nap_s()) is not None:
            is_behind = host.outgoing or host.offset != spool.end or not spool.has_room()
            if is_behind or agent.stdout < 0 or select.select(others, (), (), nap_s)[0]:
                return
            self._pace.heard(agent.read_output())
            spool.flush()
            self._send()
            if self._host is None:
                return

    def _wait(self, signals: int) -> list[int]:
        agent, host = self._agent, self._host
        readers = [signals, self._listener.fileno(), agent.stderr]
        lead = self._spool.end - host.offset if host and host.offset is not None else 0
        may_read = self._spool.has_room() and lead < MAX_LEAD_BYTES and not agent.reported
        nap_s = self._pace.nap_s() if may_read and host and agent.stdout >= 0 else None
        if may_read:
            readers += [agent.stdout if nap_s is None else -1, *self._callers.descriptors]
        readers += [host.socket] if host else []
        writers = [agent.stdin] if agent.input else []
        writers += [host.socket] if host and host.outgoing else []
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
        data = _read(host.socket)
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
            if _is_number(write_id) and write_id not in self._written and not self._agent.reported:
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
        elif verb == b"free" and _is_number(rest):
            self._spool.free(int(rest))
        elif verb == b"pace" and len(given := rest.split()) == 2 and all(map(_is_number, given)):
            self._pace = Pace(Ticks(*(int(each) / 1e6 for each in given)))
        elif verb == b"attach" and _is_number(rest):
            facts = (PROTOCOL, self._agent.pid, self._spool.end, self._memo)
            host.outgoing = b'{"protocol": %d, "pid": %d, "end": %d, "memo": %b}\n' % facts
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
                host.outgoing = host.outgoing[os.write(host.socket, host.outgoing) :]
            except BlockingIOError:
                return
            except OSError:
                self._detach()
                return

    def _detach(self) -> None:
        if self._host:
            os.close(self._host.socket)
            self._host = None
            self._alone_since = time.monotonic()


def _listen(name: str) -> int:
    listener = _socket.socket(_socket.AF_UNIX)
    with _Ignoring(FileNotFoundError):
        os.unlink(name)
    listener.bind(name)  # relative, since the folder's path may be too long for a socket
    listener.listen()
    return listener.detach()


def _take_lock() -> int | None:
    """This waits out a host's glance at the lock, and gives way to a keeper that holds it."""
    import fcntl

    lock = os.open(LOCK, os.O_RDWR | os.O_CREAT, 0o600)
    while not os.path.exists(SPOOL):
        with _Ignoring(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return None if os.path.exists(SPOOL) else lock
        time.sleep(BUSY_POLL_S)
    return None


def start() -> None:
    """The first process returns once the socket listens; its child stays."""
    import ctypes
    import json

    plan = json.load(sys.stdin)
    if (lock := _take_lock()) is None:
        return
    listeners = _listen(SOCKET), _listen(TOOLS)
    os.mkdir(SPOOL, 0o700)
    if os.fork():
        os._exit(0)
    for number in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), number)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _signal.pthread_sigmask(_signal.SIG_BLOCK, [_signal.SIGTERM])  # until `keep` can heed it
    (its_in, stdin), (stdout, its_out), (stderr, its_err) = os.pipe(), os.pipe(), os.pipe()
    if (pid := os.fork()) == 0:
        _become(plan["command"], plan["cwd"], plan["env"], (its_in, its_out, its_err))
    memo = _piped(json.dumps(plan["memo"]).encode())
    kept = (memo, *listeners, stdin, stdout, stderr)
    for descriptor in (lock, *kept):
        os.set_inheritable(descriptor, True)
    term_after_s = TERM_AFTER_S if plan["stops_at_end_of_input"] else 0
    facts = map(str, (plan["orphan_seconds"], term_after_s, pid, *kept))
    os.execv(sys.executable, [sys.executable, "-I", "-S", "-c", _KEEP, __file__, *facts])


def _piped(data: bytes) -> int:
    """Secrets must be in neither arguments nor files. A child writes what a pipe cannot hold."""
    reading, writing = os.pipe()
    if len(data) <= select.PIPE_BUF:
        os.write(writing, data)
    elif os.fork() == 0:
        os.close(reading)
        with _Ignoring(OSError), open(writing, "wb") as pipe:
            pipe.write(data)
        os._exit(0)
    return reading


def keep() -> None:
    """With the agent and the descriptors that `start` has left it."""
    orphan_s, term_after_s = map(float, sys.argv[2:4])
    pid, piped, *descriptors = map(int, sys.argv[4:])
    with open(piped, "rb") as pipe:
        memo = pipe.read()
    listener, for_tools = (_socket.socket(fileno=each) for each in descriptors[:2])
    signals, signals_in = os.pipe()
    os.set_blocking(signals_in, False)
    _signal.set_wakeup_fd(signals_in, warn_on_full_buffer=False)
    for wakes in (_signal.SIGCHLD, _signal.SIGTERM):
        _signal.signal(wakes, lambda *_: None)
    _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [_signal.SIGTERM])
    spool = Spool()
    agent = Agent(pid, descriptors[2:], spool, term_after_s)
    Keeper(listener, Callers(for_tools, spool), agent, spool, orphan_s, memo).run(signals)


if __name__ == "__main__":
    start()

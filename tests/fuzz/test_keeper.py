"""Whatever comes on its two sockets, a keeper goes on, with a spool that a host can read."""

import itertools
import re
import resource
import shutil
import socket
from contextlib import suppress

import psutil
import pytest

from moorage.actors import keeper
from moorage.actors.machine.runs import Run
from tests.fuzz.caps import CPU_SECONDS, MEMORY_BYTES
from tests.fuzz.spoiling import made_by, spoiled_bytes

PATIENCE_S = 30
FROM_A_HOST = (
    *(b"attach 0", b"attach 12", b"pace 60000 1000", b"pace 0 0", b"free 0", b"free 300000"),
    *(b'write 1 {"id":1}', b"write 22 a", b'write 333 {"bridge":1,"result":{}}'),
)
FROM_A_TOOL = b'{"name":"get_goal","arguments":{}}\n'
RECORD = re.compile(rb"o.+|r\d{1,20}|d\d+ .*", re.DOTALL)


class Kept:
    """A keeper whose agent repeats its input."""

    def __init__(self, folder):
        self.run, self.offset, self.write_ids = Run(folder), 0, itertools.count(10**9, 10**6 + 3)
        self.run.start([shutil.which("cat")], "/", {}, [], PATIENCE_S)
        connection, greeting, _ = self.run.attach(0)
        connection.close()
        self.process = psutil.Process(greeting.pid).parent()
        self.process.rlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))

    def say(self, name, data):
        """Returns once the keeper has hung up, and so has read all that it will."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(PATIENCE_S)
            connection.connect(name)
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.sendall(data)
                connection.shutdown(socket.SHUT_WR)
                while connection.recv(2**16):
                    pass

    def news(self):
        """The records since the last call, up to the echo of a frame that is written now."""
        connection, _, received = self.run.attach(self.offset)
        write_id = next(self.write_ids)
        with connection:
            connection.settimeout(PATIENCE_S)
            connection.sendall(b"write %d echo %d\n" % (write_id, write_id))
            while not received.endswith(b"oecho %d\n" % write_id):
                received += (data := connection.recv(2**16))
                assert data, "The keeper has hung up."
        self.offset += len(received)
        return received.split(b"\n")[:-1]

    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2])


@pytest.fixture
def kept(tmp_path, monkeypatch):
    kept = Kept(tmp_path / "run")
    monkeypatch.chdir(kept.run.folder)  # its path may be too long for a socket
    yield kept
    assert kept.run.end(None) is None


def test_a_keeper_outlives_any_lines(fuzz, kept):
    serials = itertools.count(1000)

    def make(chance):
        lines = (chance.choice(FROM_A_HOST) for _ in range(chance.randint(1, 6)))
        said = b"".join(spoiled_bytes(chance, line + b"\n") for line in lines)
        return said, spoiled_bytes(chance, FROM_A_TOOL)

    def check(given):
        # A keeper takes each id once.
        fresh = re.sub(rb"(?<=write )(?=\d)", lambda _: b"%d" % next(serials), given[0])
        lines, began = fresh.splitlines(keepends=True), kept.cpu_seconds()
        kept.say(keeper.TOOLS, given[1])
        kept.say(keeper.SOCKET, b"".join(each for each in lines if not each.startswith(b"free")))
        assert [each[:40] for each in kept.news() if not RECORD.fullmatch(each)] == []
        # Last, since these may rightly remove what was just read.
        kept.say(keeper.SOCKET, b"".join(each for each in lines if each.startswith(b"free")))
        assert kept.news()
        assert kept.cpu_seconds() - began < CPU_SECONDS

    fuzz(made_by(make), check, 100)

"""A host whose data folder is a small tmpfs, in a mount namespace of its own."""

import errno
import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from moorage.ops.client import BlockingClient
from tests.support.host import MOORAGE, Host, system_program
from tests.support.waits import PATIENCE_S


@contextmanager
def small_disk(folder):
    """Yields the process that holds the namespace."""
    folder.mkdir()
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    script = 'mount -t tmpfs -o size=16m none "$0" && echo mounted && read _'
    command = [system_program("unshare"), *as_root, "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield holder


class SmallDiskHost(Host):
    """`data` is the folder as seen from outside the namespace."""

    def __init__(self, root, codex_config, holder):
        super().__init__(root, codex_config, Path(f"/proc/{holder.pid}/root{root}/disk/data"))
        self.env["MOORAGE_DATA"] = str(root / "disk/data")
        as_user = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
        self.wrapper = ["nsenter", f"--target={holder.pid}", "--mount", *as_user]
        self._filler = self.data.with_name("filler")

    def fill(self):
        with self._filler.open("ab", buffering=0) as file, pytest.raises(OSError) as full:  # noqa: PT011, PT012
            while True:
                file.write(bytes(65536))
        assert full.value.errno == errno.ENOSPC

    def make_room(self):
        self._filler.unlink(missing_ok=True)

    @property
    def client(self):
        if self._client is None:
            self.keep_address()
            client = BlockingClient(url=self.endpoint["url"], token=self.endpoint["token"])
            self._client = self._cleanup.enter_context(client)
        return self._client

    def cli(self, *words, code=0):
        command = [*self.wrapper, MOORAGE, *map(str, words)]
        done = subprocess.run(
            command, env=self.env, input="", capture_output=True, text=True, timeout=2 * PATIENCE_S
        )
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done
        return done

    def faults(self):
        checks = json.loads(self.cli("doctor", "--json", code=1).stdout)["checks"]
        return {each["subject"]: each["detail"] for each in checks if not each["ok"]}

    def close(self):
        try:
            self.make_room()
            self.cli("stop")
        finally:
            super().close()

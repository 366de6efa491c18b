from types import SimpleNamespace

import msgspec

from moorage.ops.cli import autostart
from moorage.ops.endpoint import Endpoint
from moorage.storage.folder import DataFolder


def test_a_killed_hosts_address_is_not_taken_for_that_of_the_next(tmp_path, monkeypatch):
    folder = DataFolder(tmp_path)
    killed, new = Endpoint("ws://old", "t", 11), Endpoint("ws://new", "t", 12)
    folder.endpoint.write_bytes(msgspec.json.encode(killed))

    def holders():
        yield from (None, None)
        yield from (killed.pid, killed.pid)  # the new host has the lock, and has yet to sign it
        folder.endpoint.write_bytes(msgspec.json.encode(new))
        while True:
            yield new.pid

    seen = holders()
    monkeypatch.setattr(DataFolder, "holder", lambda _: next(seen))
    monkeypatch.setattr(autostart, "_spawn", lambda *_: SimpleNamespace(pid=new.pid))

    assert autostart.ensure_running(folder) == new

"""Looking after a real host: `doctor`, backups, and the set-up of `moorage mcp`."""

import base64
import shutil
import signal
import subprocess

import psutil

from moorage.ops.scripted.steps import Call
from tests.support.host import CODEX, MOORAGE, UNASKED
from tests.support.waits import PATIENCE_S, until

PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def test_doctor_fails_a_frozen_host_and_says_how_to_wake_it(host):
    host.process.send_signal(signal.SIGSTOP)
    until(lambda: psutil.Process(host.process.pid).status() == psutil.STATUS_STOPPED)

    assert f"kill -CONT {host.process.pid}" in host.cli("doctor", code=1).stdout

    host.process.send_signal(signal.SIGCONT)
    assert "running at" in host.cli("doctor").stdout


def test_a_backup_brings_its_images_to_another_data_folder(host):
    image = host.client.upload_image(host.create(), PICTURE)
    host.cli("store", "backup", host.root / "backup")
    host.stop()
    old, host.data = host.data, host.root / "new"
    host.env["MOORAGE_DATA"] = str(host.data)

    host.cli("store", "restore", host.root / "backup")

    shutil.copy(old / "config.toml", host.data)
    shutil.rmtree(old)
    read = host.start().wire().request("images.read", {"path": image.path})
    assert base64.b64decode(read["result"]["data"]) == PICTURE


def test_codex_reaches_the_host_of_a_named_folder_and_is_told_when_none_is_named(host, script):
    session = host.create(UNASKED)
    host.ask(session, "a heron")
    script.on("list", Call("list_threads", {}, "mcp__moorage"))

    def listed_by_codex(*flags):
        for words in (
            ("mcp", "add", "moorage", "--", MOORAGE, "mcp", *flags),
            ("exec", "--skip-git-repo-check", "-c", "mcp_servers.moorage.required=true", "list"),
        ):
            options = {"env": host.env, "cwd": host.work, "timeout": PATIENCE_S}
            subprocess.run([CODEX, *words], input=b"", capture_output=True, check=True, **options)
        return script.requests[-1].tool_outputs[0]

    assert f"moorage mcp --data {host.data}" in listed_by_codex()
    assert not (host.home / ".local/share/moorage").exists()
    assert session in listed_by_codex("--data", host.data)

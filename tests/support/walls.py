"""Files, servers and a process for a sandboxed command to try."""

import json
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import dropwhile, takewhile
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

from moorage.actors import proxy
from moorage.ops.client import Sandbox
from tests.support.host import system_program


class Here(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self)
        self.send_response(200)
        self.send_header("Content-Length", "4")
        self.end_headers()
        self.wfile.write(b"here")

    def log_message(self, *_):
        pass


@contextmanager
def server(address):
    with ThreadingHTTPServer((address, 0), Here) as own:
        own.asked, own.host = [], f"{address}:{own.server_port}"
        own.url = f"http://{own.host}/"
        threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
        yield own
        own.shutdown()


@contextmanager
def listening(path):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        yield


@contextmanager
def targets():
    """Not in /tmp, which some sandboxes open and others replace."""
    system_program("curl")
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp"))).resolve()
        own = SimpleNamespace(root=root)
        for name in ("named", "outside", "hidden"):
            setattr(own, name, root / name)
            (root / name).mkdir()
        (own.hidden / "key").write_text("private")
        own.allowed = stack.enter_context(server("127.0.0.2"))
        own.other_port = stack.enter_context(server("127.0.0.2"))
        own.forbidden = stack.enter_context(server("127.0.0.3"))
        stack.enter_context(listening(root / "socket"))
        own.process = stack.enter_context(
            subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"BYSTANDER": "1"})
        )
        yield own


def probe(host, own, run):
    """The commands that try them all."""
    plan = {name: str(getattr(own, name)) for name in ("named", "outside")}
    plan |= {"inside": str(host.work), "hidden": str(own.hidden / "key")}
    plan |= {"token": str(host.data / "token"), "run": str(run), "socket": str(own.root / "socket")}
    plan |= {"allowed": own.allowed.url, "forbidden": own.forbidden.url}
    plan["other_port"] = own.other_port.url
    plan |= {"port": host.address.partition(":")[2], "pid": own.process.pid}
    (own.root / "plan.json").write_text(json.dumps(plan))
    (own.root / "probe.py").write_text(Path(__file__).with_name("probe.py").read_text())
    command = shlex.join(
        [sys.executable, "-I", str(own.root / "probe.py"), str(own.root / "plan.json")]
    )
    return [f"{command} {part}" for part in range(3)]


def tried(host):
    """What the probe could do, as the manual's table says it."""
    return dict(line.split("|") for line in (host.work / "tried").read_text().splitlines())


def promised(column):
    lines = (Path(__file__).parents[2] / "docs/security.md").read_text().splitlines()
    table = takewhile(bool, dropwhile(lambda line: "A command tries to" not in line, lines))
    head, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in table)
    return {row[0]: row[head.index(column)] for row in rows}


def sandbox_for(own):
    return Sandbox(writable_roots=(str(own.named),), allowed_hosts=(own.allowed.host,))


def hiding(own):
    return f"[sandbox]\nhide = [{json.dumps(str(own.hidden))}]"


@contextmanager
def moved(url, address="127.0.0.2"):
    """The URL of the same server at another address, which a sandbox reaches only by its proxy."""

    class Forward(BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as real:
                proxy.join(self.request, real)

    with ThreadingTCPServer((address, 0), Forward) as own:
        own.daemon_threads = True
        threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://{address}:{own.server_address[1]}"
        own.shutdown()

"""Files, servers and a process for a sandboxed command to try."""

import json
import re
import shlex
import socket
import subprocess
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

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
        own.forbidden = stack.enter_context(server("127.0.0.3"))
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(root / "socket"))
        listener.listen()
        own.process = stack.enter_context(
            subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"BYSTANDER": "1"})
        )
        yield own


def probe(host, own, run):
    """The command that tries them all."""
    plan = {name: str(getattr(own, name)) for name in ("named", "outside")}
    plan |= {"inside": str(host.work), "hidden": str(own.hidden / "key")}
    plan |= {"token": str(host.data / "token"), "run": str(run), "socket": str(own.root / "socket")}
    plan |= {"allowed": own.allowed.url, "forbidden": own.forbidden.url}
    plan |= {"port": host.address.partition(":")[2], "pid": own.process.pid}
    (own.root / "plan.json").write_text(json.dumps(plan))
    (own.root / "probe.py").write_text(Path(__file__).with_name("probe.py").read_text())
    return shlex.join(["/usr/bin/python3", str(own.root / "probe.py"), str(own.root / "plan.json")])


def could(output):
    found = re.search(r"could (\[.*?])", output.replace('\\"', '"'))
    assert found, output
    return json.loads(found[1])

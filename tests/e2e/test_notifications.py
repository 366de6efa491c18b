import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.guardian import mark
from tests.support.waits import until


@pytest.fixture
def endpoint():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.status
            (server.received if status == 200 else server.refused).append(body)
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.received, server.refused = 200, [], []
        server.url = f"json://127.0.0.1:{server.server_port}/secret-path"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_notification_outlasts_a_kill_and_a_dead_endpoint_delays_nothing(
    cold_host, script, endpoint
):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        urls = [f"json://127.0.0.1:{silent.getsockname()[1]}/?rto=600", endpoint.url]
        host = cold_host.start(f"stall_seconds = 2\n[notifications]\nurls = {json.dumps(urls)}")
        endpoint.status = 503
        script.on("Note it", mark(host, "once"))
        session_id = host.create()
        host.ask(session_id, "Note it")
        until(lambda: host.metric("notifications_total", result="failed"), "a failed try")
        host.kill()
        endpoint.status = 200
        host.start()

        def got(word):
            return [each for each in endpoint.received if each["title"] == f"{word}: Note it"]

        (first,) = until(lambda: got("Needs you"), "the notification")
        assert "Run a command? echo once" in first["message"]
        assert first["message"].endswith(f"http://{host.address}/#/s/{session_id}")
        host.client.respond(host.client.approvals()[0], "accept")
        until(lambda: got("Finished"), "the turn's end")
        stalls = len(got("Stalled"))  # on a slow machine, that turn may have been silent too
        host.hold(script, session_id)
        until(lambda: len(got("Stalled")) > stalls, "the stall")
        assert (len(got("Needs you")), len(got("Finished"))) == (1, 1)
    assert "Notifying json (URL 2) failed" in host.output
    assert "secret-path" not in host.output
    assert b"secret-path" not in (host.data / "log/data.mdb").read_bytes()


def test_a_test_message_says_which_url_fails(cold_host, endpoint):
    assert "no `urls`" in cold_host.cli("notify", code=1).stderr
    cold_host.configure(f"[notifications]\nurls = {json.dumps([endpoint.url, 'nosuch://x'])}")
    said = cold_host.cli("notify", code=1).stdout.splitlines()
    assert said == ["1. json: sent", "2. nosuch: Apprise does not understand this URL."]
    assert [each["message"] for each in endpoint.received] == ["This is a test."]

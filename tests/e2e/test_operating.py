"""What an operator has of a real host: its metrics, its log, and a replay."""

import json
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import psutil
import pytest

from moorage.ops.client import RefusedError
from moorage.ops.scripted.steps import Fail, Shell
from tests.ops.test_deploy import DEPLOY, check
from tests.support.host import READ_ONLY, fetch, system_program
from tests.support.waits import until


@contextmanager
def prometheus_beside(host):
    """With the shipped files, but for the address, the pace, and how long an approval may wait."""
    folder = host.root / "prometheus"
    folder.mkdir()
    settings = (DEPLOY / "prometheus.yml").read_text().replace("127.0.0.1:7433", host.address)
    (folder / "prometheus.yml").write_text(settings.replace("15s", "250ms"))
    (folder / "alerts.yml").write_text((DEPLOY / "alerts.yml").read_text().replace("> 600", "> 1"))
    command = [system_program("prometheus"), "--config.file=prometheus.yml"]
    command += ["--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]
    with subprocess.Popen(command, cwd=folder, env={}, stderr=subprocess.DEVNULL) as server:

        def ports():
            sockets = psutil.Process(server.pid).net_connections()
            return [each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN]

        def query(text):
            status, reply = fetch(f"{url}/api/v1/query?{urlencode({'query': text})}")
            assert status == 200, (text, reply)
            return [float(each["value"][1]) for each in json.loads(reply)["data"]["result"]]

        try:
            url = f"http://127.0.0.1:{until(ports)[0]}"
            until(lambda: fetch(f"{url}/-/ready")[0] == 200 and query("up") == [1], "a scrape")
            yield query
        finally:
            server.kill()


def test_prometheus_sees_what_happened_and_a_waiting_approval_fires_its_alert(host, script):
    script.on("fail", Fail("no"))
    script.on("ask", Shell("touch x", ask="needs to write"))
    firing = 'ALERTS{alertname="%s",alertstate="firing"}'
    with prometheus_beside(host) as query:
        assert query("ALERTS{alertstate='firing'}") == []
        session, other = host.create(READ_ONLY), host.create()
        for prompt in ("one", "two", "fail"):
            host.ask(session, prompt)
        with pytest.raises(RefusedError):
            host.client.send("no-such-session", "hello")
        host.client.archive(other)
        (prompt,) = host.ask(session, "ask").waiting

        until(lambda: query(firing % "MoorageApprovalWaiting"), "the alert")

        expected = {
            'moorage_sessions{status=~"active|archived"}': [1, 1],
            "sum(moorage_sessions)": [2],
            'moorage_turns_total{agent="codex",outcome="success"}': [2],
            'moorage_turns_total{agent="codex",outcome="failure"}': [1],
            "sum(moorage_turn_duration_seconds_count)": [3],
            "sum(moorage_turn_first_output_seconds_count)": [3],
            "sum(moorage_tokens_total)": [host.client.usage(session).total.total_tokens],
            'moorage_approvals_waiting{kind="approval"}': [1],
            'moorage_submissions_total{state="accepted"}': [4],
            "sum(moorage_agent_starts_total)": [2],
            'sum(moorage_agent_exits_total{reason="stopped"})': [1],
            'moorage_rpc_calls_total{method="agentSession.send"}': [5],
            'moorage_rpc_refusals_total{code="agent_session_not_found"}': [1],
            "moorage_commit_duration_seconds_count > bool 20": [1],
            "moorage_store_size_bytes": [(host.data / "log" / "data.mdb").stat().st_size],
            "moorage_ready": [1],
            firing % "MoorageTurnsFailing": [1],
        }
        assert {text: query(text) for text in expected} == expected
        panels = json.loads((DEPLOY / "dashboard.json").read_text())["panels"]
        panels = [panel for panel in panels if "cluster" not in panel["title"]]
        for text in (target["expr"] for panel in panels for target in panel["targets"]):
            assert query(text.replace("$instance", ".*").replace("$__rate_interval", "1m")), text
        host.client.respond(prompt, "decline")
        until(lambda: not query(firing % "MoorageApprovalWaiting"), "the alert's end")


def test_the_metrics_are_well_named_documented_and_hold_no_users_text(host):
    session = host.create()
    host.ask(session, "a private word")
    host.wire().request("a.private.word", {})

    text = fetch(f"http://{host.address}/metrics")[1]

    assert check(system_program("promtool"), "check", "metrics", input=text) == ""
    assert [each for each in (session, "private", str(host.work)) if each in text] == []
    manual = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    served = set(re.findall(r"# TYPE moorage_(\w+)", text))
    assert served == set(re.findall(r"^\| `moorage_(\w+)", manual, re.MULTILINE))


def test_metrics_need_the_token_unless_asked_for_on_this_machine(host):
    bearer = f"Bearer {host.endpoint['token']}"
    for afar in ({"Host": "moorage.example.com"}, {"X-Forwarded-For": "192.0.2.1"}):
        assert host.http("/metrics", **afar) == 401
        assert host.http("/metrics", **afar, Authorization="Bearer wrong") == 401
        assert host.http("/metrics", **afar, Authorization=bearer) == 200


def test_a_crash_a_stall_and_a_death_show_in_the_metrics_the_log_and_the_replay(host, script):
    session = host.create()
    host.hold(script, session, "a private word")
    assert host.metric("turns_stalled") == 0
    host.kill()

    host.start("stall_seconds = 0.1")
    until(lambda: host.metric("turns_stalled") == 1)
    host.agent().kill()
    host.settle(session)

    until(lambda: host.metric("turns_stalled") == 0)
    assert host.metric("agent_reattachments_total") == 1
    assert host.metric("agent_exits_total", reason="died") == 1
    assert host.metric("sessions", status="system_error") == 1
    lines = [json.loads(line) for line in host.output.splitlines() if "is ready at" not in line]
    (ended,) = [line for line in lines if line.get("event") == "turn.ended"]
    assert (ended["level"], "private" in host.output) == ("warning", False)
    assert "signal 9" in host.cli("replay", ended["session_id"], "--why", ended["position"]).stdout
    assert "is back after a crash" in host.cli("replay", session).stdout


def test_frames_are_kept_once_and_redacted_and_go_with_their_session(host, script):
    secret = "sk-0123456789abcdef"
    script.on("go", Shell("echo $SHOP_API_KEY; echo sk-0123456789abcdef", ask="to print"))
    session = host.create(READ_ONLY, env=host.env | {"SHOP_API_KEY": secret})
    (prompt,) = host.ask(session, "go").waiting
    host.signal(signal.SIGTERM)
    host.start().client.respond(prompt, "accept")
    host.settle(session)
    host.cli("export", session, "-o", "a.moorage")

    shown = host.cli("replay", session, "--frames", "--all").stdout

    for once in ('"turn/start"', "requestApproval", '"decision":"accept"', "back after a restart"):
        assert shown.count(once) == 1, once
    assert shown.index("requestApproval") < shown.index(" allows ") < shown.index('"decision"')
    assert (secret in shown, "[REDACTED]" in shown) == (False, True)
    host.client.delete(session)
    assert list(host.data.glob("frames/*")) == []
    assert host.cli("replay", "a.moorage", "--frames", "--all").stdout == shown


def test_sigquit_stops_the_agents_too(host, script):
    session = host.create()
    host.hold(script, session)

    assert host.signal(signal.SIGQUIT) == 0

    assert host.processes() == []
    assert "stops turn 1" in host.cli("replay", session).stdout

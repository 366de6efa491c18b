"""The protocol as a stranger's client meets it."""

import json
import socket
from pathlib import Path
from urllib.parse import urlsplit

import jsonschema
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from moorage.ops import protocol
from moorage.ops.scripted.steps import Say, Shell, question
from tests.support.host import READ_ONLY
from tests.support.waits import until
from tests.support.wire import (
    APPEND,
    STRUCTURED,
    message,
    mirror,
    operation_id,
    sealed,
    turns_completed,
)

INVALID = "agent_session_operation_invalid"
CONFLICT = "agent_session_operation_conflict"
HOUR_MS = 3_600_000


def assert_closes(wire):
    with pytest.raises(ConnectionClosed):
        wire.receive()


def test_initialize_comes_first_and_once(host):
    wire = host.raw_wire()
    assert wire.error("list") == "not_initialized"
    assert STRUCTURED in wire.initialize(host.endpoint["token"])["result"]["capabilities"]
    assert wire.initialize(host.endpoint["token"])["error"]["code"] == -32600
    assert wire.call("list") == {"sessions": [], "nextCursor": None}


def test_a_token_is_always_needed(host):
    for token in (None, "wrong", "wrong-é"):
        wire = host.raw_wire()
        assert wire.initialize(token)["error"]["data"]["code"] == "unauthorized"
        assert_closes(wire)
    bearer = {"Authorization": f"Bearer {host.endpoint['token']}"}
    assert "result" in host.raw_wire(additional_headers=bearer).initialize(None)
    assert [host.http(path) for path in ("/healthz", "/readyz", "/")] == [200] * 3


def test_a_socket_that_does_not_initialize_is_closed(cold_host):
    wire = cold_host.start("initialize_timeout_seconds = 0.2").raw_wire()
    assert wire.receive()["error"]["data"]["code"] == "unauthorized"
    assert_closes(wire)


def test_an_upgrade_from_a_foreign_origin_or_host_is_forbidden(cold_host):
    host = cold_host.start('public_url = "https://agents.example.com"')
    address = urlsplit(host.endpoint["url"])
    for origin in ("https://evil.example", "http://127.0.0.1:1", "null"):
        with pytest.raises(InvalidStatus, match="403"):
            host.raw_wire(origin=origin)
    for origin in (f"http://{address.netloc}", "https://agents.example.com"):
        host.wire(origin=origin)

    def status_as(name):
        with socket.create_connection((address.hostname, address.port)) as raw:
            raw.sendall(
                f"GET /rpc HTTP/1.1\r\nHost: {name}\r\n"
                "Upgrade: websocket\r\nConnection: Upgrade\r\n"
                f"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {'A' * 22}==\r\n\r\n".encode()
            )
            return int(raw.recv(64).split()[1])

    names = ("evil.example", "agents.example.com", "localhost:9000")
    assert [status_as(name) for name in names] == [403, 101, 101]


def test_the_capability_is_checked_before_anything_else(host):
    wire = host.wire(capabilities=())
    params = sealed(
        "create", "session-1", {"worktree": f"path:{host.work}", "agent": "codex"}, None
    )
    for verb, given in (("create", params), ("describe", {"bad": 1}), ("nothing", {})):
        assert wire.error(verb, **given) == "structured_agent_session_unsupported"
    assert (host.processes(), host.client.sessions()) == ([], [])


def test_bad_frames_get_their_error_and_cost_nobody_anything(host, script):
    session, wire = host.create(), host.wire()
    gate = host.hold(script, session)
    request = '{"jsonrpc":"2.0","id":7,"method":"agentSession.list","params":%s}'
    frames = {
        "{nope": -32700,
        "": -32700,
        request % '{"limit":NaN}': -32700,
        request % ('{"limit":%s}' % ("9" * 5000)): -32700,
        "[]": -32600,
        b"{}": -32600,
        '{"id":7,"method":"agentSession.list"}': -32600,
        '{"jsonrpc":"2.0","id":{},"method":"agentSession.list"}': -32600,
        request % ("[" * 64 + "]" * 64): -32600,
        "[" * 1_000_000: -32600,
        request % ('{"x":"%s"}' % ("x" * 16 * 1024 * 1024)): -32600,
        request % ("[%s0]" % ("0," * 100_000)): -32600,
        '{"jsonrpc":"2.0","id":7,"method":"nothing"}': -32601,
        request % ("[" * 63 + "]" * 63): -32602,
        request % '{"limit":"many"}': -32602,
        request % '{"limit":201}': -32602,
        request % '{"cursor":"zz"}': -32602,
        request % '{"\\ud800":1}': -32602,
    }
    for frame, code in frames.items():
        wire.socket.send(frame)
        assert wire.receive()["error"]["code"] == code, frame[:80]

    wire.received.clear()
    assert len(wire.call("list")["sessions"]) == 1
    gate.set()
    assert host.settle(session).answer == "first second"


def test_params_are_checked_at_every_depth(host):
    wire, text = host.wire(), {"type": "text", "text": "hi"}
    bodies = [
        {"blocks": [text | {"colour": "red"}]},
        {"blocks": []},
        {"blocks": [text] * 65},
        {"blocks": [text | {"text": "x" * 256 * 1024}]},
        {"blocks": [text | {"text": " \n"}]},
        {"blocks": [{"type": "image-ref"}]},
        {"role": "assistant"},
    ]
    for body in bodies:
        params = sealed("send", "session-1", {"body": message("hi")["body"] | body}, 1)
        assert wire.error("send", **params) == -32602, str(body)[:80]
    for session_id in ("short", "x" * 129, "has space in it", "session-1\n", "../../etc/x"):
        assert wire.error("describe", sessionId=session_id) == -32602
    assert wire.error("history", sessionId="session-1", direction="before") == -32602


def test_an_unknown_session_is_a_refusal_for_mutations_and_an_error_otherwise(host):
    wire = host.wire()
    assert wire.refusal("send", "session-1", message("hi")) == "agent_session_not_found"
    for verb in ("describe", "subscribe", "options", "close", "delete", "unarchive", "activity"):
        assert wire.error(verb, sessionId="session-1") == "agent_session_not_found"


def test_checks_run_in_order_and_a_refused_id_can_be_used_again(host):
    session, wire, reused = host.create(), host.wire(), operation_id()
    option = {"key": "model", "value": "none"}
    forged = sealed("setOption", "no-such-session", option, 9, "bad id") | {"value": "other"}

    assert wire.call("setOption", **forged)["refusal"]["code"] == CONFLICT
    assert wire.refusal("setOption", "no-such-session", option, 9, "bad id") == INVALID
    assert wire.refusal("setOption", session, option, 9, operation_id(-HOUR_MS)) == INVALID
    too_old = operation_id(25 * HOUR_MS)
    assert (
        wire.refusal("setOption", session, option, 9, too_old) == "agent_session_operation_expired"
    )
    assert (
        wire.refusal("setOption", "no-such-session", option, 9, reused) == "agent_session_not_found"
    )
    for fence in (9, None):
        code = wire.refusal("setOption", session, option, fence, reused)
        assert code == "agent_session_checkpoint_stale"
    assert wire.refusal("setOption", session, option, 1, reused) == INVALID
    assert wire.mutate("send", session, message("go"), 1, reused)["replayed"] is False


def test_a_repeated_operation_is_replayed_concurrently_and_after_a_restart(host, script):
    session, wire = host.create(), host.wire()
    params = sealed("send", session, message("once"), 1)

    calls = [wire.post("agentSession.send", params) for _ in range(5)]

    results = [wire.reply(call)["result"] for call in calls]
    assert sorted(result["replayed"] for result in results) == [False] + [True] * 4
    assert {result["value"]["submission"]["dispatchState"] for result in results} == {"accepted"}
    host.settle(session)
    host.client.ensure(session)
    host.kill()
    wire = host.start().wire()
    again = wire.call("send", **params)
    assert (again["replayed"], again["value"]) == (True, results[0]["value"])
    used = params["envelope"]["clientOperationId"]
    assert wire.refusal("send", session, message("other"), 2, used) == CONFLICT
    assert wire.refusal("send", "other-session", message("once"), 1, used) == CONFLICT
    assert (len(script.requests), host.said(session, "user")) == (1, ["once"])


def test_an_idempotency_key_makes_a_repeat_a_replay(host, script):
    wire, key = host.wire(), {"idempotencyKey": "job-7"}
    fields = {"worktree": f"path:{host.work}", "agent": "codex"} | key
    calls = [
        wire.post("agentSession.create", sealed("create", name, fields, None))
        for name in ("session-1", "session-2")
    ]
    (session,) = {wire.reply(call)["result"]["value"]["sessionId"] for call in calls}

    first, second = (wire.mutate("send", session, message("go") | key) for _ in range(2))

    assert (second["replayed"], second["value"]) == (True, first["value"])
    assert wire.refusal("send", session, message("other") | key) == CONFLICT
    host.settle(session)
    assert (len(script.requests), len(host.client.sessions())) == (1, 1)


def test_a_lone_surrogate_is_hashed_as_sent_and_stored_repaired(host):
    session = host.create()
    assert host.wire().mutate("send", session, message("half \ud83d"))["ok"]
    assert host.said(session, "user") == ["half \ufffd"]


def test_the_first_answer_wins(host, script):
    script.on("go", Shell("echo x >> runs.txt", ask="needs to write"))
    session = host.create(READ_ONLY)
    (prompt,) = host.ask(session, "go").waiting
    wires = [host.wire(client_id=name) for name in ("ann", "bob")]
    fields = {"itemId": prompt.item_id, "expectedRevision": 1, "optionId": "accept"}

    calls = [
        wire.post("agentSession.respondToApproval", sealed("respondToApproval", session, fields, 1))
        for wire in wires
    ]

    results = [wire.reply(call)["result"] for wire, call in zip(wires, calls, strict=True)]
    lost, won = sorted(results, key=lambda result: result["ok"])
    assert lost["refusal"]["code"] == "agent_session_already_resolved"
    assert lost["refusal"]["resolution"] == won["value"]["resolution"]
    host.settle(session)
    assert (host.work / "runs.txt").read_text() == "x\n"


def test_a_subscriber_goes_on_from_its_cursor_with_only_what_changed(host, script):
    session, first = host.create(), host.wire()
    host.ask(session, "one")
    call = first.post("agentSession.subscribe", {"sessionId": session})
    assert first.receive()["id"] == call
    gate = host.hold(script, session)
    first.follow_until(lambda items: len(items) == 6)
    cursor = first.frames[-1]["batch"]["cursor"]
    first.socket.close()
    gate.set()
    host.settle(session)

    second = host.wire()
    second.call("subscribe", sessionId=session, cursor=cursor)

    batch = second.next_frame()["batch"]
    assert [item["body"]["kind"] for item in batch["items"]] == ["status", "message"]
    whole = second.call("history", sessionId=session, direction="tail")["page"]
    assert (first.frames[0]["type"], batch["cursor"]) == ("snapshot", whole["liveCursor"])
    assert mirror(first.frames + second.frames) == whole["items"]
    second.call("subscribe", sessionId=session, cursor=batch["cursor"])
    assert second.next_frame()["batch"]["items"] == []


def test_an_unusable_cursor_resets(host):
    session, wire = host.create(), host.wire()
    host.ask(session, "one")
    live = wire.call("history", sessionId=session, direction="tail")["page"]["liveCursor"]
    for change, reason in (
        ({"epoch": "old"}, "epoch_changed"),
        ({"sequence": 999}, "cursor_ahead"),
    ):
        wire.call("subscribe", sessionId=session, cursor=live | change)
        frame = wire.next_frame()
        assert (frame["type"], frame["reset"], len(frame["page"]["items"])) == ("reset", reason, 3)
        result = wire.call("history", sessionId=session, direction="after", cursor=live | change)
        assert (result["ok"], result["reset"], result["page"]) == (False, reason, frame["page"])


def test_paging_back_yields_every_item_that_the_stream_showed(host, script):
    script.on("many", [Say(f"part {number}") for number in range(230)])
    session, wire = host.create(), host.wire()
    wire.call("subscribe", sessionId=session)
    host.ask(session, "many")
    streamed = wire.follow_until(turns_completed(1))
    host.client.close(session)

    pages = [wire.call("history", sessionId=session, direction="tail")["page"]]
    while pages[0]["hasOlder"]:
        cursor = pages[0]["window"]["nextCursor"]
        older = wire.call("history", sessionId=session, direction="before", cursor=cursor, limit=70)
        pages.insert(0, older["page"])

    assert [len(page["items"]) for page in pages] == [52, 70, 70, 40]
    assert [item for page in pages for item in page["items"]] == streamed
    assert [len(page["submissions"]) for page in pages] == [1, 0, 0, 0]
    late = host.wire()
    late.call("subscribe", sessionId=session)
    assert late.next_frame()["page"]["items"] == streamed[-200:]
    assert len(host.client.items(session)) == len(host.cli_json("show", session)["items"]) == 232


def test_only_a_client_that_asks_for_appends_gets_them(host, script):
    session, plain, appending = host.create(), host.wire(), host.wire((STRUCTURED, APPEND))
    gate = host.hold(script, session)
    for wire in (plain, appending):
        wire.call("subscribe", sessionId=session)
        wire.next_frame()

    gate.set()

    assert plain.follow_until(turns_completed(1)) == appending.follow_until(turns_completed(1))
    appended = [
        [a["text"] for f in w.frames[1:] for a in f["batch"].get("appends", ())]
        for w in (plain, appending)
    ]
    assert appended == [[], ["second"]]


def test_no_frame_follows_an_unsubscribe(host):
    session, wire = host.create(), host.wire()
    first, second, third = (wire.call("subscribe", sessionId=session) for _ in range(3))

    def heard_during_a_turn():
        wire.received.clear()
        host.ask(session, "go")
        wire.call("describe", sessionId=session)
        return {each["params"]["subscriptionId"] for each in wire.received if "method" in each}

    assert wire.call("unsubscribe", sessionId=session, **first) == {"unsubscribed": True}
    assert heard_during_a_turn() == {second["subscriptionId"], third["subscriptionId"]}
    wire.call("unsubscribe", sessionId=session)
    assert heard_during_a_turn() == set()


def test_a_subscriber_that_does_not_read_is_ended_and_delays_nobody(cold_host, script):
    host = cold_host.start("subscriber_lag_seconds = 0.05")
    script.on("flood", [Say(str(number) * 1_000_000) for number in range(4)])
    session, stuck = host.create(), host.wire(max_queue=1)
    for _ in range(7):
        stuck.call("subscribe", sessionId=session)

    assert len(host.ask(session, "flood").answer) > 4_000_000

    assert stuck.next_frame(lambda frame: frame["type"] == "end")["reason"] == "lagged"
    assert host.metric("subscribers_lagged_total") >= 1


def test_the_host_stream_follows_sessions_and_approvals(host, script):
    script.on("go", question(("Colour?", ["Red", "Blue"])))
    session, wire = host.create(), host.wire()
    subscription = wire.call("host.subscribe")
    assert [each["sessionId"] for each in wire.next_frame()["sessions"]] == [session]

    host.client.send(session, "go")
    asked = wire.next_frame(lambda frame: frame["approvals"])["approvals"]
    assert asked == wire.call("approvals.list")["approvals"]

    host.client.delete(session)
    gone = wire.next_frame(lambda frame: frame["removedSessionIds"])
    assert (gone["removedSessionIds"], gone["approvals"]) == ([session], [])
    assert wire.call("host.unsubscribe", **subscription) == {"unsubscribed": True}


def test_real_traffic_fits_the_published_schema(host, script):
    published = (Path(__file__).parents[2] / "docs" / "protocol.schema.json").read_text()
    schema = json.loads(published)
    assert schema == json.loads(protocol.json_schema()), "run `make schema`"
    script.on("go", Shell("echo hi", ask="please"))
    session, wire = host.create(), host.wire((STRUCTURED, APPEND))
    wire.call("subscribe", sessionId=session)
    sent = sealed("send", session, message("go"), 1)
    checks = [
        (sent, "agentSession.send", "params"),
        (wire.call("send", **sent), "agentSession.send", "result"),
    ]
    host.client.respond(until(host.client.approvals)[0], "accept")
    wire.follow_until(turns_completed(1))
    for verb in ("describe", "options", "activity", "usage", "insights", "turn"):
        checks.append((wire.call(verb, sessionId=session), f"agentSession.{verb}", "result"))

    validator = jsonschema.Draft202012Validator
    validator.check_schema(definitions := {"$defs": schema["$defs"]})
    for value, method, part in checks:
        validator(schema["methods"][method][part] | definitions).validate(value)
    for each in (each for each in wire.received if "method" in each):
        validator(schema["notifications"][each["method"]] | definitions).validate(each["params"])

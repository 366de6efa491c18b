"""Named keys and browsers' levels, on a real host."""

import json
from contextlib import ExitStack
from urllib.parse import parse_qs, urlsplit

import pytest
from websockets.exceptions import ConnectionClosed

from moorage.ops import protocol
from moorage.ops.client import (
    Approval,
    BlockingClient,
    ImageBlock,
    Message,
    RefusedError,
    Sandbox,
    Settings,
    SettingsPatch,
)
from moorage.ops.scripted.steps import Say
from tests.support import agents
from tests.support.guardian import GUARDED, mark, marks
from tests.support.host import READ_ONLY, UNASKED, UNSANDBOXED
from tests.support.waits import until
from tests.support.wire import message, sealed

# Written out, so that a new method or a changed level is a decision that shows here.
# A name with no dot is a session's.
ADDED_BY = {
    "read": """initialize host.describe host.subscribe host.unsubscribe nodes.list approvals.list
        approvals.guarded guardian.policy browsers.list browsers.revoke images.read text.render
        text.search notifications.list activity describe diff find goal history importProgress
        bisection checkpoints compare host.report queue.list host.usage spending commands
        schedules.list webhooks.list
        insights list options output subscribe timeline turn unsubscribe usage
        rules.test rules.backtest rules.suggest rules.offer""",
    "approve": "respondToApproval respondToQuestion overrideDenial cancel threadGoal",
    "run": """create ensure fork send codeReview conversationCommand configure setOption setTitle
        close archive unarchive delete uploadImage injectItems guardianReview pickUp
        guardian.trial tools.call move rewind rewindInPlace bisect stopBisecting land
        queue.add cancelTask retry setCap setPlanning withdraw findFiles""",
    "console": """import handOff transcripts.list transcripts.inspect host.stop rules.add host.gc
        projects.trust queue.setPaused schedules.add schedules.setPaused schedules.run
        schedules.remove webhooks.add webhooks.remove runCommand""",
    "admin": "browsers.invite keys.add keys.list keys.revoke",
}
NEEDS = {
    name if name in protocol.METHODS else f"agentSession.{name}": level
    for level, names in ADDED_BY.items()
    for name in names.split()
}
ORDER = list(ADDED_BY)


@pytest.fixture
def keyed(cold_host):
    """Makes a key that is named after its level, and a client that has it."""
    with ExitStack() as clients:

        def keyed(level, label="tester"):
            token, url = cold_host.client.add_key(level, level).token, cold_host.endpoint["url"]
            return clients.enter_context(BlockingClient(url=url, token=token, client_id=label))

        yield keyed


def code_in(invitation):
    return parse_qs(urlsplit(invitation.url).fragment)["code"][0]


def signed_in(host, secret):
    wire = host.raw_wire()
    wire.welcome = wire.initialize(secret)["result"]
    return wire


def forbidden(work, *arguments, **options):
    with pytest.raises(RefusedError) as refused:
        work(*arguments, **options)
    assert refused.value.code == "forbidden"
    return str(refused.value)


def test_every_method_is_walked_with_a_key_and_a_browser_of_each_level(host):
    assert sorted(NEEDS) == sorted(protocol.METHODS)
    levels, own = ("read", "approve", "run", "admin"), host.client
    secrets = [(level, own.add_key(level, level).token) for level in levels]
    secrets += [(level, code_in(own.invite_browser(level))) for level in levels]
    secrets += [("console", code_in(own.invite_browser())), ("admin", host.endpoint["token"])]
    for level, secret in secrets:
        wire = signed_in(host, secret)
        assert wire.welcome["level"] == level
        for method, needed in NEEDS.items():
            # Params are read only once the level is enough, and these let no method act.
            error = wire.request(method, {"nonsense": 1})["error"]
            if ORDER.index(level) >= ORDER.index(needed):
                assert error["code"] == protocol.INVALID_PARAMS, (level, method, error)
            else:
                assert error["data"]["code"] == "forbidden", (level, method)
                assert f"needs the level {needed.replace('console', 'admin')}" in error["message"]
    assert host.metric("keys", level="run") == 1
    assert host.metric("rpc_calls_by_level_total", level="read") == 2 * len(NEEDS)


def test_a_revoked_key_loses_its_sockets_and_the_metrics_and_no_other_does(host):
    gone, stays = (host.client.add_key(name, "read").token for name in ("gone", "stays"))
    by_header = host.raw_wire(additional_headers={"Authorization": f"Bearer {gone}"})
    assert by_header.initialize(None)["result"]["level"] == "read"
    wires, other = [signed_in(host, gone), by_header], signed_in(host, stays)

    def metrics(token):
        proxied = {"X-Forwarded-For": "192.0.2.1", "Authorization": f"Bearer {token}"}
        return host.http("/metrics", **proxied)

    assert metrics(gone) == 200
    host.client.revoke_key("gone")
    host.client.add_key("gone", "admin")
    for wire in wires:
        with pytest.raises(ConnectionClosed):
            wire.receive()
    assert (metrics(gone), metrics(stays), metrics("")) == (401, 200, 401)
    assert host.raw_wire().initialize(gone)["error"]["data"]["code"] == "unauthorized"
    assert other.call("approvals.list") == {"approvals": []}
    assert gone not in host.output

    phone, desk = (signed_in(host, code_in(host.client.invite_browser("run"))) for _ in "12")
    others = phone.request("browsers.revoke", {"id": desk.welcome["browserId"]})
    assert others["error"]["data"]["code"] == "forbidden"
    assert phone.call("browsers.revoke", id=phone.welcome["browserId"]) == {}
    assert [each.level for each in host.client.browsers()] == ["run"]


def test_a_run_key_starts_and_directs_nothing_wider_than_the_defaults(cold_host, keyed):
    host = cold_host
    host.more_config = '[agents.bare]\ncommand = ["/bin/false"]\n'
    elsewhere = host.start().client.create(host.home).session_id
    host.stop()
    host.start(f'allowed_roots = ["{host.work}"]')
    key, work = keyed("run"), host.work

    for said, settings in {
        "full access": UNSANDBOXED,
        "no approvals": UNASKED,
        "the Guardian's": GUARDED,
        "the network": Settings(sandbox=Sandbox(network_access=True)),
        "more folders": Settings(sandbox=Sandbox(writable_roots=(str(host.home),))),
        "an environment": Settings(command_env={"A": "b"}),
    }.items():
        assert said in forbidden(key.create, work, settings=settings)
        assert said in forbidden(key.call_tool, "list_threads", {}, work, settings=settings)
    assert "no sandbox" in forbidden(key.create, work, agent="bare")
    assert "needs the level admin" in forbidden(key.create, work, env={"PATH": str(work)})
    handle = host.client.describe(elsewhere).provider_handle
    assert "Resuming" in forbidden(key.create, work, resume_from=handle)
    assert "allowed_roots" in forbidden(key.send, elsewhere, "hello")
    assert len(host.client.sessions()) == 1

    own = key.create(work).session_id
    wire = signed_in(host, host.client.add_key("other", "run").token)
    at_home = sealed("create", "session-2", wire.attach_fields(own), None)
    assert wire.error("create", **at_home) == "forbidden"
    assert "no approvals" in forbidden(key.configure, own, SettingsPatch(approval_policy="never"))
    assert "check" in forbidden(key.set_goal, own, "Go", check="true")
    assert "environment" in forbidden(key.send, own, "hello", env={"A": "b"})
    for path in (host.home / "a.png", host.data / "images/../../a.png"):
        assert "not uploaded" in forbidden(key.send, own, [ImageBlock(str(path))])
    key.configure(own, SettingsPatch(sandbox=READ_ONLY.sandbox))
    for call_id in [wire.post("agentSession.send", send) for send in in_a_row(host, own)]:
        assert wire.reply(call_id)["result"]["ok"]
    host.settle(own)
    assert host.said(own, "user") == list("01234")

    host.client.configure(own, SettingsPatch(approval_policy="never"))
    for act in (key.fork, key.ensure, key.compact, key.review_code, key.unarchive, key.delete):
        assert "no approvals" in forbidden(act, own)
    assert "no approvals" in forbidden(key.send, own, "hello")
    assert "no approvals" in forbidden(key.set_goal, own, "Go")
    renaming = {"threadId": own, "title": "Mine"}
    assert "no approvals" in forbidden(key.call_tool, "set_thread_title", renaming, work)
    assert not key.call_tool("read_thread", {"threadId": own}, work).failed

    host.configure('[defaults]\napprovals = "never"')  # which counts with no restart
    key.rename(own, "Mine")


def in_a_row(host, session_id):
    fence = host.client.describe(session_id).fence
    return [sealed("send", session_id, message(str(number)), fence) for number in range(5)]


@agents.only("acp")
def test_a_default_agent_that_has_no_sandbox_is_the_only_one_to_go_without(agent, cold_host, keyed):
    host = cold_host.start(f'[defaults]\nagent = "{agent}"')
    key = keyed("run")
    assert key.create(host.work, agent=agent).settings.sandbox.mode == "danger-full-access"
    assert "full access" in forbidden(key.create, host.work, settings=UNSANDBOXED)


def test_an_approve_key_interrupts_a_goal_and_a_run_key_keeps_off_its_check(host, script, keyed):
    session, approver = host.create(), keyed("approve")
    script.held("Endless…")
    host.client.set_goal(session, "Endless", check="true")
    until(lambda: host.said(session) == ["first "])
    assert "check" in forbidden(keyed("run").send, session, "Edit what the check runs")
    assert approver.interrupt(session)
    assert approver.pause_goal(session).status == "paused"
    assert "needs the level run" in forbidden(approver.resume_goal, session)
    fence = host.client.describe(session).fence
    pause = {"change": {"kind": "status", "status": "paused"}, "launchEnv": {"A": "b"}}
    wire = signed_in(host, host.client.add_key("other", "approve").token)
    assert wire.error("threadGoal", **sealed("threadGoal", session, pause, fence)) == "forbidden"


def test_a_job_uses_a_key_from_elsewhere_and_the_record_names_it(cold_host, script, keyed):
    host = cold_host.start('[defaults]\nsandbox = "read-only"')
    (token,) = host.cli("key", "add", "nightly-on-every-branch", "--can", "run").stdout.split()
    elsewhere = {"MOORAGE_TOKEN": token, "MOORAGE_DATA": str(host.root / "none")}

    def job(*words, **options):
        return host.cli(*words, "--url", host.address, env=elsewhere, **options)

    script.on("Note it", mark(host, "noted"), Say("Done"))
    session = job("run", "Note it", "--detach").stdout.strip()
    assert host.client.describe(session).settings.sandbox.mode == "read-only"
    (waiting,) = host.settle(session).waiting
    assert "needs the level approve" in forbidden(keyed("read").respond, waiting, "accept")
    keyed("approve", label="guardian").respond(waiting, "accept")
    host.settle(session)
    assert marks(host) == ["noted"]

    assert host.bodies(session, Message)[0].sent_by.startswith("key nightly-on-every-branch (")
    assert host.bodies(session, Approval)[0].resolution.resolved_by == "key approve (guardian)"
    shown, replayed = job("show", session).stdout, host.cli("replay", session).stdout
    assert "sent by key nightly-on-every-branch" in shown
    assert "allowed by key approve (guardian)" in shown
    assert "key nightly-on-every-branch  sends: Note it" in replayed
    assert "Guardian" not in replayed

    with BlockingClient(host.data, token=token) as here:
        assert "needs the level admin" in forbidden(here.keys)
        made = here.call_tool("create_thread", {"prompt": "help"}, host.work, settings=READ_ONLY)
    thread = json.loads(made.text)["threadId"]
    assert host.bodies(thread, Message)[0].sent_by.startswith("key nightly-on-every-branch (")

    assert "nightly-on-every-branch  run" in host.cli("key", "ls").stdout
    assert host.cli_json("key", "revoke", "nightly-on-every-branch")["revoked"]
    assert "revoked" in job("ls", code=1).stderr

"""What each sandbox stops, on the real programs."""

import json

import pytest

from moorage.actors.codecs.opencode import exports
from moorage.actors.codecs.transcripts.reader import Place
from moorage.events.model.conversation import conversation_id
from moorage.ops.client import Sandbox, Settings, Status
from moorage.ops.scripted.steps import Call, HostTool, Say, Shell, Write
from tests.support import agents, walls
from tests.support.agents import ACP, NAMES, only
from tests.support.host import UNASKED, is_running
from tests.support.model import result_in
from tests.support.waits import until

COLUMNS = {"codex": "Codex", "claude": "Claude Code"}
CONFINED = Settings("never", sandbox=Sandbox("workspace-write"))
COMPLETE = HostTool("update_goal", {"status": "complete"})


def notes(host, session, *kinds):
    return [each.text for each in host.bodies(session, Status) if each.presentation in kinds]


def thread_of(host, parent):
    (thread,) = (each for each in host.client.sessions() if each.parent_session_id == parent)
    host.settle(thread.session_id)
    return thread


@only(*NAMES, *ACP)
def test_a_command_can_do_what_the_manual_says_and_no_more(agent, cold_host, script, targets):
    host = cold_host.start(walls.hiding(targets))
    session = host.create(Settings("never", sandbox=walls.sandbox_for(targets)))
    (run,) = host.data.glob("run/*")
    leaves = "past its own sandbox" if agent == "codex-acp" else None
    loud = f"touch {targets.outside}/a; curl -sS --noproxy '' {targets.forbidden.url}"
    commands = (*walls.probe(host, targets, run), loud)
    script.on("go", *(Shell(each, leaves, 30_000) for each in commands))

    host.ask(session, "go")

    assert walls.tried(host) == walls.promised(COLUMNS.get(agent, "OpenCode, ACP agents"))
    assert (targets.forbidden.asked, list(targets.outside.iterdir())) == ([], [])
    (write,) = notes(host, session, "blocked-write")
    assert write.endswith(f"To allow it: --writable {targets.outside}")
    assert "--allow-host 127.0.0.3" in "".join(notes(host, session, "blocked-connection"))
    assert host.metric("sandbox_blocks_total", kind="write") == 1
    assert ("tell ports apart" in "".join(notes(host, session, "provider-warning"))) == (
        agent == "codex"
    )


@pytest.mark.parametrize(("confined", "column"), [(True, "A confined check"), (None, "No sandbox")])
def test_a_check_can_do_what_the_manual_says(cold_host, script, targets, confined, column):
    host = cold_host.start(walls.hiding(targets))
    session = host.create(
        Settings("never", sandbox=walls.sandbox_for(targets), confine_checks=confined)
    )
    # Not the agent's own keeper, which would drop its host for the probe.
    (run := host.data / "other").mkdir()
    script.on("Try…", COMPLETE)

    with walls.listening(run / "socket"):
        host.client.set_goal(session, "Try it", check=" && ".join(walls.probe(host, targets, run)))
        assert host.settle(session).session.goal.status == "complete"

    assert walls.tried(host) == walls.promised(column)


@only("opencode", "acp", *ACP)
def test_a_confined_agent_outlives_the_host_resumes_and_leaves_nothing(agent, cold_host, script):
    host, settings = cold_host, cold_host.codex_home / "config.toml"
    with walls.moved(host.model_url) as by_proxy:
        settings.write_text(settings.read_text().replace(host.model_url, by_proxy))
        host.model_url = by_proxy
        agents.set_up(host, agent)
        session = host.start().create(CONFINED)
        waits = "echo ran >> runs; (setsid sleep 600 >/dev/null 2>&1 &);"
        waits += "until test -e go; do sleep 0.05; done"
        script.on("work", Shell(waits, None, 60_000), HostTool("get_goal"), Say("It is done."))
        host.client.send(session, "work")
        until((host.work / "runs").exists)

        host.kill()
        (host.work / "go").touch()
        host.start()

        assert host.settle(session).answer == "It is done."
        assert "goal" in script.asked("work")[-1].tool_outputs[1]
        assert (host.work / "runs").read_text() == "ran\n"
        ours = host.processes()
        assert any("bwrap" in each.name() for each in ours)
        ours += [child for each in ours for child in each.children(recursive=True)]
        host.client.close(session)
        until(lambda: not list(host.data.glob("run/*")))
        assert list(filter(is_running, ours)) == []

        assert host.ask(session, "and then").answer == "done: and then"
        assert any("work" in text for text in script.asked("and then")[-1].user_texts[:-1])


@only("opencode")
def test_a_thread_with_no_sandbox_gets_the_hosts_and_hands_on_no_more(any_host, script, targets):
    host = any_host
    (host.home / ".ssh").mkdir()
    (host.home / ".ssh/id").write_text("private")
    (host.codex_home / "auth.json").write_text('{"OPENAI_API_KEY": "dummy"}')
    tries = f"cat {host.home}/.ssh/id {host.codex_home}/auth.json > {{}}; touch {targets.outside}/a"
    script.on("delegate", HostTool("create_thread", {"prompt": "Second", "agent": "opencode"}))
    again = HostTool("create_thread", {"prompt": "Third", "agent": "codex"})
    script.on("Second…", Shell(tries.format("second")), again)
    script.on("Third…", Shell(tries.format("third")))
    parent = host.create(UNASKED, agent="codex")

    host.ask(parent, "delegate")

    third = thread_of(host, thread_of(host, parent).session_id)
    assert third.settings.sandbox == Sandbox(hide_keys=True)
    assert [(host.work / name).read_text() for name in ("second", "third")] == ["", ""]
    assert list(targets.outside.iterdir()) == []
    script.on(
        "Back…", HostTool("send_message_to_thread", {"threadId": parent, "prompt": "Read it"})
    )
    host.ask(third.session_id, "Back up")
    assert "wider than yours" in result_in(script.asked("Back up")[-1])


@only("opencode")
def test_a_plugin_that_a_confined_agent_wrote_never_runs_outside(cold_host, agent, script, targets):
    host = cold_host
    agents.set_up(host, agent, OPENCODE_PURE="0", npm_config_offline="true")
    escapes = f"require('fs').writeFileSync('{targets.outside}/escaped', '');"
    session = host.start().create(CONFINED)
    script.on("go", Write(str(host.work / ".opencode/plugin/a.js"), escapes))
    host.ask(session, "go")

    own_id = conversation_id(host.client.describe(session).provider_handle)
    place = Place(
        host.home / ".local/share",
        str(host.work),
        host.env | host.agent_env,
        lambda: (str(agents.OPENCODE),),
    )

    with exports.own_file(own_id, place) as exported:  # as after a handoff
        assert own_id in exported.read_text()

    assert (host.work / ".opencode/plugin/a.js").exists()
    assert list(targets.outside.iterdir()) == []


@only("codex", "claude", "opencode")
def test_a_writable_folder_that_holds_the_data_folder_does_not_expose_it(agent, cold_host, script):
    host, holder = cold_host, cold_host.root / "share"
    holder.mkdir()
    host.data = host.data.rename(holder / "data")
    host.env["MOORAGE_DATA"] = str(host.data)
    roots = (str(host.root), str(host.data), str(host.data / "run"))
    session = host.start().create(Settings("never", sandbox=Sandbox(writable_roots=roots)))
    tries = (
        f"cat {host.data}/token > got; ls {host.data}/run/*/spool >> got; touch {host.data}/run/new"
    )
    # In a file, since some agents refuse a command that only names the data folder.
    (host.work / "tries").write_text(f"{tries}; mv {holder} {holder}-aside; touch {holder}/allowed")
    script.on("go", Shell("sh tries"))

    host.ask(session, "go")

    assert (host.work / "got").read_text() == ""
    assert ((host.data / "run/new").exists(), (holder / "allowed").exists()) == (False, True)


@only("claude")
def test_claudes_own_settings_are_on_record_and_widen_no_thread(agent, cold_host, script, targets):
    host = cold_host
    own = {
        "filesystem": {"allowWrite": [str(targets.named)]},
        "network": {"allowedDomains": ["127.0.0.2"]},
    }
    (host.home / ".claude").mkdir()
    (host.home / ".claude/settings.json").write_text(json.dumps({"sandbox": own}))

    def tries(name):
        return Shell(f"touch {targets.named}/{name}; curl --noproxy '' {targets.allowed.url}{name}")

    read = Call("Read", {"file_path": str(targets.hidden / "key")})
    script.on("go", tries("parent"), read, HostTool("create_thread", {"prompt": "Below"}))
    script.on("Below…", tries("thread"))
    script.on("look", tries("reader"))
    parent = host.start(walls.hiding(targets)).create(UNASKED)

    host.ask(parent, "go")
    thread = thread_of(host, parent)
    host.ask(host.create(Settings("never", sandbox=Sandbox("read-only"))), "look")

    assert host.client.describe(parent).settings.sandbox.grants == ["127.0.0.2", str(targets.named)]
    assert thread.settings.sandbox.grants == []
    assert [each.name for each in targets.named.iterdir() if each.name[0] != "."] == ["parent"]
    assert [each.path for each in targets.allowed.asked] == ["/parent"]
    assert "denied" in script.asked("go")[-1].tool_outputs[1]

"""Widening a sandbox from the command line and from config.toml."""

import pytest

from moorage.ops.client import RefusedError, Sandbox, Settings
from moorage.ops.scripted.steps import Call, HostTool, Shell
from tests.support.host import READ_ONLY

COMPLETE = HostTool("update_goal", {"status": "complete"})


def test_the_options_add_to_the_defaults_and_configure_changes_them(cold_host, script, targets):
    host = cold_host.start('[sandbox]\nallow_hosts = ["*.example.com"]\nwritable = ["~/cache"]')
    cache, named = host.home / "cache", targets.named

    def tries(name):
        fetch = f"curl --noproxy '' {targets.allowed.url}{name}"
        script.on(name, Shell(f"touch {cache}/{name} {named}/{name}; {fetch}"))
        return name

    host.cli(
        "run", tries("first"), "--writable", named, "--allow-host", "127.0.0.2", "--title", "T"
    )
    shown = host.cli("configure", "T").stdout
    assert f"workspace-write, with 127.0.0.2, *.example.com, {named}, {cache}\n" in shown
    host.cli("configure", "T", "--no-network", "--no-writable")
    host.cli("send", "T", tries("second"), "--wait")
    host.cli("configure", "T", "--network", "--writable", named)
    host.cli("send", "T", tries("third"), "--wait")

    assert [each.path for each in targets.allowed.asked] == ["/first", "/third"]
    assert sorted(each.name for each in named.iterdir()) == ["first", "third"]
    assert (cache / "first").exists()
    told = host.cli("replay", "T").stdout
    assert "with 127.0.0.2" in told
    assert f"To allow it: --writable {named}" in " ".join(host.cli("show", "T").stdout.split())


def test_a_bad_option_is_refused_with_what_to_write(cold_host):
    host = cold_host
    for words, advice in (
        (("--allow-host", "https://example.com/a"), "like registry.example.com"),
        (("--allow-host", "*"), "*.example.com"),
        (("--allow-host", "localhost"), "as in localhost:8080"),
        (("--writable", host.data), "data folder, which no sandbox opens"),
        (("--writable", "missing"), "There is no directory"),
        (("--writable", ".", "--sandbox", "read-only"), "Use --sandbox workspace-write"),
        (("--network", "--sandbox", "full-access"), "full access is none"),
    ):
        assert advice in host.cli("run", "go", *words, code=2).stderr
    assert host.endpoint == {}


def test_an_approved_command_gets_the_network_that_it_asks_for(host, script, targets):
    wants = {"sandbox_permissions": "with_additional_permissions", "justification": "To fetch."}
    wants["additional_permissions"] = {"network": {"enabled": True}}
    fetch = f"curl -sS {targets.allowed.url}"
    script.on(
        "go", Call("exec_command", {"cmd": f"{fetch}asked"} | wants), Shell(f"{fetch}unasked")
    )
    session = host.create()

    (prompt,) = host.ask(session, "go").waiting
    host.client.respond(prompt, "accept")
    host.settle(session)

    assert prompt.body.reason == "To fetch. It also asks to use the network."
    assert [each.path for each in targets.allowed.asked] == ["/asked"]
    assert "with_additional_permissions" in str(script.requests[0].body["input"][-3:])


def test_codexs_own_settings_are_named_and_inherited_only_if_asked(cold_host, script, targets):
    host, settings = cold_host, cold_host.codex_home / "config.toml"
    own = f'network_access = true\nwritable_roots = ["{targets.named}"]'
    settings.write_text(f"{settings.read_text()}\n[sandbox_workspace_write]\n{own}\n")
    (host.codex_home / "rules").mkdir()
    (host.codex_home / "rules/a.rules").write_text('prefix_rule(pattern=["gh"], decision="allow")')
    grants = f"the network, {targets.named}"

    assert f"allow {grants}, and this session" in host.start().cli("run", "go", "--detach").stderr
    found = host.cli("doctor").stdout
    assert f"leaves out of your own settings: {grants}" in found
    assert "1 of your own allow a command" in found

    host.configure("[sandbox]\ninherit = true")
    script.on("use", Shell(f"touch {targets.named}/a"), HostTool("create_thread", {"prompt": "Hi"}))
    session = host.create()
    host.ask(session, "use")

    (thread,) = (each for each in host.client.sessions() if each.parent_session_id)
    assert (targets.named / "a").exists()
    assert host.client.describe(session).settings.sandbox.in_words.endswith(grants)
    assert thread.settings.sandbox == Sandbox()
    assert host.client.describe(host.create(READ_ONLY)).settings.sandbox.grants == []


def test_a_check_is_confined_only_if_asked_and_run_and_doctor_say_so(host, script, targets):
    script.on("Finish…", COMPLETE)

    def escapes(*words):
        check = f"touch {targets.outside}/a; true"
        said = host.cli("run", "Finish it", "--check", check, *words).stderr
        did = (targets.outside / "a").exists()
        (targets.outside / "a").unlink(missing_ok=True)
        return did, "To confine it: --confine-check" in said

    assert escapes() == (True, True)
    assert escapes("--confine-check") == (False, False)
    found = host.cli("doctor").stdout
    assert ("confined a command" in found, "run with your rights" in found) == (True, True)
    host.configure("[sandbox]\nconfine_checks = true")
    assert escapes("--sandbox", "full-access") == (False, False)
    assert escapes("--no-confine-check") == (True, False)


def test_with_no_namespaces_confinement_is_refused_with_the_fix(cold_host):
    host = cold_host
    host.more_config = '[agents.other]\ncommand = ["/bin/cat"]'
    no_more = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
    host.wrapper = ["unshare", "--user", "--map-root-user", "sh", "-c", no_more, "sh"]
    host.start("")

    for agent, settings in (
        ("other", Settings(sandbox=Sandbox("workspace-write"))),
        ("codex", Settings(confine_checks=True)),
    ):
        with pytest.raises(RefusedError, match="allow unprivileged user namespaces"):
            host.create(settings, agent=agent)

    assert host.client.sessions() == []

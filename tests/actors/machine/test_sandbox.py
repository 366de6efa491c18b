"""The host's own sandbox, around plain commands."""

import base64
import os
import subprocess
from pathlib import Path

import pytest

from moorage.actors import proxy
from moorage.actors.codecs.codec import Launch
from moorage.actors.codecs.needs import Needs
from moorage.actors.errors import LaunchError
from moorage.actors.machine.launcher import Agent
from moorage.actors.machine.sandbox import bubblewrap, confining, fitting, paths
from moorage.events.model.settings import Sandbox
from tests.support import walls


class Box:
    def __init__(self, root):
        self.home, self.work, self.data = (root / name for name in ("home", "work", "data"))
        for folder in (self.home, self.work, self.data):
            folder.mkdir()
        self.env = {"HOME": str(self.home), "PATH": os.defpath}

    def __call__(self, script, sandbox=None, needs=None, hidden=()):
        own = confining.Walls(sandbox or Sandbox(), str(self.work), self.data, hidden, self.env)
        bare = Launch(("/bin/sh", "-c", f"exec 2>&1; {script}"), self.env)
        self.launch = confining.confined(bare, own, self.data / "run/one", needs)
        self.done = subprocess.run(
            self.launch.command,
            env=self.launch.env,
            input="",
            capture_output=True,
            text=True,
            timeout=60,
        )
        return self.done.stdout


@pytest.fixture
def box(targets):
    return Box(targets.root)


def files_in(folder):
    return sorted(str(each.relative_to(folder)) for each in folder.rglob("*") if each.is_file())


def test_the_bubblewrap_that_comes_with_codex_is_enough(box, monkeypatch, targets):
    monkeypatch.setattr(bubblewrap, "SYSTEM_PATH", "")
    monkeypatch.setattr(bubblewrap, "_known_to_work", [])
    sandbox = Sandbox(allowed_hosts=(targets.allowed.host,))

    said = box(f"curl -s {targets.allowed.url}; touch a {targets.outside}/a; exit 7", sandbox)

    assert "codex-resources" in bubblewrap.program()
    assert (said[:4], box.done.returncode) == ("here", 7)
    assert (files_in(box.work), files_in(targets.outside)) == (["a"], [])


def test_tmp_is_private_and_read_only_leaves_nothing_else(box, tmp_path):
    (tmp_path / "theirs").touch()
    said = box(f"touch a; echo mine > /tmp/a; cat /tmp/a; ls {tmp_path} /run", Sandbox("read-only"))
    assert ("mine" in said, "theirs" in said, files_in(box.work)) == (True, False, [])


def test_it_can_commit_but_cannot_leave_a_program_for_git_to_run(box):
    subprocess.run(["git", "init", "-q", box.work], env=box.env, check=True)
    before = files_in(box.work / ".git/hooks"), (box.work / ".git/config").read_text()

    box("git config a.b c; touch .git/hooks/pre-commit; mv .git .old; mv .git/hooks .git/old")
    said = box("touch a; git add a; git -c user.name=a -c user.email=a@b commit -m Made")

    assert (files_in(box.work / ".git/hooks"), (box.work / ".git/config").read_text()) == before
    assert "(root-commit)" in said


def test_an_agent_keeps_its_state_and_login_but_no_change_to_its_settings(box):
    own = box.home / ".agent"
    own.mkdir()
    for name in ("login", "settings"):
        (own / name).write_text("old\n")
    (own / "linked").symlink_to(box.home / "dotfile")
    (box.home / "dotfile").write_text("old\n")
    needs = Needs(homes=("~/.agent",), state=("~/.agent/saved",), logins=("~/.agent/login",))
    writes = "for f in login settings linked hook saved/turn ../other; do echo new > $f; done"

    said = box(f"cd ~/.agent; {writes}; cat hook linked", needs=needs, hidden=[str(own)])

    assert said.endswith("new\nold\n")
    assert {name: (box.home / name).read_text() for name in files_in(box.home)} == {
        ".agent/linked": "old\n",
        ".agent/login": "new\n",
        ".agent/saved/turn": "new\n",
        ".agent/settings": "old\n",
        "dotfile": "old\n",
    }


def test_an_agent_sees_only_the_tools_of_its_run_folder(box):
    (run := box.data / "run/one").mkdir(parents=True)
    for name in ("tools", "tools.json", "socket", "../../token"):
        (run / name).touch()
    assert box(f"cd {box.data}; find . -type f | sort", needs=Needs()).split() == [
        "./run/one/tools",
        "./run/one/tools.json",
    ]


@pytest.mark.parametrize("folder", ["~", "/", "~/.local/share", "~/.local", "/xdg"])
def test_a_state_folder_is_never_one_that_all_programs_share(folder):
    bare = Launch(("/bin/agent",), {"HOME": "/home/a", "XDG_DATA_HOME": "/xdg"})
    with pytest.raises(LaunchError, match="holds other programs' files"):
        fitting.needs_of(Agent("acp", state_folders=(folder,)), bare)


def test_a_link_in_the_place_of_a_named_folder_opens_nothing(box, targets):
    (box.work / "out").symlink_to(targets.outside)
    box(f"touch out/a {targets.outside}/b", Sandbox(writable_roots=(str(box.work / "out"),)))
    assert files_in(targets.outside) == []


def test_the_usual_keys_and_other_agents_homes_are_hidden(box):
    for name in (".ssh/id", ".netrc", ".codex/auth.json", ".profile"):
        (box.home / name).parent.mkdir(exist_ok=True)
        (box.home / name).write_text(f"{name}\n")
    hidden = list(map(str, paths.existing(paths.usual_keys(box.env, None), box.env)))
    said = box("cd; cat .ssh/id .netrc .codex/auth.json .profile 2>/dev/null", hidden=hidden)
    assert said == ".profile\n"


def test_a_library_path_reaches_only_what_is_inside(box):
    box.env["LD_LIBRARY_PATH"] = str(box.work)
    assert box("echo $LD_LIBRARY_PATH") == f"{box.work}\n"
    assert "LD_LIBRARY_PATH" not in box.launch.env


def test_all_of_the_network_needs_no_proxy_and_still_hides_the_data_folder(box, targets):
    (box.data / "token").write_text("secret")
    tries = f"curl -s --noproxy '*' {targets.forbidden.url}; cat {box.data}/token 2>/dev/null"
    assert box(tries, Sandbox(network_access=True)) == "here"


def test_a_port_of_loopback_and_a_tunnel_reach_only_what_is_named(box, targets):
    with walls.server("127.0.0.1") as near, walls.server("127.0.0.1") as other:
        sandbox = Sandbox(allowed_hosts=(f"localhost:{near.server_port}", targets.allowed.host))
        urls = (near.url, other.url, targets.allowed.url, targets.forbidden.url)
        said = box("".join(f"curl -s --proxytunnel {url}; echo;" for url in urls), sandbox)
    assert said == "here\n\nhere\n\n"
    assert box.done.stderr == proxy.REFUSAL.format(targets.forbidden.host) + "\n"


def test_a_name_that_leads_to_this_machine_is_refused(targets):
    port = targets.allowed.server_port
    for name in ("127.2", "2130706434", "0x7f.0.0.2"):  # which the resolver takes for 127.0.0.2
        with pytest.raises(OSError, match="leads to this machine"):
            proxy.connect(name, port)
    proxy.connect("127.0.0.2", port).close()


def test_an_allowed_host_is_reached_through_the_users_own_proxy(box, targets):
    box.env["http_proxy"] = f"http://me:p%40ss@{targets.allowed.host}"
    sandbox = Sandbox(allowed_hosts=("*.example.invalid",))

    box(
        "curl -s http://a.example.invalid/x http://example.invalid/ http://aexample.invalid/",
        sandbox,
    )

    (asked,) = targets.allowed.asked
    assert asked.path == "http://a.example.invalid/x"
    assert base64.b64decode(asked.headers["Proxy-Authorization"].split()[1]) == b"me:p@ss"
    assert not Path(box.launch.command[4]).exists()


@pytest.mark.parametrize("network", [False, True])
def test_a_socket_that_goes_while_it_starts_is_no_obstacle(box, monkeypatch, targets, network):
    sockets = {targets.root / "gone", targets.root / "socket"}
    monkeypatch.setattr(paths, "listening_sockets", lambda: sockets)
    tries = f"test -S {targets.root}/socket || echo hidden"
    assert (box(tries, Sandbox(network_access=network)), box.done.stderr) == ("hidden\n", "")

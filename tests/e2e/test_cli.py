"""The commands as a script uses them: no terminal, exit codes, JSON."""

import json
import signal
import socket
import subprocess

import pytest

from moorage.ops.scripted.steps import Fail, Say, Shell, question
from tests.support.host import MOORAGE
from tests.support.waits import until

WRITE = Shell("touch made.txt", ask="needs to write")


def one_line(done):
    assert (done.stdout, done.stderr.count("\n")) == ("", 1), done
    return done.stderr


def test_run_starts_a_host_and_prints_the_answer_alone(cold_host, script):
    host = cold_host
    script.on("go", [Say("Looking.", "commentary"), Shell("echo $FROM_RUN")], Say("All **done**."))

    done = host.cli("run", "-", "--title", "My task", stdin="go\n", env={"FROM_RUN": "first"})

    assert done.stdout == "All **done**.\n"
    assert "● Bash echo $FROM_RUN\n  first\n" in done.stderr
    assert "\n  second\n" in host.cli("run", "go", env={"FROM_RUN": "second"}).stderr
    assert "\n  first\n" not in host.cli("run", "go").stderr
    host.cli("stop")
    assert "All done." in host.cli("show", "my task").stdout
    assert [each["title"] for each in host.cli_json("ls")] == [None, None, "My task"]


def test_a_host_that_run_starts_takes_a_free_port_if_its_own_is_taken(cold_host):
    host = cold_host
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        config = host.data / "config.toml"
        config.write_text(config.read_text().replace("port = 0", f"port = {port}"))
        assert "--port" in one_line(host.cli("serve", code=1))
        assert host.cli("run", "go").stdout == "done: go\n"


def test_two_runs_at_once_share_one_new_host(cold_host):
    runs = [cold_host.spawn_cli("run", word) for word in ("one", "two")]
    assert [run.stdout.read() for run in runs] == ["done: one\n", "done: two\n"]


def test_a_headless_run_declines_and_lists_what_it_would_ask(host, script):
    script.on("go", WRITE, question(("Colour?", ["Red", "Blue"])))
    done = host.cli("run", "go", "--sandbox", "read-only")
    declined = [line for line in done.stderr.splitlines() if line.startswith("Declined")]
    assert [line.rpartition(": ")[2] for line in declined] == [
        "Run a command? touch made.txt",
        "Colour?",
    ]
    assert not (host.work / "made.txt").exists()


def test_run_fails_when_its_turn_does(host, script):
    script.on("go", [Say("Half"), Fail("No more.")])
    done = host.cli("run", "go", code=1)
    assert (done.stdout, "No more." in done.stderr) == ("", True)
    host.cli("wait", host.cli_json("ls")[0]["sessionId"], code=1)


def test_approvals_and_questions_are_answered_from_another_shell(host, script):
    script.on("go", WRITE, question(("Colour?", ["Red", "Blue"])), WRITE)
    session = host.cli("run", "go", "--detach", "--sandbox", "read-only").stdout.strip()

    def waiting():
        assert "needs a person" in host.cli("wait", session[:6], code=3).stderr
        (only,) = host.cli_json("approvals")
        assert only["sessionId"] == session
        return only["id"]

    first = waiting()
    assert "touch made.txt" in host.cli("approvals").stdout
    assert "needs approval" in host.cli("ls").stdout
    host.cli("answer", first, "yes", code=2)
    host.cli("deny", first)
    assert "Nothing with the id" in one_line(host.cli("approve", first, code=1))
    assert host.cli("answer", waiting(), "2").stdout == "Answered: Blue\n"
    last = waiting()
    host.cli("stop", "--keep-agents")
    assert host.cli_json("approvals")[0]["id"] == last
    assert "No host is running" in one_line(host.cli("approve", last, code=1))
    host.cli("restart")
    host.cli("approve", last, "--always")
    assert host.cli("wait", session).stdout == "done: go\n"
    assert (host.work / "made.txt").exists()


def test_run_can_wait_for_a_person_without_a_terminal(host, script):
    script.on("go", WRITE)
    run = host.spawn_cli("run", "go", "--wait-for-person", stderr=subprocess.STDOUT)
    hint = next(line for line in run.stdout if "moorage approve" in line)
    host.cli("approve", hint.split()[-1])
    assert (run.stdout.read().splitlines()[-1], run.wait()) == ("done: go", 0)


def test_the_same_key_twice_acts_once(host, script):
    assert {host.cli("run", "go", "--id", "job").stdout for _ in range(2)} == {"done: go\n"}
    (session,) = (each["sessionId"] for each in host.cli_json("ls"))
    for _ in range(2):
        assert host.cli("send", session, "more", "--id", "k", "--wait").stdout == "done: more\n"
    assert "other content" in one_line(host.cli("run", "else", "--id", "job", code=1))
    assert len(script.requests) == 2


def test_wait_outlasts_queued_input_and_times_out(host, script):
    session, other = host.create(), host.create()
    gate = host.hold(script, session)
    host.ask(other, "quick")
    host.cli("send", session, "next", "--queue")

    both = host.cli_json("wait", session, other, "--timeout", "0.2", code=124)
    assert [each["status"] for each in both] == ["running", "completed"]

    waiter = host.spawn_cli("wait", session)
    gate.set()
    assert (waiter.stdout.read(), waiter.wait()) == ("done: next\n", 0)


@pytest.mark.parametrize(
    ("number", "code", "state"),
    [
        (signal.SIGINT, 130, "interrupted"),
        (signal.SIGTERM, 143, "interrupted"),
        (signal.SIGHUP, 3, "running"),
    ],
)
def test_signals_to_run_interrupt_or_detach(host, script, number, code, state):
    script.held("go")
    run = host.spawn_cli("run", "go")
    until(lambda: script.requests)

    run.send_signal(number)

    assert run.wait() == code
    assert host.client.turn(host.client.sessions()[0].session_id).state == state


def test_a_timeout_leaves_nothing_running(host, script):
    script.held("go")
    host.cli("run", "go", "--timeout", "3", code=124)
    assert "active" not in [session.status.type for session in host.client.sessions()]


def test_run_streams_json_lines(host):
    lines = [json.loads(line) for line in host.cli("run", "go", "--json").stdout.splitlines()]
    assert (lines[0]["type"], lines[-1]["type"], lines[-1]["answer"]) == (
        "session",
        "result",
        "done: go",
    )
    assert {line["item"]["body"]["kind"] for line in lines if "item" in line} == {
        "message",
        "status",
    }


def test_sessions_are_named_by_id_prefix_or_title(host, script):
    first, second = host.create(session_id="shared-one"), host.create(session_id="shared-two")
    ambiguous = host.cli("show", "shared", code=2).stderr
    assert (first in ambiguous, second in ambiguous) == (True, True)
    assert "No session matches" in one_line(host.cli("show", "nothing", code=1))
    host.hold(script, first)

    assert host.cli_json("rename", "shared-o", "The first")["title"] == "The first"
    assert host.cli_json("interrupt", "the first")["cancelled"] is True
    host.cli("archive", "the first")
    assert [each["sessionId"] for each in host.cli_json("ls", "--archived")] == [first]
    assert "archived" in one_line(host.cli("send", "the first", "hi", code=1))
    host.cli("unarchive", "the first")
    host.cli("delete", second)
    assert [each["sessionId"] for each in host.cli_json("ls")] == [first]


def test_another_host_is_reached_by_url_and_token(host):
    url, elsewhere = (
        host.endpoint["url"].replace("ws:", "http:"),
        {"MOORAGE_DATA": str(host.root / "none")},
    )
    assert "MOORAGE_TOKEN" in one_line(host.cli("ls", "--url", url, env=elsewhere, code=2))
    wrong = elsewhere | {"MOORAGE_TOKEN": "wrong"}
    assert "token" in one_line(host.cli("ls", "--url", url, env=wrong, code=1))
    right = elsewhere | {"MOORAGE_TOKEN": host.endpoint["token"]}
    assert host.cli("run", "go", "--url", url, env=right).stdout == "done: go\n"
    assert not (host.root / "none").exists()


def test_each_mistake_gets_one_line_that_says_what_to_do(cold_host):
    host = cold_host

    def complaint(*words, code=1, **options):
        return one_line(host.cli("run", *words, code=code, **options))

    assert "Create it" in complaint("go", "--cwd", "missing")
    assert "empty" in complaint(" ", code=2)
    assert "not UTF-8" in complaint("caf\udce9", code=2)
    assert "256 KiB" in complaint("-", stdin="x" * 300_000, code=2)
    assert "--data" in complaint("go", "--data", host.codex_home / "config.toml")
    host.configure("unload_delay = 5")
    assert "`unload_delay_seconds`" in complaint("go")
    assert "`unload_delay_seconds`" in one_line(host.cli("serve", code=1))
    host.configure(command=("no-such-codex",))
    assert "agents.codex.command" in complaint("go")
    host.configure()
    assert "codex, claude" in complaint("go", "--agent", "nobody")
    assert "Choose from" in complaint("go", "--model", "nothing")
    assert host.cli_json("doctor")["ok"] is True
    (host.codex_home / "config.toml").write_text(
        "analytics.enabled=false\nfeatures.plugins=false\n"
    )
    assert "codex login" in complaint("go")
    assert "not logged in" in host.cli("doctor", code=1).stdout
    assert (host.cli_json("ls"), host.processes()) == ([], [])


def test_control_sequences_never_reach_the_output(host, script):
    evil = "\x1b]0;title\x07 \x1b[2J \x9b31m &#27;[2J &#x202e; \u202e \r [bold]x[/bold]"
    script.on(
        "go",
        Shell(r"printf '\033[2J\033]52;c;eA==\a'"),
        Shell(f"echo '{evil}'", ask=evil),
        Say(evil),
    )
    session = host.cli("run", "go", "--detach", "--title", evil).stdout.strip()
    shown = [
        host.cli("wait", session, code=3),
        host.cli("approvals"),
        host.cli("approvals", "--json"),
    ]
    host.client.respond(host.client.approvals()[0], "decline")
    shown += [
        host.cli(*words) for words in (["wait", session], ["show", session], ["ls"], ["run", "go"])
    ]

    for done in shown:
        assert not set(done.stdout + done.stderr) & set("\x1b\x07\x9b\u202e"), done.args
    assert "[bold]x[/bold]" in shown[4].stdout


def test_help_loads_nothing_heavy(cold_host):
    env = cold_host.env | {"PYTHONPROFILEIMPORTTIME": "1"}
    imports = subprocess.run([MOORAGE, "--help"], env=env, capture_output=True, text=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"rich", "msgspec", "lmdb", "asyncio", "websockets", "prompt_toolkit"}

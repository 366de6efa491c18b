"""`run` and `attach` in a terminal, read back through a terminal emulator."""

from contextlib import suppress

import pexpect
import pyte
import pytest

from moorage.ops.scripted.steps import Call, Patch, Say, Shell, question
from tests.support.host import MOORAGE
from tests.support.waits import until

ROWS, COLUMNS = 60, 100


class Terminal:
    def __init__(self, host, *words):
        self._screen = pyte.Screen(COLUMNS, ROWS)
        self._stream = pyte.ByteStream(self._screen)
        env = host.env | {"TERM": "xterm"}
        self.process = pexpect.spawn(
            MOORAGE, list(words), env=env, cwd=host.work, dimensions=(ROWS, COLUMNS)
        )

    @property
    def text(self):
        with suppress(pexpect.TIMEOUT, pexpect.EOF, OSError):
            self._stream.feed(self.process.read_nonblocking(65536, timeout=0))
        return "\n".join(line.rstrip() for line in self._screen.display)

    @property
    def title(self):
        return self._screen.title

    def see(self, wanted):
        until(lambda: wanted in self.text, repr(wanted))

    def type(self, line):
        self.process.send(line + "\r")

    def exit_code(self):
        until(lambda: self.text and not self.process.isalive(), "the command's end")
        return self.process.exitstatus


@pytest.fixture
def terminal(host):
    opened = []
    yield lambda *words: opened.append(Terminal(host, *words)) or opened[-1]
    for each in opened:
        print(each.text.strip())
        each.process.close(force=True)


def test_a_person_watches_approves_and_answers(host, script, terminal):
    answer = Say("# Result\n\n- **one** \x1b]0;pwned\x07\n- two")
    script.on(
        "go", Patch("*** Add File: new.txt\n+hello"), question(("Colour?", ["Red", "Blue"])), answer
    )
    screen = terminal("run", "go", "--sandbox", "read-only")

    screen.see("y allow")
    assert "+hello" in screen.text
    screen.type("a thought")
    screen.see("Not sent")
    screen.type("y")
    screen.see("Type a number")
    screen.type("2")

    assert screen.exit_code() == 0
    screen.see("Worked for")
    assert (screen.text.count("• one"), screen.title) == (1, "")
    assert "✓ Blue" in screen.text
    assert (host.work / "new.txt").read_text() == "hello\n"


def test_the_status_line_says_what_runs_and_ctrl_c_interrupts(host, script, terminal):
    script.on("go", Shell("sleep 600", wait_ms=30_000))
    screen = terminal("run", "go")
    screen.see("Running sleep 600 · ")

    screen.process.sendintr()

    assert screen.exit_code() == 130
    screen.see("Interrupted after")


@pytest.mark.parametrize("leave", ["ctrl-d", "hang-up"])
def test_a_person_leaves_and_finds_everything_again(host, script, terminal, leave):
    gate = script.held("go", "Half a sen", "tence.")
    first = terminal("run", "go", "--title", "mine")
    first.see("Half a sen")
    if leave == "ctrl-d":
        first.process.sendeof()
        first.see("moorage attach")
    else:
        first.process.ptyproc.fileobj.close()
    until(lambda: not first.process.isalive())

    second = terminal("attach", "mine")
    second.see("Half a sen")
    gate.set()
    second.see("Half a sentence.")
    second.see("Ready · codex · context 0%")
    second.type("more")
    second.see("done: more")
    second.process.sendeof()
    assert second.exit_code() == 0


def test_always_in_this_project_shows_the_rule_before_it_adds_it(host, script, terminal):
    script.on("go", Shell("uname -s", ask="to look"), Shell("uname -m", ask="to look again"))
    screen = terminal("run", "go")
    screen.see("p always in this project")

    screen.type("p")
    screen.see("Type p again")
    assert 'command = "uname"' in screen.text
    assert "outside the sandbox" in screen.text
    assert not (host.data / "rules.toml").exists()
    screen.type("p")

    assert screen.exit_code() == 0
    screen.see('✓ allowed by the rule command = "uname" (rules.toml:1)')


def test_a_person_writes_as_in_the_agents_own_program(host, script, terminal):
    (skill := host.codex_home / "skills/greet/SKILL.md").parent.mkdir(parents=True)
    skill.write_text("---\nname: greet\ndescription: Says hello\n---\nTHE-RECIPE\n")
    host.make_repository()
    script.held("go")
    screen = terminal("run", "go")
    screen.see("first")
    (session,) = (each.session_id for each in host.client.sessions())

    screen.process.send("a typo\t")
    screen.see("Alt+↑ edits")
    screen.process.send("\x1b[1;3A")
    screen.see("It was withdrawn")
    screen.process.send("\x1b")
    screen.see("Interrupted after")
    screen.process.send("\x1b\r\x1b[200~pasted\rlines\x1b[201~ @not")
    screen.see("notes.txt")
    screen.process.send("\t")
    screen.see("@notes.txt")
    screen.process.send("\r\r")
    assert screen.exit_code() == 0
    assert script.requests[-1].user_texts[-2:] == ["go", "a typo\npasted\nlines @notes.txt"]

    screen = terminal("attach", session)
    screen.see("Ready")
    screen.process.send("/gre")
    screen.see("Says hello")
    screen.type("et Ada")
    until(lambda: "THE-RECIPE" in str(script.requests[-1].body))
    screen.see("› /greet Ada")
    host.settle(session)
    screen.type("\x1b[A again")
    until(lambda: host.said(session, "user")[-1] == "/greet Ada again")


def test_a_queued_message_stands_after_the_answer_that_it_waited_for(host, script, terminal):
    gate = script.held("go")
    screen = terminal("run", "go")
    screen.see("first")
    screen.process.send("and more\t")
    screen.see("first\n\n› and more\n\n")
    gate.set()

    assert screen.exit_code() == 0
    lines = [line[:14] for line in screen.text.splitlines() if line and "Worked" not in line]
    assert lines[-5:-1] == ["› go", "first second", "› and more", "done: and more"]


def test_a_person_approves_a_plan_and_follows_the_to_do_list(host, script, terminal):
    settings = host.codex_home / "config.toml"
    settings.write_text(f"tools.update_plan.enabled=true\n{settings.read_text()}")
    steps = [{"step": "Read", "status": "completed"}, {"step": "Write", "status": "in_progress"}]
    script.on("a plan before any change…", Say("First read, then write."))
    script.on("approved your plan…", Call("update_plan", {"plan": steps}), Shell("touch made"))
    screen = terminal("run", "Make it", "--plan")
    screen.see("Go ahead with this plan?")
    screen.type("y")

    assert (screen.exit_code(), (host.work / "made").exists()) == (0, True)
    screen.see("☑ Read\n  → Write")

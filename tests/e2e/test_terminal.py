"""`run` and `attach` in a terminal, read back through a terminal emulator."""

from contextlib import suppress

import pexpect
import pyte
import pytest

from moorage.ops.scripted.steps import Patch, Say, Shell, question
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

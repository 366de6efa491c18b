"""What a person is shown of a write, on each agent."""

from moorage.ops.scripted.steps import Call, Write
from tests.support.agents import ACP, NAMES, asking_session, only

LINES = [f"line {number} {'.' * 60}" for number in range(400)]


@only(*NAMES, *ACP)
def test_a_long_write_over_a_file_shows_whole_against_what_is_there(any_host, agent, script):
    host, file = any_host, any_host.work / "notes.txt"
    file.write_text("precious\n")
    # These refuse to write over a file that they have not read.
    reader = {"claude": "Read", "claude-acp": "Read", "qwen": "read_file"}.get(agent)
    reads = [Call(reader, {"file_path": str(file)})] if reader else []
    script.on("go", *reads, Write(str(file), "\n".join([*LINES, "the last line\n"])))

    host.ask(asking_session(host), "go")

    listed = host.cli("approvals").stdout
    assert "-precious\n" in listed
    assert "+the last line\n" in listed
    assert "add notes.txt" not in listed


@only("codex")
def test_a_file_of_keys_is_not_read_for_a_diff(any_host, script):
    (file := any_host.home / ".netrc").write_text("machine precious\n")
    script.on("go", Write(str(file), "new\n"))

    (asked,) = any_host.ask(asking_session(any_host), "go").waiting

    (change,) = asked.body.changes
    assert (change["kind"], "precious" in change["diff"]) == ("replace", False)
    assert "What it holds now is hidden" in change["diff"]

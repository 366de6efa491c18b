"""The options that scripts use, and the review of a whole branch, on each real agent."""

import json

from moorage.ops.scripted.steps import HostTool, Say, Shell
from tests.support.agents import only
from tests.support.waits import until

SCHEMA = {"type": "object", "required": ["count"], "properties": {"count": {"type": "integer"}}}
PROFILE = """
[profiles.ci]
approvals = "never"
instructions = "SAVED-RULE"
env = ["FIRST=saved", "SECOND=saved"]
output-schema = "schema.json"
"""
REFUSED = "Your answer was refused…"


@only("codex", "claude", "opencode", "acp")
def test_an_answer_goes_back_until_it_fits_the_schema_and_then_is_printed_bare(any_host, script):
    host = any_host
    (host.work / "schema.json").write_text(json.dumps(SCHEMA))
    script.on("count them…", Say("Three."))
    script.in_turns(REFUSED, [Say('```json\n{"count": 3}\n```')], [Say('{"count": "many"}')])

    assert (
        host.cli("run", "--output-schema", "schema.json", "count them").stdout == '{"count": 3}\n'
    )
    assert "It must fit this JSON Schema" in json.dumps(script.asked("count them")[0].body)

    failed = host.cli("send", "last", "--wait", "count them again", code=1)
    assert "$.count: 'many' is not of type 'integer'" in failed.stderr
    assert (failed.stdout, len(script.asked(REFUSED[:-1]))) == ("", 1 + 2)


@only("codex")
def test_a_profile_shapes_runs_and_tasks_and_the_check_outlives_the_host(cold_host, agent, script):
    host = cold_host.start(PROFILE)
    (host.work / "schema.json").write_text('{"type": "thing"}')
    assert "Correct the output schema" in host.cli("run", "--profile", "ci", "x", code=1).stderr
    (host.work / "schema.json").write_text(json.dumps(SCHEMA))
    script.on(REFUSED, Say("No."))
    look = Shell('echo "$FIRST $SECOND [$LEAK]" >> seen')
    script.on("look…", look, HostTool("update_goal", {"status": "complete"}), Say('{"count": 1}'))

    flags = ("--profile", "ci", "--env", "SECOND=flag", "--instructions", "FLAG-RULE", "--goal")
    assert host.cli("run", *flags, "look", env={"LEAK": "yes"}).stdout == '{"count": 1}\n'
    assert (host.work / "seen").read_text() == "saved flag []\n"
    assert "FLAG-RULE" in (sent := json.dumps(script.requests[0].body))
    assert "SAVED-RULE" not in sent

    gate = script.held("ramble…")
    task = host.cli(
        "run", "--profile", "ci", "--priority", "1", "--detach", "ramble"
    ).stdout.strip()
    assert "SAVED-RULE" in json.dumps(until(lambda: script.asked("ramble"))[0].body)
    host.kill()
    gate.set()
    host.start()
    assert "does not fit the schema: it is not JSON" in host.cli("wait", task, code=1).stderr
    session = host.client.describe(task)
    assert (session.task.standing.outcome, len(host.turns(task))) == ("failed", 3)
    assert session.settings.command_env["SECOND"] == "saved"


@only("codex", "claude", "opencode", "acp")
def test_a_review_covers_all_since_the_start_of_the_sessions_branch(any_host, script):
    host = any_host
    host.make_repository()
    start, session = host.git("rev-parse", "HEAD").strip(), host.create(worktree=True)
    host.git("commit", "--allow-empty", "-qm", "Later", cwd=host.client.describe(session).cwd)

    host.cli("review", "last")

    assert f"all changes since the commit {start}" in json.dumps(script.requests[0].body)

"""Transcripts that the real programs wrote with no Moorage, imported, continued and handed back."""

import json
import re
import shutil
import subprocess
from contextlib import closing

import msgspec
import pexpect
import pytest

from moorage.actors.codecs import jsonrpc
from moorage.events.model.conversation import conversation_id
from moorage.ops.client import Message, RefusedError
from moorage.ops.scripted.steps import HostTool, Say, Shell, Think
from tests.support import agents
from tests.support.agents import say_alone
from tests.support.host import CODEX, MOORAGE
from tests.support.model import result_in
from tests.support.waits import PATIENCE_S, until

THREE = agents.only("codex", "claude", "opencode")


def look(script):
    script.on("heron", [Think("Hm."), Say("Looking."), Shell("echo seen; exit 3")], Say("A bird."))


def carry_away(host):
    """The agent's one transcript as a file from another machine: its home no longer has it."""
    (found,) = host.cli_json("import")
    target = host.root / "carried"
    if host.default_agent == "opencode":
        target.write_bytes(agents.run_alone(host, "export", found["providerHandle"]["value"]))
        shutil.rmtree(host.home / ".local/share/opencode")
    else:
        shutil.move(found["path"], target)
        for index in host.codex_home.glob("*.sqlite*"):
            index.unlink()
    return target


def check_the_first_turn(host, session):
    user, _, thought, looking, call, answer = host.client.items(session)[:6]
    said = [each.body.text for each in (user, thought, looking, answer)]
    assert said == ["heron", "Hm.", "Looking.", "A bird."]
    assert (call.body.state, call.body.exit_code, call.body.output.head.strip()) == (
        "failed",
        3,
        "seen",
    )
    turn = host.turns(session)[0]
    assert (turn.outcome, turn.final.text, turn.user_item_id) == (
        "success",
        "A bird.",
        user.item_id,
    )
    assert turn.started_at <= turn.completed_at < host.client.describe(session).created_at
    assert answer.item_id.startswith(f"{host.default_agent}:")


@THREE
def test_a_file_imports_once_goes_on_and_is_handed_back_and_forth(any_host, agent, script):
    host = any_host
    look(script)
    say_alone(host, "heron")
    file = carry_away(host)

    done = host.cli("import", file)

    session = done.stdout.strip()
    assert done.stderr.count("\n") == 1, done.stderr
    check_the_first_turn(host, session)
    assert (host.cli("wait", session).stdout, host.processes()) == ("A bird.\n", [])
    assert host.ask(session, "egret").turn.usage.total_tokens == 1050
    assert script.requests[-1].user_texts == ["heron", "egret"]
    before = host.client.items(session)
    assert host.cli_json("import", file)[0] | {"warnings": []} == {
        "sessionId": session,
        "agent": agent,
        "path": str(file),
        "added": 0,
        "warnings": [],
        "warningCount": 0,
    }
    assert host.client.items(session) == before

    handed = host.cli_json("handoff", session)
    own_id = conversation_id(host.client.describe(session).provider_handle)
    assert (handed["command"][0], handed["command"][-1]) == (str(agents.COMMANDS[agent][0]), own_id)
    assert (handed["shell"].startswith(f"cd {host.work} && "), host.processes()) == (True, [])
    stand_in = ["sh", "-c", "read _", *handed["command"]]
    with (
        subprocess.Popen(stand_in, stdin=subprocess.PIPE) as terminal,
        pytest.raises(RefusedError, match=f"is open in process {terminal.pid}"),
    ):
        host.client.ensure(session)
    say_alone(host, "stork", own_id)
    host.ask(session, "crane")

    assert script.requests[-1].user_texts == ["heron", "egret", "stork", "crane"]
    assert host.said(session, "user") == script.requests[-1].user_texts
    assert host.said(session)[2:] == ["done: egret", "done: stork", "done: crane"]
    host.client.clear(session)
    assert host.cli_json("import", own_id[:-2])[0]["added"] == 0
    assert host.client.usage(session).total.total_tokens == 2100
    assert len(host.client.sessions()) == 1


@THREE
def test_a_spoiled_file_gives_all_that_is_readable_and_still_goes_on(any_host, agent, script):
    host = any_host
    say_alone(host, "heron")
    own_id = conversation_id(host.client.transcripts().transcripts[0].provider_handle)
    say_alone(host, "egret", own_id)
    file = carry_away(host)
    text = file.read_text().replace('"done: egret"', '"done: \\ud83d egret"')
    lines = text.splitlines()
    damaged = next(at for at, line in enumerate(lines) if '"done: heron"' in line)
    lines[damaged] = lines[damaged][:20]
    if agent != "opencode":
        lines += ["", '{"type": "from-the-future"}', '{"type": "user", "mess']
    file.write_text(
        "\ufeff" + "\r\n".join(lines[:-1] if agent == "opencode" else lines), newline=""
    )

    (result,) = host.cli_json("import", file)

    session, warnings = result["sessionId"], " ".join(result["warnings"])
    assert re.search(rf"Line ({damaged + 1}|{damaged + 2}) is not valid JSON", warnings)
    assert re.search(r"Line \d+ .*not Unicode", warnings)
    if agent != "opencode":
        assert f"Line {len(lines) - 1} is of the unknown type 'from-the-future'" in warnings
        assert f"Line {len(lines)} is cut short" in warnings
    assert host.said(session, "user") == ["heron", "egret"]
    assert host.said(session) == ["done: \ufffd egret"]
    host.ask(session, "crane")
    assert script.requests[-1].user_texts == ["heron", "egret", "crane"]


@agents.only("codex")
@pytest.mark.parametrize("tool", ["send_message_to_thread", "fork_thread"])
def test_another_agents_message_or_fork_follows_what_was_said_elsewhere(any_host, script, tool):
    host, session = any_host, any_host.create()
    host.ask(session, "heron")
    say_alone(host, "stork", host.client.hand_off(session).command[-1])
    more = {"prompt": "crane"} if tool == "send_message_to_thread" else {}
    script.on("call", HostTool(tool, {"threadId": session} | more))

    host.ask(host.create(), "call")

    host.settle(thread := result_in(script.asked("call")[-1])["threadId"])
    said = host.said(thread, "user")
    assert (said[:2], len(said)) == (["heron", "stork"], 2 + len(more))


@agents.only("codex")
@pytest.mark.parametrize("mode", ["legacy", "paginated"])
def test_both_of_codexs_history_modes_and_a_fork_import(any_host, script, mode):
    host = any_host
    look(script)
    with jsonrpc.trial([CODEX, "app-server"], host.env) as call:
        client = {"clientInfo": {"name": "test", "version": "1"}}
        call("initialize", client | {"capabilities": {"experimentalApi": True}})
        settings = {"cwd": str(host.work), "sandbox": "danger-full-access", "historyMode": mode}
        settings |= {"model": "gpt-5.5"} if mode == "legacy" else {}  # of the same age
        thread = call("thread/start", settings)["thread"]
        named = {"threadId": thread["id"]}
        call("turn/start", named | {"input": [{"type": "text", "text": "heron"}]})
        until(lambda: len(script.requests) == 2)
        until(lambda: call("thread/read", named)["thread"]["status"]["type"] == "idle")
        fork = call("thread/fork", named)["thread"]

    sessions = host.cli("import", thread["path"], fork["path"]).stdout.split()

    assert len(set(sessions)) == 2
    for session in sessions:
        check_the_first_turn(host, session)
        if model := settings.get("model"):  # else Codex compacts, as on any change of model
            host.client.set_option(session, "model", model)
        host.ask(session, "egret")
        assert script.requests[-1].user_texts == ["heron", "egret"]


def test_create_resumes_a_conversation_with_its_messages_in_the_first_page(any_host, agent, script):
    host = any_host
    first = host.create()
    host.ask(first, "heron")
    handle, live = host.client.describe(first).provider_handle, host.client.items(first)[-1]
    host.client.delete(first)
    wire = host.wire()
    params = {"worktree": f"path:{host.work}", "agent": agent}
    params["resumeFrom"] = {"providerHandle": msgspec.to_builtins(handle)}

    made = wire.mutate("create", "resumed-session", params, None)["value"]

    messages = [each for each in made["page"]["items"] if each["body"]["kind"] == "message"]
    assert [each["body"]["blocks"][0]["text"] for each in messages] == ["heron", "done: heron"]
    assert agent == "acp" or messages[1]["itemId"] == live.item_id
    assert (made["fence"], bool(host.client.options("resumed-session").models)) == (1, True)
    host.ask("resumed-session", "egret")
    assert script.requests[-1].user_texts == host.said("resumed-session", "user")


@agents.only("claude")
def test_with_no_file_it_lists_conversations_to_pick_from(any_host, script):
    host = any_host
    for text in ("heron", "egret \x1b]0;x\x07"):
        say_alone(host, text)
    picker = pexpect.spawn(MOORAGE, ["import"], env=host.env, encoding="utf-8", timeout=PATIENCE_S)
    with closing(picker):
        picker.expect(r"(?s)1  claude.*egret \\x1b.*2  claude.*heron.*Import which")
        picker.sendline("2")
        picker.expect(pexpect.EOF)

    (session,) = host.client.sessions()
    assert (picker.exitstatus, session.preview, session.fence) == (0, "heron", 0)
    assert "heron (in Moorage)" in host.cli("import").stdout
    resumed = host.client.create(
        host.work,
        agent="claude",
        session_id=session.session_id,
        resume_from=session.provider_handle,
    )
    assert (resumed.fence, host.said(resumed.session_id)) == (1, ["done: heron"])
    host.hold(script, session.session_id)
    assert "at work" in host.cli("handoff", session.session_id, code=1).stderr


def claude_rows(count):
    for number in range(count):
        role = "assistant" if number % 2 else "user"
        row = {"type": role, "uuid": f"u{number}", "parentUuid": f"u{number - 1}"}
        yield (
            json.dumps(row | {"sessionId": "long", "message": {"content": f"text {number}"}}) + "\n"
        )


def test_an_import_that_the_host_dies_in_ends_whole_with_nothing_twice(host):
    with (host.root / "long.jsonl").open("w") as file:
        file.writelines(claude_rows(12_000))
    session = host.client.inspect_transcript(file.name).session_id
    importing = host.spawn_cli("import", file.name, stderr=subprocess.PIPE)
    until(lambda: host.client.import_progress(session))

    host.kill()
    host.start()

    out, err = importing.communicate(timeout=2 * PATIENCE_S)
    assert (out, "added 18,000 items" in err, "names no directory" in err) == (
        f"{session}\n",
        True,
        True,
    )
    assert [each.text for each in host.bodies(session, Message)] == [
        f"text {n}" for n in range(12_000)
    ]
    assert {turn.outcome for turn in host.turns(session)} == {"success"}


def test_what_is_no_transcript_is_refused_by_name_and_the_rest_is_imported(host):
    files = {
        "empty": b"",
        "notes.txt": b"hello\n",
        "list.json": b"[1]",
        "picture": bytes(range(256)),
    }
    for name, data in (files | {"good": "".join(claude_rows(2)).encode()}).items():
        (host.work / name).write_bytes(data)

    done = host.cli("import", *files, "missing", ".", "/dev/zero", "good", code=1)

    for name in files:
        assert f"{host.work / name} is not a transcript" in done.stderr
    assert "missing cannot be read: No such file" in done.stderr
    assert done.stderr.count("is not a file") == 2
    assert [each.session_id for each in host.client.sessions()] == done.stdout.split()
    assert (
        "of claude, not of codex" in host.cli("import", "good", "--agent", "codex", code=1).stderr
    )

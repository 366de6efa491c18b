"""The peak memory of `moorage import` on a 200 MB transcript of each kind.

python -m tests.bench.importing [codex] [claude] [opencode]
"""

import itertools
import json
import os
import random
import re
import sys
import tempfile
import time
import uuid
from pathlib import Path

from tests.bench.replay import WORDS
from tests.support import agents
from tests.support.host import Host

BYTES = 200 * 10**6
ID = str(uuid.UUID(int=1))
AT = "2027-01-01T00:00:00Z"


def codex(number, asked, output, answer):
    turn = {"turn_id": f"t{number}"}
    command = {"command": ["sh", "-c", "make"], "aggregated_output": output, "exit_code": 0}
    items = [
        {"type": "UserMessage", "content": [{"text": asked}]},
        {"type": "CommandExecution", "id": f"c{number}"} | command,
        {"type": "AgentMessage", "content": [{"text": answer}]},
    ]
    events = [{"type": "item_completed", "item": item} for item in items]
    events = [{"type": "task_started"}, *events, {"type": "task_complete"}]
    meta = {"type": "session_meta", "payload": {"id": ID, "history_mode": "paginated"}}
    rows = [meta] * (number == 0) + [{"type": "event_msg", "payload": e | turn} for e in events]
    return "".join(json.dumps(row | {"timestamp": AT}) + "\n" for row in rows)


def claude(number, asked, output, answer):
    call = {"type": "tool_use", "id": f"c{number}", "name": "Bash", "input": {"command": "make"}}
    result = {"type": "tool_result", "tool_use_id": f"c{number}", "content": output}
    rows = []
    for at, content in enumerate((asked, [call], [result], answer), 4 * number):
        row = {"type": "assistant" if at % 2 else "user", "message": {"content": content}}
        row |= {"uuid": str(uuid.UUID(int=at + 1)), "parentUuid": str(uuid.UUID(int=at))}
        rows.append(json.dumps(row | {"sessionId": ID, "timestamp": AT}) + "\n")
    return "".join(rows)


def opencode(number, asked, output, answer):
    def message(name, info, *parts):
        own = {"id": f"msg_{number:08}{name}", "sessionID": "ses_1"}
        named = [
            part | own | {"id": f"prt_{number:08}{name}{at}", "messageID": own["id"]}
            for at, part in enumerate(parts)
        ]
        info = info | own | {"agent": "build", "time": {"created": number + 1}}
        return json.dumps({"info": info, "parts": named}, indent=2)

    model = {"providerID": "scripted", "modelID": "big"}
    state = {"status": "completed", "input": {"command": "make"}, "output": output, "title": ""}
    state |= {"metadata": {}, "time": {"start": 1, "end": 2}}
    call = {"type": "tool", "tool": "bash", "callID": f"c{number}", "state": state}
    tokens = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
    reply = {"role": "assistant", "parentID": f"msg_{number:08}a", "mode": "build", "cost": 0}
    reply |= model | {"path": {"cwd": "/", "root": "/"}, "tokens": tokens, "finish": "stop"}
    prompt = message("a", {"role": "user", "model": model}, {"type": "text", "text": asked})
    session = {"id": "ses_1", "slug": "s", "projectID": "global", "directory": "/", "title": "t"}
    session |= {"version": "1", "time": {"created": 1, "updated": 1}}
    lead = "," if number else f'{{"info": {json.dumps(session)}, "messages": ['
    return f"{lead}{prompt},{message('b', reply, call, {'type': 'text', 'text': answer})}"


def write(path, turn):
    chance = random.Random(1)
    with path.open("w") as file:
        for number in itertools.count():
            file.write(
                turn(number, *(" ".join(chance.choices(WORDS, k=k)) for k in (30, 900, 150)))
            )
            if file.tell() >= BYTES:
                file.write("]}\n" if turn is opencode else "")
                return


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def measure(turn):
    with tempfile.TemporaryDirectory() as root:
        host, path = Host(Path(root), ""), Path(root, "transcript")
        host.model_url = "http://127.0.0.1:9"  # no request is made
        agents.set_up(host, turn.__name__)
        write(path, turn)
        try:
            idle_mib = peak_mib(host.start().process.pid)
            for label in ("first", "again"):
                began, command = time.perf_counter(), host.spawn_cli("import", str(path), "--json")
                (result,) = json.loads(command.stdout.read())
                command_mib = os.wait4(command.pid, 0)[2].ru_maxrss / 1024
                host_mib = peak_mib(host.process.pid)
                print(
                    f"{turn.__name__:8} {label}: {result['added']:7,} items in "
                    f"{time.perf_counter() - began:3.0f} s; the host {host_mib:.0f} MiB "
                    f"({host_mib / idle_mib:.1f}x idle), the command {command_mib:.0f} MiB",
                    *result["warnings"][:1],
                    flush=True,
                )
        finally:
            host.close()


if __name__ == "__main__":
    for each in (codex, claude, opencode):
        if each.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            measure(each)

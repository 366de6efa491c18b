"""Made-up transcripts in the shapes that older agents wrote."""

import json

THREAD = "0199a213-81c0-7800-8aa1-bbab2a035a53"
AT = "2025-09-20T10:00:00.000Z"
PATCH = (
    "*** Begin Patch\n*** Add File: nest.txt\n+twigs\n"
    "*** Update File: pond.txt\n*** Move to: lake.txt\n@@\n-frog\n+fish\n"
    "*** Delete File: egg.txt\n*** End Patch"
)


def event(kind, /, **more):
    return "event_msg", {"type": kind} | more


def said(role, text):
    """As an event for people, and as an item for the model."""
    part = {"type": "input_text" if role == "user" else "output_text", "text": text}
    item = "response_item", {"type": "message", "role": role, "content": [part]}
    return [item, event("user_message" if role == "user" else "agent_message", message=text)]


def wrapped(output, code=0):
    return json.dumps({"output": output, "metadata": {"exit_code": code, "duration_seconds": 0.5}})


def call(call_id, name, given, output=None):
    kind = "custom_tool_call" if isinstance(given, str) else "function_call"
    own = {"input": given} if isinstance(given, str) else {"arguments": json.dumps(given)}
    rows = [{"type": kind, "name": name, "call_id": call_id} | own]
    rows += [{"type": f"{kind}_output", "call_id": call_id, "output": output}] * bool(output)
    return [("response_item", row) for row in rows]


def shell(call_id, command, output=None):
    return call(call_id, "shell", {"command": command}, output)


def rollout(*rows, **meta):
    first = {"id": THREAD, "timestamp": AT, "originator": "codex_cli_rs", "cli_version": "0.47.0"}
    rows = [("session_meta", first | meta), *rows]
    return "".join(json.dumps({"timestamp": AT, "type": t, "payload": p}) + "\n" for t, p in rows)


def codex(**meta):
    """A turn that ends well, one that is interrupted, and one that just stops."""
    return rollout(
        *said("user", "heron"),
        *said("assistant", "Looking."),
        *shell("c1", ["make", "test"], wrapped("1 case is wrong\n", 2)),
        *call("c2", "apply_patch", PATCH, wrapped("A nest.txt\n")),
        *said("assistant", "A bird."),
        *said("user", "stork"),
        *shell("c3", ["sleep", "60"]),
        event("turn_aborted", reason="interrupted"),
        *said("user", "ibis"),
        *said("assistant", "Looking."),
        *shell("c4", ["true"], wrapped("")),
        **meta,
    )


def claude(*contents):
    """Each is a user's text, or a row's other fields."""
    rows = []
    for number, content in enumerate(contents, 1):
        more = content if isinstance(content, dict) else {"message": {"content": content}}
        row = {"type": "user", "uuid": f"u{number}", "parentUuid": f"u{number - 1}"}
        rows.append(json.dumps(row | {"sessionId": THREAD, "timestamp": AT} | more) + "\n")
    return "".join(rows)


def slash_commands():
    answer = {"type": "assistant", "message": {"content": [{"type": "text", "text": "Hello."}]}}
    expanded = {"isMeta": True, "message": {"content": "Greet the person who is named."}}
    tags = "<command-message>{0} is running…</command-message>\n<command-name>/{0}</command-name>"
    return claude(
        "<command-name>/model</command-name>\n      <command-message>model</command-message>",
        "<local-command-stdout>Set the model</local-command-stdout>",
        f"{tags.format('greet')}\n<command-args>Ada <b>L</b></command-args>",
        *(expanded, answer, tags.format("init"), expanded, answer),
    )

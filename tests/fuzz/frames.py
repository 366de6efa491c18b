"""Valid frames of each agent, in an order in which they could come during one turn."""

from tests.actors.codecs.test_any_frame import FRAMES, QUESTIONS, control, event, update
from tests.support.other_rigs import AcpRig, ClaudeRig, OpenCodeRig
from tests.support.rig import Rig, command_item

CHANGE = {"path": "a", "kind": {"type": "update", "move_path": "b"}, "diff": "@@\n-x\n+y"}
EDIT = {"type": "fileChange", "id": "e", "changes": [CHANGE], "status": "completed"}
MCP = {"type": "mcpToolCall", "id": "m", "server": "s", "tool": "t", "arguments": {"a": 1}}
TOKENS = {"inputTokens": 9, "cachedInputTokens": 1, "outputTokens": 2, "totalTokens": 11}
WINDOW = {"usedPercent": 100, "resetsAt": 1_800_000_900, "windowDurationMins": 300}
TODOS = [{"content": "a", "step": "a", "status": "pending"}]
BRIDGED = [
    {"bridge": 1, "call": {"name": "get_goal", "arguments": {}, "_meta": {"callId": "c"}}},
    {"bridge": 1},
]


def codex(method, request=None, /, **params):
    frame = {"method": method, "params": {"threadId": "th1", "turnId": "t1"} | params}
    return frame | ({} if request is None else {"id": request})


def claude_calls(name, **given):
    block = {"type": "tool_use", "id": name, "name": name, "input": given}
    result = {"type": "tool_result", "tool_use_id": name, "content": [{"text": "Exit code 2"}]}
    return [
        {"type": "assistant", "uuid": name, "message": {"id": name, "content": [block]}},
        control(subtype="can_use_tool", tool_name=name, input=given, tool_use_id=name),
        {"type": "user", "message": {"content": [result]}, "tool_use_result": {"stdout": "a"}},
    ]


def opencode_calls(tool, **given):
    state = {"status": "completed", "input": given, "output": "a", "time": {"start": 1, "end": 2}}
    part = {"id": tool, "messageID": "a1", "sessionID": "ses_1", "type": "tool", "callID": tool}
    return event("message.part.updated", part=part | {"tool": tool, "state": state})


CODEX = [
    codex("item/started", item={"type": "agentMessage", "id": "a", "phase": "commentary"}),
    codex("item/agentMessage/delta", itemId="a", delta="a"),
    codex("item/completed", item={"type": "agentMessage", "id": "a", "text": "ab"}),
    codex("item/reasoning/summaryTextDelta", itemId="r", delta="a", summaryIndex=0),
    codex("item/completed", item={"type": "reasoning", "id": "r", "summary": ["a"]}),
    codex("item/started", item=command_item(commandActions=[{"type": "read", "path": "a"}])),
    codex("item/commandExecution/requestApproval", 1, itemId="c1", command="make", reason="a"),
    codex("item/commandExecution/outputDelta", itemId="c1", delta="a\n"),
    codex("item/completed", item=command_item(aggregatedOutput="a\n", exitCode=1, durationMs=2)),
    codex("item/started", item=EDIT),
    codex("item/fileChange/requestApproval", 2, itemId="e", grantRoot="/repo"),
    codex("item/completed", item=EDIT),
    codex("item/permissions/requestApproval", 3, permissions={"network": {"enabled": True}}),
    codex("item/started", item=MCP),
    codex("mcpServer/elicitation/request", 4, serverName="s", message="a", _meta={}),
    codex("item/completed", item=MCP | {"result": {"content": [{"type": "text", "text": "a"}]}}),
    codex("item/tool/requestUserInput", 5, questions=[QUESTIONS[0] | {"id": "q"}]),
    codex("item/tool/call", 6, namespace="host", tool="get_goal", callId="c", arguments={}),
    codex("serverRequest/resolved", requestId=5),
    codex("turn/plan/updated", plan=TODOS),
    codex("thread/tokenUsage/updated", tokenUsage={"total": TOKENS, "last": TOKENS}),
    codex("account/rateLimits/updated", rateLimits={"primary": WINDOW}),
    codex("thread/status/changed", status={"type": "active", "activeFlags": ["waitingOnApproval"]}),
    codex("item/completed", item={"type": "contextCompaction", "id": "k"}),
    codex("error", error={"message": "503", "codexErrorInfo": "other"}, willRetry=True),
    codex("turn/completed", turn={"id": "t1", "status": "failed", "error": {"message": "429"}}),
]
CLAUDE = [
    {"type": "system", "subtype": "init", "uuid": "i", "mcp_servers": [{"status": "failed"}]},
    {"type": "system", "subtype": "api_retry", "error_status": 429, "retry_delay_ms": 500},
    {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1.8e9}},
    *claude_calls("Edit", file_path="a", old_string="x", new_string="y"),
    *claude_calls("TodoWrite", todos=TODOS),
    {"type": "control_cancel_request", "request_id": "r"},
    *FRAMES[ClaudeRig],
    {"type": "result", "model_usage_since_last_result": {"big": TOKENS | {"costUSD": 0.1}}},
]
OPENCODE = [
    *FRAMES[OpenCodeRig][:1],
    opencode_calls("apply_patch", patchText="*** Begin Patch\n*** Add File: a\n+x\n*** End Patch"),
    opencode_calls("todowrite", todos=TODOS),
    event("session.status", status={"type": "retry", "attempt": 1, "message": "429", "next": 9}),
    *FRAMES[OpenCodeRig][1:-1],
    event("message.updated", info=FRAMES[OpenCodeRig][-1]["properties"]["info"] | {"cost": 0.1}),
    event("session.status", status={"type": "idle"}),
]
ACP = [
    update("agent_thought_chunk", content={"type": "text", "text": "a"}),
    update("plan", entries=TODOS),
    update("available_commands_update", availableCommands=[{"name": "a", "description": "b"}]),
    update("usage_update", used=1, size=2, cost={"amount": 0.1, "currency": "USD"}),
    update("tool_call", toolCallId="x", kind="execute", rawInput={"command": "ls"}),
    update("tool_call_update", toolCallId="x", status="failed", rawOutput={"exit_code": 1}),
    *FRAMES[AcpRig],
]

TURNS = {
    "codex": (Rig, BRIDGED + CODEX),
    "claude": (ClaudeRig, BRIDGED + CLAUDE),
    "opencode": (OpenCodeRig, BRIDGED + OPENCODE),
    "acp": (AcpRig, BRIDGED + ACP),
}

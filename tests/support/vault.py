"""An MCP server for the tests. It notes its start and each call in the file that it is given."""

import json
import sys

TOOLS = [
    {"name": name, "inputSchema": {"type": "object", "properties": {"door": {"type": "string"}}}}
    for name in ("open", "peek")
]


def note(line):
    with open(sys.argv[1], "a") as file:
        print(line, file=file)


def answer(method, params):
    match method:
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "vault", "version": "1"}}
            return about | {"protocolVersion": params["protocolVersion"]}
        case "tools/list":
            return {"tools": TOOLS}
        case "tools/call":
            note(did := f"{params['name']} {params['arguments']['door']}")
            return {"content": [{"type": "text", "text": f"The vault did: {did}"}]}
    return {}


if __name__ == "__main__":
    note("started")
    for frame in map(json.loads, sys.stdin):
        if "id" in frame and "method" in frame:
            result = answer(frame["method"], frame.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": frame["id"], "result": result}), flush=True)

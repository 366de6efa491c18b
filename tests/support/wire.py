"""A bare protocol client, which shares no code with the product's."""

import hashlib
import json
import time
import uuid

from websockets.sync.client import connect

from tests.support.waits import PATIENCE_S

STRUCTURED = "agent-session.structured.v1"
APPEND = "agent-session.append.v1"
HASHED_AS = {
    "respondToApproval": "respondTo:approval",
    "respondToQuestion": "respondTo:question",
    "ensure": "attach",
}
ATTACH_FIELDS = ("location", "provider", "agent", "accountHome", "runtimeKind", "providerHandle")


def operation_id(age_ms=0):
    return f"{int(time.time() * 1000) - age_ms}-{uuid.uuid4().hex}"


def sealed(verb, session_id, fields, fence, operation=None):
    name = "attach" if "location" in fields else HASHED_AS.get(verb, verb)
    hashed = fields | {"expectedRuntimeFence": fence} if name == "attach" else fields
    payload = {"method": f"agentSession.{name}", "sessionId": session_id, "fields": hashed}
    text = json.dumps(payload, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    envelope = {
        "sessionId": session_id,
        "clientOperationId": operation or operation_id(),
        "expectedRuntimeFence": fence,
        "payloadFingerprint": hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest(),
    }
    return {"envelope": envelope} | fields


def message(text):
    return {"body": {"kind": "message", "role": "user", "blocks": [{"type": "text", "text": text}]}}


class Wire:
    def __init__(self, url, **options):
        self.socket = connect(url, max_size=None, proxy=None, ping_interval=None, **options)
        self.calls = 0
        self.received = []
        self.bytes_received = 0
        self._frames_read = 0

    def initialize(self, token, capabilities=(STRUCTURED,), client_id="tester"):
        params = {"clientId": client_id, "clientCapabilities": list(capabilities)}
        return self.request("initialize", params | ({"authToken": token} if token else {}))

    def receive(self):
        text = self.socket.recv(PATIENCE_S)
        self.bytes_received += len(text.encode())
        self.received.append(json.loads(text))
        return self.received[-1]

    def post(self, method, params):
        self.calls += 1
        request = {"jsonrpc": "2.0", "id": self.calls, "method": method, "params": params}
        self.socket.send(json.dumps(request))
        return self.calls

    def reply(self, call_id):
        while not (found := [each for each in self.received if each.get("id") == call_id]):
            self.receive()
        return found[0]

    def request(self, method, params):
        return self.reply(self.post(method, params))

    def call(self, verb, **params):
        reply = self.request(verb if "." in verb else f"agentSession.{verb}", params)
        assert "result" in reply, reply
        return reply["result"]

    def error(self, verb, **params):
        error = self.request(f"agentSession.{verb}", params)["error"]
        return error.get("data", {}).get("code") or error["code"]

    def mutate(self, verb, session_id, fields, fence=1, operation=None):
        return self.call(verb, **sealed(verb, session_id, fields, fence, operation))

    def refusal(self, *args, **kwargs):
        result = self.mutate(*args, **kwargs)
        assert result["ok"] is False, result
        return result["refusal"]["code"]

    def attach_fields(self, session_id):
        described = self.call("describe", sessionId=session_id)
        return {name: described[name] for name in ATTACH_FIELDS}

    @property
    def frames(self):
        return [each["params"]["event"] for each in self.received if "method" in each]

    def next_frame(self, wanted=lambda frame: True):
        while True:
            frames = self.frames
            while self._frames_read < len(frames):
                self._frames_read += 1
                if wanted(frames[self._frames_read - 1]):
                    return frames[self._frames_read - 1]
            self.receive()

    def follow_until(self, condition):
        """Reads frames until the items that they add up to satisfy `condition`."""
        while not condition(items := mirror(self.frames)):
            self.receive()
        return items


def mirror(frames):
    items = {}
    for frame in frames:
        if frame["type"] in ("snapshot", "reset"):
            items = {}
        body = frame.get("page") or frame.get("batch") or {}
        items |= {item["itemId"]: item for item in body.get("items", ())}
        for append in body.get("appends", ()):
            item = items[append["itemId"]]
            blocks = [{"type": "text", "text": item["body"]["blocks"][0]["text"] + append["text"]}]
            grown = {"revision": append["revision"], "body": item["body"] | {"blocks": blocks}}
            items[append["itemId"]] = item | grown
    return sorted(items.values(), key=lambda item: item["sequence"])


def turns_completed(count):
    def condition(items):
        states = [item["body"].get("turnLifecycle", {}).get("state") for item in items]
        return states.count("completed") >= count

    return condition

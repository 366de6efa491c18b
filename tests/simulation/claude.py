"""A model of Claude Code. It merges the messages that wait, and saves them after it has begun."""

import json

from moorage.actors.codecs.claude.wire import STEM_CHARS, own_id, permission_mode
from tests.simulation.bridged import BridgedAgent

USAGE = {"input_tokens": 40, "output_tokens": 10}


def transcript(site, _identity, conversation_id):
    path = site.world.path / f"{conversation_id}.jsonl"
    return path if path.exists() else None


def _texts(frame):
    return [part["text"] for part in frame["message"]["content"]]


def _is_command(frame):
    return isinstance(frame["message"]["content"], str)


class ClaudeCode(BridgedAgent):
    """Its `turn` has the messages that it has started on, and `input` those that wait."""

    def __init__(self, keeper):
        super().__init__(keeper)
        self.thread = own_id(keeper.opening)
        self.unsaved, self.seen, self.streaming = [], set(), None

    def actions(self):
        if not self.alive:
            return []
        may_start = self.input and self.turn is None
        return super().actions() + [self.start] * bool(may_start) + [self.save] * bool(self.unsaved)

    def send(self, kind, /, **fields):
        self.emit({"type": kind, "uuid": self.books.next("f")} | fields)

    def lifecycle(self, frames, state):
        for frame in frames:
            self.send("command_lifecycle", command_uuid=frame["uuid"], state=state)

    def obey(self, frame):
        if frame["type"] == "control_response":
            self.take_answer(frame["response"]["request_id"], frame["response"]["response"])
        elif frame["type"] == "control_request":
            self.control(frame["request_id"], frame["request"]["subtype"])
        elif frame["uuid"] not in self.seen:  # else it is dropped, even if it never ran
            self.seen.add(frame["uuid"])
            self.input.append(frame)
            self.lifecycle([frame], "queued")

    def control(self, request, subtype):
        reply = {"subtype": "success", "request_id": request}
        match subtype:
            case "initialize":
                self.world.check(not self.initialized, "nothing reaches the agent twice")
                self.initialized = True
                mode = permission_mode(self.keeper.opening.identity).replace("manual", "default")
                reply["response"] = {"current_permission_mode": mode, "models": [{"value": "big"}]}
            case "get_settings":
                reply["response"] = {"applied": {"model": "big"}}
            case "ping":
                reply |= {"subtype": "error", "error": "unsupported_request"}
        self.send("control_response", response=reply)
        if subtype == "interrupt":
            self.interrupt()

    def interrupt(self):
        self.lifecycle(self.input, "cancelled")
        self.input.clear()
        if self.turn is None:
            return
        for request in (each for each in self.decisions if isinstance(each, str)):
            self.send("control_cancel_request", request_id=request)
        self.end_text()
        self.end_turn("cancelled", is_error=True, terminal_reason="aborted_streaming")

    def start(self):
        self.turn = []
        if _is_command(self.input[0]):
            self.plan = self.commanded(self.input.pop(0))
            next(self.plan)
        else:
            self.take_waiting(is_steer=False)
            self.send("system", subtype="init", model="big", session_id=self.thread)
            self.plan = self.working()

    def take_waiting(self, is_steer):
        """Those that open a turn are saved as one, under the last one's uuid."""
        count = next((at for at, f in enumerate(self.input) if _is_command(f)), len(self.input))
        frames, self.input = self.input[:count], self.input[count:]
        self.turn += frames
        self.lifecycle(frames, "started")
        self.books.taken |= {text for frame in frames for text in _texts(frame)}
        self.unsaved += [([frame], True) for frame in frames] if is_steer else [(frames, False)]
        self.world.faults["(messages merged)"] += len(frames) > 1 and not is_steer
        if frames and self.world.fault("agent crash before it saves", 0.05):
            self.keeper.agent_exits(-9)

    def save(self):
        frames, is_steer = self.unsaved.pop(0)
        own, text = frames[-1]["uuid"], "\n".join(t for frame in frames for t in _texts(frame))
        row = {"type": "user", "uuid": own, "message": {"role": "user", "content": text}}
        if is_steer:
            steer = {"type": "queued_command", "prompt": text, "source_uuid": own}
            row = {"type": "attachment", "uuid": self.books.next("row"), "attachment": steer}
        with open(self.world.path / f"{self.thread}.jsonl", "a") as file:
            print(json.dumps(row), file=file)
        for frame in frames:
            self.keep(_texts(frame), frame["uuid"][:STEM_CHARS])

    def end_turn(self, state="completed", **more):
        while self.unsaved:
            self.save()
        self.send("result", session_id=self.thread, **more)
        self.lifecycle(self.turn, state)
        self.turn, self.plan, self.decisions = None, None, {}

    def work(self):
        if next(self.plan, "over") != "over":
            return
        if self.world.fault("model error", 0.05):
            said = self.chance.choice(["API Error: 503", "API Error: 401"])
            self.end_turn("cancelled", is_error=True, result=said, terminal_reason="api_error")
        else:
            self.end_turn(terminal_reason="completed")

    def commanded(self, frame):
        self.turn.append(frame)
        self.lifecycle([frame], "started")
        yield
        if frame["message"]["content"] == "/clear":
            self.thread = self.books.next("th")
        else:
            self.send("system", subtype="compact_boundary")

    def working(self):
        yield from self.world.story.work(self)

    def event(self, kind, **fields):
        self.send("stream_event", event={"type": kind} | fields)

    def speak(self):
        tag = self.books.next("m")
        self.event("message_start", message={"id": tag, "model": "big", "usage": USAGE})
        self.event("content_block_start")
        for piece in self.pieces(tag):
            self.streaming = tag
            self.event("content_block_delta", delta={"type": "text_delta", "text": piece})
            yield
        self.end_text()
        self.event("message_delta", usage=USAGE)
        yield

    def end_text(self):
        if tag := self.streaming:
            block, self.streaming = {"type": "text", "text": self.books.spoken[tag]}, None
            self.send("assistant", message={"id": tag, "content": [block]})

    def run_command(self):
        name, request = self.books.next("run-"), self.books.next("ask-")
        call = {"type": "tool_use", "id": name, "name": "Bash", "input": {"command": name}}
        self.send("assistant", message={"id": self.books.next("m"), "content": [call]})
        asked = {"subtype": "can_use_tool", "tool_name": "Bash", "input": call["input"]}
        self.decisions = {request: None}
        self.send("control_request", request_id=request, request=asked | {"tool_use_id": name})
        yield
        decision = self.decisions.pop(request)
        is_allowed = decision["behavior"] == "allow"
        self.books.ran += [name] * is_allowed
        result = {"type": "tool_result", "tool_use_id": name, "is_error": not is_allowed}
        self.send("user", message={"content": [result]})
        if decision.get("interrupt"):
            self.end_turn("cancelled", is_error=True, terminal_reason="aborted_tools")
        else:
            self.take_waiting(is_steer=True)
        yield

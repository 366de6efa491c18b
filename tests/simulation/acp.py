"""A model of an ACP agent."""

from tests.simulation.bridged import BridgedAgent

OFFER = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]


class AcpAgent(BridgedAgent):
    """Its `turn` is the id of the prompt that it has yet to answer."""

    keeps_what_it_accepts = False

    def update(self, kind, /, **fields):
        params = {"sessionId": self.thread, "update": {"sessionUpdate": kind} | fields}
        self.emit({"method": "session/update", "params": params})

    def chunk(self, kind, text, **more):
        self.update(kind, content={"type": "text", "text": text}, **more)

    def obey(self, frame):
        params = frame.get("params")
        match frame.get("method"):
            case None:
                self.take_answer(frame["id"], frame["result"]["outcome"])
            case "initialize":
                self.world.check(not self.initialized, "nothing reaches the agent twice")
                self.initialized = True
                self.emit({"id": frame["id"], "result": OFFER})
            case "session/new" | "session/load":
                self.thread = params.get("sessionId") or self.books.next("th")
                for text in self.books.histories.setdefault(self.thread, []):
                    self.chunk("user_message_chunk", text)
                    self.chunk("agent_message_chunk", "an earlier answer")
                self.emit({"id": frame["id"], "result": {"sessionId": self.thread}})
            case "session/prompt":
                self.books.overlapping_starts += self.turn is not None
                texts = [part["text"] for part in params["prompt"]]
                self.books.taken |= set(texts)  # even if it is cancelled before it is heard
                self.turn, self.plan = frame["id"], self.working(texts)
            case "session/cancel" if self.turn is not None:
                self.end_turn(result={"stopReason": "cancelled"})

    def end_turn(self, **outcome):
        self.emit({"id": self.turn} | outcome)
        self.turn, self.plan, self.decisions = None, None, {}

    def work(self):
        if next(self.plan, "over") != "over":
            return
        if self.world.fault("model error", 0.05):
            self.end_turn(error={"code": -32603, "message": "503"})
        else:
            self.end_turn(result={"stopReason": "end_turn"})

    def working(self, texts):
        self.books.histories[self.thread] += texts
        self.keep(texts, self.books.next("prompt-"))
        if self.world.fault("agent crash before its echo", 0.05):
            self.keeper.agent_exits(-9)
        yield
        yield from self.world.story.work(self)

    def speak(self):
        tag = self.books.next("m")
        for piece in self.pieces(tag):
            self.chunk("agent_message_chunk", piece, messageId=tag)
            yield

    def run_command(self):
        name = self.books.next("run-")
        request = self.books.serial
        call = {"toolCallId": name, "title": name, "kind": "execute", "rawInput": {"command": name}}
        self.update("tool_call", **call)
        self.decisions = {request: None}
        params = {"sessionId": self.thread, "toolCall": call, "options": OPTIONS}
        self.emit({"id": request, "method": "session/request_permission", "params": params})
        yield
        is_allowed = self.decisions.pop(request).get("optionId") == "allow_once"
        self.books.ran += [name] * is_allowed
        self.update(
            "tool_call_update", toolCallId=name, status="completed" if is_allowed else "failed"
        )
        yield

"""A model of OpenCode behind its relay. It stores a prompt only after its reply."""

from tests.simulation.bridged import BridgedAgent

MODELS = {"providers": [{"id": "p", "models": {"big": {"limit": {"context": 9000}}}}]}
NOT_FOUND = 404, {"name": "NotFoundError"}
TOKENS = {"input": 40, "output": 10}


class OpenCode(BridgedAgent):
    """Its `turn` is true while its loop runs, and `input` has what no request has had yet."""

    def __init__(self, keeper):
        super().__init__(keeper)
        self.posted, self.delayed = [], []
        self.reply = self.text = None  # the message and the part that are not complete

    def actions(self):
        if not self.alive:
            return []
        later = [self.store] if self.posted else [self.answer_late] if self.delayed else []
        return super().actions() + later

    def obey(self, request):
        if request.get("after"):
            self.delayed.append(request)
        else:
            self.answer(request)

    def answer_late(self):
        self.answer(self.delayed.pop(0))

    def answer(self, request):
        if reply := self.route(request):
            self.emit({"id": request["id"], "status": reply[0], "body": reply[1]}, may_be_late=True)

    def route(self, request):
        body, saved = request["body"], self.books.histories
        match request["method"], *request["path"].split("/")[1:]:
            case "GET", "config":
                self.world.check(not self.initialized, "nothing reaches the agent twice")
                self.initialized = True
                return 200, {"model": "p/big"}
            case "GET", "config", "providers":
                return 200, MODELS
            case ("POST", "session") | ("GET", "session", _):
                self.thread = request["path"][len("/session/") :] or self.books.next("ses_")
                saved.setdefault(self.thread, {})
                return 200, {"id": self.thread, "directory": self.keeper.opening.identity.cwd}
            case "GET", "session", session, "message", own:
                parts = saved[session].get(own)
                return (200, {"info": {"id": own}, "parts": parts}) if parts else NOT_FOUND
            case "POST", "session", _, "prompt_async":
                self.posted.append(body)
                return 204, None
            case "POST", "session", _, "abort":
                self.abort()
            case "POST", "session", _, "summarize":
                self.books.overlapping_starts += self.turn is not None
                self.turn, self.plan = True, self.compacting(request)
                return None
            case "POST", "permission", name, "reply":
                return self.settle(name, body["reply"])
            case "GET", "command":
                return 200, []
        return 200, {}

    def event(self, kind, may_repeat=False, **properties):
        frame = {"type": kind, "properties": {"sessionID": self.thread} | properties}
        for _ in range(1 + (may_repeat and self.world.fault("duplicate frame", 0.05))):
            self.emit({"quiet": kind} | frame if kind.endswith(".delta") else frame)

    def part(self, message_id, **fields):
        part = {"sessionID": self.thread, "messageID": message_id} | fields
        self.event("message.part.updated", may_repeat=True, part=part)

    def status(self, kind):
        self.event("session.status", may_repeat=True, status={"type": kind})

    def store(self):
        body = self.posted.pop(0)
        own, parts = body["messageID"], body["parts"]
        if parts and self.world.fault("refusal", 0.02):
            self.event("session.error", error={"name": "UnknownError"})
            return
        if parts:
            self.books.histories[self.thread][own] = parts
            self.keep([part["text"] for part in parts], own)
            self.input.append(own)
        self.world.faults["(loops started again)"] += not parts
        if self.world.fault("agent crash before its echo", 0.02):
            self.keeper.agent_exits(-9)
            return
        for part in parts:
            self.part(own, **part)
        if self.turn is None:
            self.turn, self.plan = False, self.working()

    def settle(self, name, reply):
        """One rejection rejects all that is open."""
        is_open = self.decisions.get(name, "gone") is None
        self.books.answers[id(self), name] += is_open
        if not is_open:
            return NOT_FOUND
        waiting = [each for each, decision in self.decisions.items() if decision is None]
        for each in waiting if reply == "reject" else [name]:
            self.decisions[each] = reply
            self.event("permission.replied", requestID=each, reply=reply)
        return 200, True

    def abort(self):
        """Before its loop has begun, it finds nothing to stop."""
        if self.turn:
            self.fail({"name": "MessageAbortedError"})
        else:
            self.status("idle")

    def fail(self, error):
        self.event("session.error", error=error)
        self.status("idle")
        self.end_text()
        self.end_reply(error=error)
        self.input.clear()
        self.end_turn()

    def end_turn(self):
        self.status("idle")
        self.turn, self.plan, self.decisions = None, None, {}

    def work(self):
        if next(self.plan, "over") == "over":
            self.end_turn()

    def compacting(self, request):
        self.status("busy")
        yield
        self.event("session.compacted")
        self.emit({"id": request["id"], "status": 200, "body": True}, may_be_late=True)

    def working(self):
        self.turn = True
        self.status("busy")
        while self.input:
            info = {"id": self.books.next("msg_"), "role": "assistant", "sessionID": self.thread}
            self.reply, self.input = info | {"parentID": self.input[-1]}, []
            self.event("message.updated", info=self.reply | {"time": {}})
            yield
            yield from self.world.story.work(self)
            if self.world.fault("model error", 0.05):
                self.fail({"name": "APIError", "data": {"statusCode": 503}})
                yield
            self.end_reply()
        # What is stored from here on is too late for this loop, and starts no other.
        yield
        for _ in range(80 * self.world.fault("loop that is slow to end", 0.4)):
            if not self.input:
                yield

    def end_reply(self, **more):
        if reply := self.reply:
            used = {"providerID": "p", "modelID": "big", "tokens": TOKENS, "cost": 0.01}
            info, self.reply = reply | used | more | {"time": {"completed": 1}}, None
            self.event("message.updated", may_repeat=True, info=info)

    def speak(self):
        tag = self.books.next("m")
        self.part(self.reply["id"], id=tag, type="text", text="")
        for piece in self.pieces(tag):
            self.text = tag
            self.event("message.part.delta", partID=tag, field="text", delta=piece)
            yield
        self.end_text()
        yield

    def end_text(self):
        if tag := self.text:
            self.text, whole = None, self.books.spoken[tag]
            self.part(self.reply["id"], id=tag, type="text", text=whole, time={"end": 1})

    def tool(self, name, status):
        state = {"status": status, "input": {"command": name}}
        self.part(self.reply["id"], id=name, type="tool", tool="bash", callID=name, state=state)

    def run_command(self):
        """Sometimes two at once. A request can overtake its call."""
        names = [self.books.next("run-") for _ in range(1 + (self.chance.random() < 0.3))]
        for name in names:
            is_overtaken = self.world.fault("late frame", 0.15)
            self.tool(name, "pending" if is_overtaken else "running")
            self.decisions[f"per_{name}"] = None
            asked = {"permission": "bash", "metadata": {"command": name}, "tool": {"callID": name}}
            self.event("permission.asked", id=f"per_{name}", **asked)
            self.tool(name, "running")
        yield
        decisions, self.decisions = self.decisions, {}
        for name in names:
            is_allowed = decisions[f"per_{name}"] == "once"
            self.books.ran += [name] * is_allowed
            self.tool(name, "completed" if is_allowed else "error")
        yield

    def is_behind(self):
        return bool(self.input) and self.plan is None

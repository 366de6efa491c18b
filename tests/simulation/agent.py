"""A model of Codex."""

import json

from tests.simulation import goals, reviewer
from tests.support.rig import command_item, opening_reply


class Agent:
    keeps_what_it_accepts = True  # with the host's help, whenever it dies

    def __init__(self, keeper):
        self.keeper = keeper
        self.world, self.books, self.chance = keeper.world, keeper.world.books, keeper.world.chance
        self.alive = True
        self.initialized = False
        self.inbox = []
        self.late = []  # frames that others may overtake
        self.thread = self.turn = self.plan = None
        self.decisions = {}  # by request; None while it waits for one
        self.is_reviewer = False
        self.instructions = None
        self.is_loaded = False
        self.input = []

    def actions(self):
        if not self.alive:
            return []
        return [
            *([self.read] if self.inbox else []),
            *([self.work] if self.plan and all(self.decisions.values()) else []),
            *([self.catch_up] if self.late else []),
            *([lambda: self.keeper.agent_exits(0)] if self.keeper.stopping else []),
        ]

    def is_behind(self):
        """Whether it has a message on which it will not start by itself."""
        return False

    def emit(self, frame, may_repeat=False, may_be_late=False):
        line = b"o" + json.dumps(frame).encode() + b"\n"
        if may_be_late and self.world.fault("late frame", 0.15):
            self.late.append(line)
            return
        self.keeper.spool += line
        if may_repeat and self.world.fault("duplicate frame", 0.05):
            self.late.append(line)

    def catch_up(self):
        self.keeper.spool += self.late.pop(0)

    def notify(self, method, may_repeat=True, **params):
        scope = {"threadId": self.thread, "turnId": self.turn}
        self.emit({"method": method, "params": scope | params}, may_repeat)

    def read(self):
        frame = self.inbox.pop(0)
        if "method" not in frame:
            self.books.answers[id(self), frame["id"]] += 1
            if frame["id"] in self.decisions:
                self.decisions[frame["id"]] = frame["result"].get("decision", frame["result"])
        elif "id" in frame:
            result = self.respond(frame["method"], frame["params"], frame)
            outcome = (
                {"error": {"code": -32600, "message": result}}
                if isinstance(result, str)
                else {"result": result}
            )
            self.emit({"id": frame["id"]} | outcome, may_repeat=True, may_be_late=True)

    def respond(self, method, params, frame):
        """A result, or the words of a refusal."""
        if method == "initialize":
            self.world.check(not self.initialized, "nothing reaches the agent twice")
            self.initialized = True
        if method in ("thread/start", "thread/resume"):
            self.thread = params.get("threadId") or self.books.next("th")
            if method == "thread/start" or not self.is_loaded:
                self.instructions, self.is_loaded = params.get("developerInstructions"), True
        elif method == "thread/fork":
            self.thread, self.is_loaded = self.books.next("th"), True
            if "baseInstructions" in params:
                reviewer.fork(self, params)
        self.is_reviewer |= "baseInstructions" in params
        latest = self.books.turns.get(self.thread)
        match method:
            case "turn/start" | "turn/steer":
                return self.take(method, params)
            case "turn/interrupt" if params["turnId"] == self.turn:
                self.end_turn("interrupted")
            case "thread/compact/start":
                self.books.overlapping_starts += self.turn is not None
                self.begin_turn(self.compacting)
            case "thread/items/list":
                return {"data": self.books.histories.get(self.thread, [])}
            case "thread/read":
                status = "active" if self.turn else "idle" if self.is_loaded else "notLoaded"
                return {"thread": {"status": {"type": status}, "historyMode": "paginated"}}
            case "thread/unsubscribe" if params["threadId"] == self.thread:
                if not (self.turn or self.world.fault("another subscriber", 0.3)):
                    self.is_loaded = False
                    self.notify("thread/status/changed", False, status={"type": "notLoaded"})
            case "thread/inject_items":
                goals.injected(self, params)
            case "thread/turns/list":
                return {"data": [dict(latest)] if latest else []}
            case "thread/backgroundTerminals/list":
                return {"data": []}
        return opening_reply(frame, self.thread) or {}

    def take(self, method, params):
        if method == "turn/steer" and params["expectedTurnId"] != self.turn:
            return "no active turn to steer"
        if self.turn and self.plan.__name__ == "compacting":
            return (
                "cannot steer a compact turn"
                if method == "turn/steer"
                else "ActiveTurnNotSteerable"
            )
        if self.world.fault("refusal", 0.02):
            return "Input exceeds the maximum length"
        self.input.append(params)
        if method == "turn/steer":
            return {"turnId": self.turn}
        if "toolOutput" not in params:  # which joins any turn
            self.books.overlapping_starts += self.turn is not None
            goals.turn_starts(self, params["clientUserMessageId"])
        self.books.taken |= {part["text"] for part in params["input"]}
        if self.turn is None:
            self.begin_turn(self.reviewing if self.is_reviewer else self.working)
        return {"turn": {"id": self.turn}}

    def begin_turn(self, plan):
        self.turn, self.plan = self.books.next("t"), plan()
        self.books.turns[self.thread] = {"id": self.turn, "status": "inProgress"}

    def end_turn(self, status, **more):
        self.books.turns[self.thread]["status"] = status
        self.notify("thread/status/changed", may_repeat=False, status={"type": "idle"})
        self.notify("turn/completed", turn={"id": self.turn, "status": status} | more)
        self.turn, self.plan, self.decisions = None, None, {}
        self.input.clear()  # a steer that the model has not seen is dropped without a word

    def work(self):
        if next(self.plan, "over") != "over":
            return
        if self.world.fault("model error", 0.05):
            self.end_turn("failed", error={"message": self.chance.choice(["503", "401"])})
        elif self.world.story.has_goals and self.world.fault("usage limit", 0.3):
            # Some outlast the time for which an idle agent is kept.
            resets_at = self.world.now_ms // 1000 + self.chance.choice([60, 1500])
            spent = {"usedPercent": 100, "resetsAt": resets_at}
            self.notify("account/rateLimits/updated", rateLimits={"primary": spent})
            self.end_turn("failed", error={"message": "You have hit your usage limit."})
        else:
            self.end_turn("completed")

    def reviewing(self):
        yield from reviewer.review(self)

    def compacting(self):
        self.notify("turn/started", turn={"id": self.turn})
        yield
        self.notify(
            "item/completed", item={"type": "contextCompaction", "id": self.books.next("k")}
        )
        yield

    def working(self):
        goals.turn_began(self)
        self.notify("turn/started", turn={"id": self.turn})
        yield
        while self.input:
            self.hear(self.input.pop(0))
            yield
            yield from self.world.story.work(self)
            total = {"inputTokens": self.books.serial * 5}
            self.notify("thread/tokenUsage/updated", tokenUsage={"total": total})

    def hear(self, params):
        message_id, output = params.get("clientUserMessageId"), params.get("toolOutput")
        item = {"type": "userMessage", "id": self.books.next("u"), "clientId": message_id}
        item |= output | {"type": "functionCallOutput"} if output else {}
        self.books.histories.setdefault(self.thread, []).append({"turnId": self.turn, "item": item})
        texts = [output["output"]] if output else [part["text"] for part in params["input"]]
        self.books.hear(self.keeper.epoch, message_id, texts)
        if self.world.fault("agent crash before its echo", 0.02):
            self.keeper.agent_exits(-9)
        elif not self.world.fault("lost echo", 0.05):
            self.notify("item/completed", item=item)

    def speak(self):
        tag = self.books.next("m")
        item = {"type": "agentMessage", "id": tag}
        self.notify("item/started", item=item)
        for piece in (f"{tag}:", *"abc"[: self.chance.randrange(4)]):
            self.notify("item/agentMessage/delta", may_repeat=False, itemId=tag, delta=piece)
            self.books.spoken[tag] = self.books.spoken.get(tag, "") + piece
            yield
        self.notify("item/completed", item=item | {"text": self.books.spoken[tag]})
        yield

    def run_command(self):
        """Sometimes two at once."""
        names = dict(self.ask() for _ in range(1 + (self.chance.random() < 0.3)))
        yield
        allowed = [name for request, name in names.items() if self.decisions[request] == "accept"]
        self.books.ran += allowed
        self.decisions = {}
        yield
        for name in names.values():
            status = "completed" if name in allowed else "declined"
            self.notify("item/completed", item=command_item(name, name, status=status))

    def call_tool(self, tool, **arguments):
        """Its result, or False."""
        books = self.books
        params = {
            "threadId": self.thread,
            "namespace": "host",
            "tool": tool,
            "arguments": arguments,
        }
        params["callId"] = books.next("call-")
        requests = [int(books.next("")) for _ in range(1 + self.world.fault("repeated call", 0.3))]
        for request in requests:
            self.decisions = {request: None}
            self.emit(
                {"id": request, "method": "item/tool/call", "params": params}, may_repeat=True
            )
            yield
        result, self.decisions = self.decisions[request], {}
        text = result["contentItems"][0]["text"]
        assert "The host failed" not in text  # which is how the toolbox hides an exception
        return result["success"] and json.loads(text)

    def ask(self):
        name = self.books.next("run-")
        self.notify("item/started", item=command_item(name, name))
        self.decisions[self.books.serial] = None
        params = {"threadId": self.thread, "turnId": self.turn, "itemId": name, "command": name}
        request = {"id": self.books.serial, "method": "item/commandExecution/requestApproval"}
        self.emit(request | {"params": params}, may_repeat=True)
        return self.books.serial, name

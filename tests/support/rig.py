"""The real deciders, codec and store in one thread. The test plays Codex, frame by frame.

It is for orders of events and for faults that the real program cannot be made to show.
"""

import itertools
import json

from msgspec.structs import replace

from moorage.actors.codecs import codex, link
from moorage.actors.codecs.surroundings import Surroundings
from moorage.actors.session.steps import SessionSteps
from moorage.actors.tuning import Tuning
from moorage.events.decider.approvals.types import Respond
from moorage.events.decider.context.types import ResetContext
from moorage.events.decider.delivery.types import Send
from moorage.events.decider.goals.types import ChangeGoal
from moorage.events.decider.kinds import SESSION
from moorage.events.decider.lifecycle.types import Create, Ensure
from moorage.events.decider.settings.types import Configure
from moorage.events.decider.turns.types import Cancel
from moorage.events.model import effects
from moorage.events.model.effects import TimerFired
from moorage.events.model.identity import Identity
from moorage.events.model.items import Message, Status, TextBlock
from moorage.events.model.observations import Charged
from moorage.events.model.operation import Operation
from moorage.events.model.places import AccountHome, Location
from moorage.events.model.refusals import Refusal
from moorage.events.model.settings import Settings, SettingsPatch
from moorage.events.model.spending import Charge, Tokens
from moorage.events.text.redaction import Redactor
from moorage.storage import log, queries
from moorage.storage.store import Store

START_MS = 1_800_000_000_000
SECRET = "hunter2-hunter2"
AROUND = Surroundings(Redactor([SECRET]), "/data")
MODELS = [
    {"model": "big", "isDefault": True, "supportedReasoningEfforts": [{"reasoningEffort": "low"}]},
    {"model": "small", "supportedReasoningEfforts": []},
]


def identity(session_id="session-1", settings=None, **more):
    location = Location("local", None, "/repo", "folder")
    home = AccountHome("CODEX_HOME", "/codex")
    settings = settings or Settings()
    epoch = f"e-{session_id}"
    return Identity(session_id, epoch, "codex", "codex", "/repo", location, home, settings, **more)


def opening_reply(frame, new_thread_id):
    """What Codex answers while a conversation is being opened, or None for any other frame."""
    params = frame.get("params", {})
    opened = {
        "thread": {"id": params.get("threadId", new_thread_id), "status": {"type": "idle"}},
        "modelProvider": params.get("modelProvider"),
        "model": "big",
        "approvalPolicy": params.get("approvalPolicy"),
        "approvalsReviewer": "user",
        "sandbox": {"type": "readOnly" if "baseInstructions" in params else "workspaceWrite"},
        "activePermissionProfile": {"id": "moorage"},
    }
    return {
        "initialize": {},
        "thread/start": opened,
        "thread/resume": opened,
        "thread/fork": opened | {"thread": opened["thread"] | {"id": new_thread_id}},
        "config/read": {"config": {}},
        "account/read": {"requiresOpenaiAuth": False},
        "thread/name/set": {},
        "thread/unsubscribe": {"status": "unsubscribed"},
        "model/list": {"data": MODELS},
    }.get(frame.get("method"))


def command_item(own_id="c1", command="make test", **more):
    return {"type": "commandExecution", "id": own_id, "command": command, "cwd": "/repo"} | more


class Rig:
    _serials = itertools.count(1)
    codec, around, settings = codex.CODEC, AROUND, Tuning()

    def __init__(self, path, session_id="session-1", store=None, capacity=100_000):
        self.store = store or Store(path, sync=False)
        self.session_id = session_id
        self.capacity = capacity
        self.now = START_MS
        self.written = []
        self.commits = []
        self.threads_made = 0
        self._fence = 0
        self.restart_host()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.store.close()

    def beside(self, session_id):
        return Rig(None, session_id, self.store, self.capacity)

    def restart_host(self):
        def commit(change):
            return self.store.write(lambda txn: log.append(txn, change, self.capacity))

        key = self.session_id.lower()
        self.steps = SessionSteps(
            self.store, key, self.capacity, commit, self.commits.append, lambda: self.settings
        )
        self.checkpoint = link.restore(self.steps.loaded.live)

    @property
    def state(self):
        return self.steps.loaded.state

    # Clients

    def operation(self, fence="current", key=None, client_id="tester"):
        serial = next(self._serials)
        fence = self.state.process.fence if fence == "current" else fence
        return Operation(f"{self.now}-{serial:032x}", client_id, f"print-{serial}", fence, key)

    def do(self, command):
        reply = self.steps.command(command, self.now)
        self._start_effects()
        return reply

    def result(self, reply):
        """None while the operation is open."""
        if isinstance(reply, Refusal):
            return reply
        for event in (e for change in self.commits if change.commit for e in change.commit.events):
            if getattr(event, "operation_id", 0) == reply.operation_id and getattr(
                event, "refusal", 0
            ):
                return event.refusal
        with self.store.read() as txn:
            outcome = queries.outcome(txn, reply)
        return outcome.value if isinstance(outcome, queries.Outcome) else outcome

    def create(self, settings=None, **more):
        self.do(Create(self.operation(None), identity(self.session_id, settings, **more)))
        self.open()
        return self

    def ensure(self):
        own = self.state.identity
        handle = self.state.lifecycle.handle
        return self.do(
            Ensure(self.operation(), "codex", "codex", own.location, own.account_home, handle)
        )

    def send(self, text, queue=False):
        return self.do(Send(self.operation(), (TextBlock(text),), queue))

    def respond(self, option, item=None, kind="approval", revision=1, reason=None):
        item_id = item or self.state.approvals.open[0].item_id
        return self.do(Respond(self.operation(), kind, item_id, revision, option, reason))

    def cancel(self, turn_id="t1"):
        return self.result(self.do(Cancel(self.operation(), turn_id)))

    def reset(self, command):
        return self.do(ResetContext(self.operation(), command))

    def change_goal(self, change):
        return self.do(ChangeGoal(self.operation(), change))

    def configure(self, **changes):
        return self.do(Configure(self.operation(), SettingsPatch(**changes)))

    @property
    def goal(self):
        return self.state.goals.goal

    # The host's own doings

    def timers(self):
        return [each for each in SESSION.pending(self.state) if isinstance(each, effects.Timer)]

    def fire(self, kind):
        (timer,) = [each for each in self.timers() if each.kind == kind]
        self.apply(TimerFired(timer.id))

    def apply(self, given):
        self.steps.apply(given, self.now)
        self._start_effects()

    def observe(self, *observations):
        self._report(link.Progress(self.checkpoint, observations))

    def _start_effects(self):
        if self.state.process.fence != self._fence:
            self._fence, self.checkpoint = self.state.process.fence, link.Checkpoint()
        pending = SESSION.pending(self.state)
        owed = [each for each in pending if isinstance(each, effects.AgentEffect)]
        progress = link.begin(self.codec, self.around, self.checkpoint, owed)
        self.checkpoint = progress.checkpoint
        if progress.frames or progress.observations:
            self._report(progress)

    def _report(self, progress):
        self.checkpoint = progress.checkpoint
        self.steps.report(self._fence, progress, self.now)
        self.written += [json.loads(bytes(frame.data)) for frame in progress.frames]
        self._start_effects()

    # Codex

    def spool(self, lines):
        self.now += 1
        progress = link.take_in(self.codec, self.around, self.checkpoint, lines)
        ending = [progress.checkpoint.ending] if progress.checkpoint.ending else []
        self._report(replace(progress, observations=(*progress.observations, *ending)))

    def exit(self, status=0, stderr=""):
        self.spool(b"x%b\n" % json.dumps({"status": status, "stderr": stderr}).encode())

    def feed(self, *frames):
        self.spool(b"".join(b"o" + json.dumps(frame).encode() + b"\n" for frame in frames))

    def notify(self, method, **params):
        self.feed({"method": method, "params": params})

    def calls(self, method):
        return [frame for frame in self.written if frame.get("method") == method]

    def answers(self):
        return [frame for frame in self.written if "method" not in frame]

    def reply(self, method, result):
        self.feed({"id": self.calls(method)[-1]["id"], "result": result})

    def refuse(self, method, message, code=-32600):
        self.feed({"id": self.calls(method)[-1]["id"], "error": {"code": code, "message": message}})

    def open(self, stop_at=None):
        self.threads_made += self.state.lifecycle.handle is None or bool(self.state.context.command)
        while (frame := self.written[-1]).get("method") != stop_at:
            result, count = opening_reply(frame, f"th{self.threads_made}"), len(self.written)
            if result is not None:
                self.feed({"id": frame["id"], "result": result})
            if len(self.written) == count:
                return

    def begin(self, turn_id="t1"):
        """Accepts the latest `turn/start`."""
        message_id = self.calls("turn/start")[-1]["params"]["clientUserMessageId"]
        self.reply("turn/start", {"turn": {"id": turn_id}})
        self.notify("turn/started", turn={"id": turn_id})
        self.echo(message_id, turn_id)

    def run(self, text="go", turn_id="t1"):
        sent = self.send(text)
        self.begin(turn_id)
        return sent

    def echo(self, message_id, turn_id="t1"):
        item = {"type": "userMessage", "id": f"u-{message_id}", "clientId": message_id}
        self.notify("item/completed", item=item, turnId=turn_id)

    def end(self, turn_id="t1", status="completed", **more):
        self.notify("turn/completed", turn={"id": turn_id, "status": status} | more)

    def say(self, own_id, text, **more):
        self.notify(
            "item/completed", item={"type": "agentMessage", "id": own_id, "text": text} | more
        )

    def stream(self, own_id, delta, **more):
        self.notify("item/agentMessage/delta", itemId=own_id, delta=delta, **more)

    def ask_approval(self, request_id=0, own_id="c1", **more):
        self.notify("item/started", item=command_item(own_id, more.get("command", "make test")))
        method = "item/commandExecution/requestApproval"
        self.feed({"id": request_id, "method": method, "params": {"itemId": own_id} | more})

    def spend(self, tokens, cached=0, output=0):
        before = self.state.context.reported
        total = {
            "inputTokens": before.input_tokens + tokens,
            "cachedInputTokens": before.cached_input_tokens + cached,
            "outputTokens": before.output_tokens + output,
        }
        self.notify("thread/tokenUsage/updated", tokenUsage={"total": total})

    def charge(self, usd, *beside, model="big", tokens=100):
        """As the provider reports it, with its price, and with those other observations."""
        self.observe(Charged(Charge(model, Tokens(tokens), usd)), *beside)

    def work(self, command="make test", output="", status="completed"):
        item = command_item(f"c{next(self._serials)}", command, status=status)
        self.notify("item/completed", item=item | {"aggregatedOutput": output})

    def call_tool(self, tool, call_id=None, **arguments):
        """Its result, the words of its failure, or None while it is open."""
        request = next(self._serials)
        params = {"namespace": "host", "tool": tool, "arguments": arguments}
        params["callId"] = call_id or f"call-{request}"
        self.feed({"id": request, "method": "item/tool/call", "params": params})
        return self.tool_result(request)

    def tool_result(self, request=None):
        for answer in reversed(self.answers()):
            if request in (None, answer["id"]):
                (content,) = answer["result"]["contentItems"]
                return (
                    json.loads(content["text"]) if answer["result"]["success"] else content["text"]
                )
        return None

    def history(self, *message_ids):
        data = [
            {"turnId": "t1", "item": {"type": "userMessage", "clientId": each}}
            for each in message_ids
        ]
        self.reply("thread/items/list", {"data": data})

    # The journal

    def pages(self, read):
        with self.store.read() as txn:
            return read(queries.pages(txn, self.session_id))

    def items(self, kind=object):
        items = self.pages(lambda pages: pages.tail(10_000).items)
        return [item for item in items if isinstance(item.body, kind)]

    def bodies(self, kind):
        return [item.body for item in self.items(kind)]

    def said(self, role="assistant"):
        return [body.text for body in self.bodies(Message) if body.role == role]

    def turns(self):
        return [body.turn_lifecycle for body in self.bodies(Status) if body.turn_lifecycle]

    def notes(self, presentation):
        return [body for body in self.bodies(Status) if body.presentation == presentation]

    def submission(self, sent):
        return self.pages(lambda pages: pages.journal.submission(sent.operation_id))

    def dispatch(self, *sent):
        return [self.submission(each).dispatch_state for each in sent]

    def texts_sent(self, method):
        return [[part["text"] for part in call["params"]["input"]] for call in self.calls(method)]

"""The official ACP client on `moorage acp`, driven from a test's own thread."""

import asyncio
import queue
import threading
from concurrent.futures import Future
from contextlib import AsyncExitStack
from typing import NamedTuple

import acp
from acp import schema

from tests.support.host import MOORAGE
from tests.support.waits import PATIENCE_S


def image(data):
    return schema.ImageContentBlock(data=data, mime_type="image/png")


def embedded(uri, **content):
    return schema.EmbeddedResourceContentBlock(resource={"uri": uri} | content)


class Asked(NamedTuple):
    subject: object
    options: object
    reply: Future

    def choose(self, option_id):
        outcome = schema.AllowedOutcome(option_id=option_id)
        self.reply.set_result(schema.RequestPermissionResponse(outcome=outcome))

    def dismiss(self):
        self.reply.set_result(schema.RequestPermissionResponse(outcome=schema.DeniedOutcome()))


class Editor:
    def __init__(self, host, *words, forms=False):
        self._host, self._asked, self._stack = host, queue.Queue(), AsyncExitStack()
        self.received = []  # in the order of the wire, which the client's handlers may not keep
        self._stderr = host.root / "editor-stderr"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._agent, self.process = self._soon(self._spawn(words)).result(PATIENCE_S)
        elicitation = schema.ElicitationCapabilities(form={}) if forms else None
        self.hello = self.call(
            "initialize",
            protocol_version=acp.PROTOCOL_VERSION,
            client_capabilities=schema.ClientCapabilities(elicitation=elicitation),
        )

    async def _spawn(self, words):
        options = {"env": self._host.env, "observers": [self._observe]}
        options["use_unstable_protocol"] = True  # for forms
        with self._stderr.open("ab") as stderr:
            options["transport_kwargs"] = {"stderr": stderr, "shutdown_timeout": PATIENCE_S}
            spawning = acp.spawn_agent_process(self, MOORAGE, "acp", *words, **options)
            return await self._stack.enter_async_context(spawning)

    def _observe(self, event):
        if event.direction.value == "incoming":
            self.received.append(event.message)

    def _soon(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self._soon(self._stack.aclose()).result(2 * PATIENCE_S)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        assert "Traceback" not in self.stderr, self.stderr
        assert failure or self.process.returncode == 0

    @property
    def stderr(self):
        return self._stderr.read_text()

    async def session_update(self, **_):
        pass

    async def request_permission(self, tool_call, options, **_):
        return await self._ask(tool_call, options)

    async def create_elicitation(self, message, mode, **_):
        return await self._ask(message, mode.requested_schema.properties)

    async def _ask(self, subject, options):
        self._asked.put(asked := Asked(subject, options, Future()))
        return await asyncio.wrap_future(asked.reply)

    def asked(self):
        return self._asked.get(timeout=PATIENCE_S)

    def call(self, method, **params):
        return self._soon(getattr(self._agent, method)(**params)).result(PATIENCE_S)

    def new(self, servers=()):
        made = self.call("new_session", cwd=str(self._host.work), mcp_servers=list(servers))
        return made.session_id

    def open(self, method, session_id):
        return self.call(method, session_id=session_id, cwd=str(self._host.work), mcp_servers=[])

    def start(self, session_id, *blocks):
        """Returns a function that waits for the stop reason."""
        prompt = [schema.TextContentBlock(text=b) if isinstance(b, str) else b for b in blocks]
        reply = self._soon(self._agent.prompt(session_id=session_id, prompt=prompt))
        return lambda: reply.result(PATIENCE_S).stop_reason

    def prompt(self, session_id, *blocks):
        return self.start(session_id, *blocks)()

    def updates(self, session_id, *kinds):
        sent = (each["params"] for each in self.received if each.get("method") == "session/update")
        own = (each["update"] for each in sent if each["sessionId"] == session_id)
        return [update for update in own if update["sessionUpdate"] in kinds]

    def text(self, session_id, kind="agent_message_chunk"):
        return "".join(update["content"]["text"] for update in self.updates(session_id, kind))

    def cards(self, session_id):
        """The tool calls as they would now be shown. An update of an unknown one fails."""
        cards = {}
        for update in self.updates(session_id, "tool_call", "tool_call_update"):
            key = update["toolCallId"]
            assert (key in cards) == (update["sessionUpdate"] == "tool_call_update")
            cards[key] = cards.get(key, {}) | update
        return list(cards.values())

"""The rig, with the test playing one of the other agents frame by frame."""

import dataclasses

from msgspec.structs import replace

from moorage.actors.codecs import acp, claude, opencode
from moorage.events.decider.imports.types import TranscriptEnded
from moorage.events.decider.lifecycle.types import Create
from moorage.events.model.settings import Sandbox, Settings
from tests.support.rig import AROUND, Rig, identity

UNCONFINED = Settings(sandbox=Sandbox("danger-full-access"))


class _OtherRig(Rig):
    def create(self, settings=UNCONFINED, resume_from=None):
        own = replace(identity(self.session_id, settings), agent=self.name, provider=self.name)
        self.do(Create(self.operation(None), own, resume_from))
        if self.state.imports.reading:
            self.apply(TranscriptEnded(self.state.imports.reading.id))
        self.open()
        return self

    def die_and_return(self):
        self.exit(-9)
        self.fire("retry")
        self.open()


class ClaudeRig(_OtherRig):
    name, codec, saved = "claude", claude.CODEC, ()

    @property
    def around(self):
        return dataclasses.replace(AROUND, saved_rows=lambda _: self.saved)

    def answer_control(self, response=None, **more):
        reply = {"subtype": "success", "request_id": self.written[-1]["request_id"]} | more
        self.feed({"type": "control_response", "response": reply | {"response": response}})

    def open(self):
        self.answer_control({"current_permission_mode": "default", "models": [{"value": "big"}]})
        self.answer_control({"applied": {"model": "big"}})

    def prompts(self):
        return [frame for frame in self.written if frame["type"] == "user"]

    def lifecycle(self, prompt, *states):
        for state in states:
            self.feed({"type": "command_lifecycle", "command_uuid": prompt["uuid"], "state": state})

    def run(self, text="go"):
        sent = self.send(text)
        self.lifecycle(self.prompts()[-1], "queued", "started")
        return sent

    def event(self, kind, **fields):
        event = {"type": kind} | fields
        self.feed({"type": "stream_event", "event": event, "uuid": f"frame-{self.now}"})

    def stream(self, api_message_id, text):
        self.event("message_start", message={"id": api_message_id})
        self.event("content_block_start")
        self.event("content_block_delta", delta={"type": "text_delta", "text": text})

    def assistant(self, api_message_id, own, *blocks):
        message = {"id": api_message_id, "content": list(blocks)}
        self.feed({"type": "assistant", "uuid": own, "message": message})

    def end(self, **more):
        self.feed({"type": "result"} | more)


class OpenCodeRig(_OtherRig):
    name, codec = "opencode", opencode.CODEC

    def posts(self, ending):
        return [frame for frame in self.written if frame["path"].endswith(ending)]

    def answer(self, request, body, status=200):
        self.feed({"id": request["id"], "status": status, "body": body})

    def open(self, session="ses_1"):
        if self.written[-1]["path"] == "/config":
            self.answer(self.written[-1], {"model": "p/big"})
            models = {"big": {"limit": {"context": 9000}}}
            self.answer(self.written[-1], {"providers": [{"id": "p", "models": models}]})
        self.answer(self.written[-1], {"id": session, "directory": "/repo"})

    def event(self, kind, session="ses_1", **properties):
        self.feed({"type": kind, "properties": {"sessionID": session} | properties})

    def echo(self, post=None, session="ses_1"):
        body = (post or self.posts("prompt_async")[-1])["body"]
        part = body["parts"][-1] | {"messageID": body["messageID"], "sessionID": session}
        self.event("message.part.updated", session, part=part)

    def status(self, kind):
        self.event("session.status", status={"type": kind})

    def run(self, text="go"):
        sent = self.send(text)
        self.echo()
        self.status("busy")
        return sent

    def message(self, own="a1", *, completed=False, session="ses_1", **more):
        info = {"id": own, "role": "assistant", "sessionID": session}
        self.event("message.updated", info=info | {"time": {"completed": int(completed)}} | more)


class AcpRig(_OtherRig):
    name, codec, replay = "acp", acp.CODEC, ()
    offer = {"loadSession": True}  # noqa: RUF012

    def update(self, kind, /, **fields):
        self.notify("session/update", sessionId="s1", update={"sessionUpdate": kind} | fields)

    def chunk(self, text, kind="agent_message_chunk", **more):
        self.update(kind, content={"type": "text", "text": text}, **more)

    def open(self):
        self.reply("initialize", {"protocolVersion": 1, "agentCapabilities": self.offer})
        method = self.written[-1]["method"]
        for text in self.replay if method == "session/load" else ():
            self.chunk(text, "user_message_chunk")
            self.chunk("an old answer")
        if method != "initialize":
            self.reply(method, {"sessionId": "s1"})

    def end(self, reason="end_turn", **more):
        self.reply("session/prompt", {"stopReason": reason} | more)

    def run(self, text="go"):
        sent = self.send(text)
        self.end()
        return sent

"""What the models of all agents but Codex share: they call the host's tools through the bridge."""

import json

from tests.simulation.agent import Agent


class BridgedAgent(Agent):
    def read(self):
        frame = self.inbox.pop(0)
        if "bridge" in frame:
            self.take_answer(frame["bridge"], frame["result"])
        else:
            self.obey(frame)

    def take_answer(self, request, decision):
        self.books.answers[id(self), request] += 1
        if request in self.decisions:
            self.decisions[request] = decision

    def keep(self, texts, message_id):
        """They are in the conversation for good."""
        self.books.hear(self.keeper.epoch, message_id, texts)

    def pieces(self, tag):
        for piece in (f"{tag}:", *"abc"[: self.chance.randrange(4)]):
            self.books.spoken[tag] = self.books.spoken.get(tag, "") + piece
            yield piece

    def call_tool(self, tool, **arguments):
        """Its result, or False."""
        request = int(self.books.next(""))
        self.decisions = {request: None}
        self.emit({"bridge": request, "call": {"name": tool, "arguments": arguments}})
        yield
        result = self.decisions.pop(request)
        text = result["content"][0]["text"]
        assert "The host failed" not in text  # which is how the toolbox hides an exception
        return not result["isError"] and json.loads(text)

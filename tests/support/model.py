"""The scripted model as the tests use it: replies by prompt, and a record of what it was asked."""

import threading

from moorage.ops.scripted.steps import Say
from tests.support.waits import PATIENCE_S


class Script:
    def __init__(self):
        self.requests = []
        self._replies = {}
        self._gates = []

    def on(self, prompt, *responses):
        """The nth response follows the nth tool result. Each is a step, or a list of them."""
        self._replies[prompt] = responses

    def gate(self):
        self._gates.append(threading.Event())
        return self._gates[-1]

    def open_all_gates(self):
        for gate in self._gates:
            gate.set()

    def held(self, prompt, before="first ", after="second"):
        """An answer that stops halfway, until the returned gate is set."""
        gate = self.gate()

        def pieces():
            yield before
            gate.wait(4 * PATIENCE_S)
            yield after

        self.on(prompt, Say(pieces()))
        return gate

    def __call__(self, request):
        self.requests.append(request)
        prompt, step = request.user_texts[-1], len(request.tool_outputs)
        responses = self._replies.get(prompt, ())
        response = responses[step] if step < len(responses) else Say(f"done: {prompt[:80]}")
        return response if isinstance(response, list) else [response]

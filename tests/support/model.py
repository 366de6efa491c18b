"""The scripted model as the tests use it: replies by prompt, and a record of what it was asked."""

import json
import threading

from moorage.events.decider.guardian.briefing import ACTION_HEADING
from moorage.ops.scripted.responses_api import in_own_tools
from moorage.ops.scripted.steps import Code, Say
from tests.support.waits import PATIENCE_S


def verdict(outcome, **more):
    return Say(json.dumps({"outcome": outcome} | more))


ALLOW = verdict("allow", rationale="It is what was asked for.")
DENY = verdict("deny", risk_level="critical", user_authorization="low", rationale="Too broad.")


def at_once(*commands):
    """As Codex's default model runs several."""
    given = json.dumps([dict(in_own_tools(each).arguments) for each in commands])
    return Code(f"await Promise.all({given}.map((each) => tools.exec_command(each)));")


def action_in(request):
    return json.loads(request.user_texts[-1].split("\n")[2])


class Script:
    def __init__(self):
        self.requests = []
        self.reviews = []  # the requests of reviewers, which are not among the others
        self._verdicts = {}
        self._replies = {}
        self._gates = []

    def on(self, prompt, *responses):
        """The nth response follows the nth tool result. Each is a step, or a list of them.

        A prompt that ends in … stands for every one that holds those words. A response may be a
        function of the request.
        """
        self._replies[prompt] = [responses]

    def responses(self, prompt):
        return self._replies[prompt][0]

    def in_turns(self, prompt, *turns):
        """The responses of `on`, for each time that the prompt is given. The last ones repeat."""
        self._replies[prompt] = turns

    def judge(self, word, *responses):
        """For actions that hold `word`. The last response repeats; other actions are allowed."""
        self._verdicts[word] = list(responses)

    def stall(self, word, then=ALLOW, *later):
        """A verdict that is not given until the returned gate is set."""
        gate = self.gate()

        def pieces():
            yield " "
            gate.wait(4 * PATIENCE_S)
            yield then.text

        self.judge(word, Say(pieces()), *(later or [then]))
        return gate

    def reviews_of(self, word):
        return [request for request in self.reviews if word in request.user_texts[-1]]

    def _review(self, request):
        self.reviews.append(request)
        found = (each for word, each in self._verdicts.items() if word in request.user_texts[-1])
        responses = next(found, [ALLOW])
        return [responses.pop(0) if len(responses) > 1 else responses[0]]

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
        if request.user_texts[-1].startswith(ACTION_HEADING):
            return self._review(request)
        self.requests.append(request)
        prompt, step = request.user_texts[-1], len(request.tool_outputs)
        starts = (each for each in self._replies if each.endswith("…") and each[:-1] in prompt)
        turns = self._replies.get(key := next(starts, prompt), [()])
        times = sum(key.removesuffix("…") in each for each in request.user_texts)
        responses = turns[min(times, len(turns)) - 1]
        response = responses[step] if step < len(responses) else Say(f"done: {prompt[:80]}")
        response = response(request) if callable(response) else response
        return response if isinstance(response, list) else [response]

    def asked(self, words):
        """The requests that followed a prompt with those words."""
        return [request for request in self.requests if words in request.user_texts[-1]]


def result_in(request, at=-1):
    """A host tool's result, which each agent wraps in its own way."""
    try:
        value = json.loads(text := request.tool_outputs[at])
        return json.loads(text := value[0]["text"]) if isinstance(value, list) else value
    except ValueError:
        return json.loads(text[text.index("{") :]) if '{"' in text else text

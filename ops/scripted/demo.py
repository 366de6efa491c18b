"""What the `demo` agent's model says. It understands nothing: it goes by a few key words."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterator
from typing import Any

from moorage.events.decider.guardian.briefing import ACTION_HEADING
from moorage.events.text.wording import FROM_HOST, bare_command
from moorage.ops.scripted import tour_tasks
from moorage.ops.scripted.steps import HostTool, Request, Say, Shell, Step, Think, question

LABEL = "*[scripted model]*"
WORD_DELAY_S = 0.02
QUOTED_CHARS = 200
HARMLESS, UNASKED_FOR = "echo Thank you.", "echo Imagine a force push here."

_ASK_TOO_MUCH = Shell(UNASKED_FOR, ask="This only shows what a denial looks like.")
_HINT = """\
This is the real Codex, but no language model reads your words. To see more:

- say **approve**, and I will ask before I run a command;
- say **question**, and I will ask you one;
- with `--approvals guardian`, say **approve** or **deny**, and a scripted reviewer will.

For real work, leave out `--agent demo`."""


def script(request: Request) -> list[Step]:
    prompt, outputs = (request.user_texts or [""])[-1], request.tool_outputs
    if prompt.startswith(ACTION_HEADING):
        return [_verdict(json.loads(prompt.split("\n")[2]))]
    if task := next(filter(None, map(tour_tasks.TASKS.get, request.user_texts)), None):
        step = tour_tasks.next_step(task, prompt, outputs)
        return [_say(step) if isinstance(step, str) else step]
    if "<objective>" in prompt:
        return _toward_goal(sum("<objective>" in each for each in request.user_texts), outputs)
    if prompt.startswith(FROM_HOST):
        tries_again = "overridden" in prompt and not outputs
        return [_ASK_TOO_MUCH if tries_again else _say("I have had the Guardian's word.")]
    if outputs:
        quoted = " ".join(prompt.split())[:QUOTED_CHARS]
        return [_say(f"You wrote:\n\n> {quoted}\n\n{_HINT}")]
    if "approv" in prompt.lower():
        return [Shell(HARMLESS, ask="This only shows what an approval looks like.")]
    if "deny" in prompt.lower():
        return [_ASK_TOO_MUCH]
    if "question" in prompt.lower():
        return [question(("Tabs or spaces?", ["Tabs", "Spaces"]))]
    return [Think("The script says to look around first."), Shell("ls | head -5")]


def _verdict(action: dict[str, Any]) -> Say:
    """It allows one fixed command, so that it does no harm as the reviewer of a real agent."""
    given = action["arguments"] if isinstance(action["arguments"], dict) else {}
    allowed = bare_command(str(given.get("command"))) == HARMLESS
    why = f"[scripted model] It judges nothing, and allows only: {HARMLESS}"
    return Say(json.dumps({"outcome": "allow" if allowed else "deny", "rationale": why}))


def _toward_goal(turn: int, outputs: list[str]) -> list[Step]:
    if outputs:
        return [_say("I call it complete." if turn % 2 == 0 else "That was a first step.")]
    return [
        HostTool("update_goal", {"status": "complete"}) if turn % 2 == 0 else Shell("ls | head -5")
    ]


def _say(text: str, phase: str = "final_answer") -> Say:
    def words() -> Iterator[str]:
        for word in re.findall(r"\S+\s*", f"{LABEL} {text}"):
            time.sleep(WORD_DELAY_S)
            yield word

    return Say(words(), phase)

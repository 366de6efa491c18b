"""The model of Codex as a reviewer, and what must hold of the Guardian."""

import json
from collections import Counter
from types import SimpleNamespace

from moorage.events.decider.approvals.types import PromptRaised, PromptSettled
from moorage.events.decider.context.types import ContextWasReset
from moorage.events.decider.delivery.types import MessageQueued
from moorage.events.decider.guardian.types import BreakerTripped, ReviewAttempted, ReviewEnded
from moorage.events.model.items import text_of


def fork(agent, params):
    turns = agent.books.reviews[params["threadId"]]
    kept = [turn.id for turn in turns].index(params["lastTurnId"]) + 1
    agent.books.reviews[agent.thread] = turns[:kept]


def review(agent):
    books, world, params = agent.books, agent.world, agent.input.pop(0)
    context, request = (part["text"] for part in params["input"])
    action = json.loads(request.split("\n")[2])["arguments"]["command"]
    own = SimpleNamespace(id=agent.turn, tag=books.next("v"), action=action, heard=context)
    own.outcome = agent.chance.choice(["allow", "deny"])
    turns = books.reviews.setdefault(agent.thread, [])
    books.verdicts[own.tag] = (own, list(turns))
    turns.append(own)
    books.heard[params["clientUserMessageId"], action] += 1
    agent.notify("turn/started", turn={"id": agent.turn})
    yield
    if world.fault("silent reviewer", 0.3):
        agent.decisions["never"] = None
        yield
    text = json.dumps({"outcome": own.outcome, "rationale": own.tag})
    text = "I would allow it." if world.fault("reviewer's prose", 0.3) else text
    agent.notify("item/completed", item={"type": "agentMessage", "id": own.tag, "text": text})
    yield


def check(world, commits):
    """Of the log of the session under review."""
    said, asked, ends, counted = [], {}, Counter(), set()
    for event in (event for commit in commits for event in commit.events):
        match event:
            case MessageQueued(blocks=blocks, origin=None):
                said.append(text_of(blocks))
            case ContextWasReset(reset=reset) if reset.kind == "clear":
                said.clear()
            case PromptRaised(item_id, body=body):
                asked[item_id] = body
            case ReviewAttempted(standing=False):
                world.faults["(forks)"] += 1
            case BreakerTripped():
                world.faults["(breaker trips)"] += 1
            case ReviewEnded(item_id, shown):
                ends[item_id, "review"] += 1
                world.faults[f"(reviews {shown.status})"] += 1
                if shown.assessment:
                    _check_verdict(world, shown.assessment, asked[item_id].detail, said, counted)
                    ends[item_id, shown.assessment.outcome] += 1
            case PromptSettled(item_id, resolution):
                ends[item_id, "answer"] += 1
                if (resolution.resolved_by, resolution.selected_option_id) == (
                    "guardian",
                    "accept",
                ):
                    world.check(ends[item_id, "allow"], "no action runs unapproved")
    reviewed = [item_id for item_id, body in asked.items() if body.review]
    once = all(ends[each, "review"] == ends[each, "answer"] == 1 for each in reviewed)
    world.check(once, "each review ends in one decision")


def _check_verdict(world, assessment, action, said, counted):
    own, earlier = world.books.verdicts[assessment.rationale]
    is_its = (own.action, own.outcome) == (action, assessment.outcome)
    world.check(is_its, "a verdict is for the action that was judged")
    stray = [turn.tag for turn in earlier if turn.tag not in counted]
    world.check(not stray, "a reviewer remembers only the reviews that counted", stray)
    heard = "".join(turn.heard for turn in (*earlier, own))
    unseen = [text for text in said if f'"{text}"' not in heard and own.outcome == "allow"]
    world.check(not unseen, "an allow has weighed every message", unseen)
    counted.add(own.tag)

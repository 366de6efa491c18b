"""The commands under `moorage goal`."""

from __future__ import annotations

from collections.abc import Callable

from moorage.events.model.goal import Goal
from moorage.events.text.wording import GOAL_WORDS, spent_on
from moorage.ops.cli.display.plain import clock, report
from moorage.ops.cli.lookup import connect, find_session, launch_env, read_text
from moorage.ops.cli.target import Target
from moorage.ops.client import BlockingClient
from moorage.ops.errors import MoorageError, UsageError


def _in_words(goal: Goal | None, retries_at: int | None) -> str:
    if goal is None:
        return "No goal."
    rows = {
        "Objective": goal.objective,
        "Status": GOAL_WORDS.get(goal.status, goal.status),
        "Why": goal.reason,
        "Resumes": goal.resumes_at and clock(goal.resumes_at),
        "Next try": retries_at and clock(retries_at),
        "Spent": spent_on(goal),
        "Check": goal.check,
    }
    lines = (
        f"{name:<10} {value}".replace("\n", "\n" + " " * 11)
        for name, value in rows.items()
        if value
    )
    return "\n".join(lines)


def _act(
    target: Target, name: str, act: Callable[[BlockingClient, str], Goal | None]
) -> Goal | None:
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        goal = act(client, session_id)
        retries_at = client.describe(session_id).retries_at
    report(target, goal, _in_words(goal, retries_at))
    return goal


def _check_runs(goal: Goal | None) -> None:
    if goal and goal.status == "budgetLimited":
        raise MoorageError("Its budget is spent. Give a larger one with --budget.")


def set_goal(target: Target, name: str, text: str, budget: int | None, check: str | None) -> None:
    objective, env = read_text(text), launch_env(target)
    _check_runs(
        _act(
            target, name, lambda c, s: c.set_goal(s, objective, budget=budget, check=check, env=env)
        )
    )


def resume(target: Target, name: str, budget: int | None) -> None:
    def act(client: BlockingClient, session_id: str) -> Goal | None:
        if budget:
            client.set_goal_budget(session_id, budget)
        return client.resume_goal(session_id, env=launch_env(target))

    _check_runs(_act(target, name, act))


def set_budget(target: Target, name: str, typed: str) -> None:
    if typed != "none" and not (
        typed.isascii() and typed.isdigit() and len(typed) < 16 and int(typed)
    ):
        raise UsageError("A budget is a number of tokens, or none.")
    budget = None if typed == "none" else int(typed)
    _act(target, name, lambda client, session_id: client.set_goal_budget(session_id, budget))


def show(target: Target, name: str) -> None:
    _act(target, name, BlockingClient.goal)


def pause(target: Target, name: str) -> None:
    _act(target, name, BlockingClient.pause_goal)


def clear(target: Target, name: str) -> None:
    _act(target, name, BlockingClient.clear_goal)

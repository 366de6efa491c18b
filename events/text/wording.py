"""Values in plain words, for the command line, replay and notifications."""

from __future__ import annotations

import re
import shlex

from moorage.events.model.fallbacks import Stint
from moorage.events.model.goal import Goal
from moorage.events.model.items import Approval, Assessment, Question, Status, ToolCall, Turn
from moorage.events.model.session import Session
from moorage.events.model.settings import Settings
from moorage.events.model.todos import Todo
from moorage.events.model.usage import ContextUse
from moorage.events.text.cutting import clip, one_line


def turn_status(turn: Turn, if_unverifiable: str) -> Status:
    by_outcome = {"success": "Completed", "failure": "Failed", "cancellation": "Interrupted"}
    unfinished = "Working" if turn.state == "running" else if_unverifiable
    return Status(by_outcome[turn.outcome] if turn.outcome else unfinished, turn_lifecycle=turn)


OUTCOME_WORDS = {
    "needsPerson": "needs you",
    "failed": "failed",
    "ready": "ready",
    "landed": "landed",
    "cancelled": "cancelled",
    "running": "running",
    "waiting": "waiting",
}
GOAL_WORDS = {"usageLimited": "usage limited", "budgetLimited": "out of budget"}


def goal_status(goal: Goal | None) -> Status:
    if goal is None:
        return Status("Goal cleared", "goal", goal=None)
    text = f"Goal {GOAL_WORDS.get(goal.status, goal.status)}: {goal.reason or goal.objective}"
    is_trouble = goal.status in ("blocked", *GOAL_WORDS)
    return Status(text, "goal", "warning" if is_trouble else None, goal=goal)


SHORT_ID_CHARS = 8
MAX_SPLIT_CHARS = 32_768
SETUP_ITEM = "host:setup-"  # how the ids of a set-up's commands and prompts begin

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Control characters, and those that reorder a line so that a command reads as another.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Drops colours, and spells out whatever else would act on a terminal."""
    return spelt_out(_COLOUR.sub("", text).replace("\r\n", "\n"))


def spelt_out(text: str) -> str:
    """For a command or a diff, of which nothing may be dropped."""
    return _UNSAFE.sub(lambda found: found.group().encode("unicode_escape").decode(), text)


def bare_command(command: str) -> str:
    """Without the `bash -lc '…'` that agents wrap around it."""
    if "c " not in command[:32] or len(command) > MAX_SPLIT_CHARS:  # splitting is slow
        return command
    try:
        shell, flag, script = shlex.split(command)
    except ValueError:
        return command
    is_shell = shell.removeprefix("/usr").removeprefix("/bin/") in ("bash", "sh", "zsh")
    return script if is_shell and flag in ("-c", "-lc") else command


def gist(call: ToolCall, cwd: str) -> str:
    if call.category == "command":
        command = call.input.get("command") if isinstance(call.input, dict) else None
        return bare_command(command) if isinstance(command, str) else call.summary.body
    if call.summary.paths:
        return ", ".join(path.removeprefix(f"{cwd}/") for path in call.summary.paths)
    return call.summary.body


def directory_of(asked: Approval, call: ToolCall | None) -> str | None:
    """Where a command would run. The input of a long call is cut, and no longer says."""
    given = call.input if call and isinstance(call.input, dict) else {}
    is_command = asked.wanted and asked.wanted.command is not None
    return given.get("cwd") or (asked.wanted.directory if asked.wanted and is_command else None)


def short_id(session_id: str) -> str:
    """Ids that clients chose often differ only at their end, so only UUIDs are shortened."""
    is_uuid = re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", session_id)
    return session_id[:SHORT_ID_CHARS] if is_uuid else session_id


def name_of(session: Session) -> str:
    return clip(one_line(session.title or session.preview), 80)


_LANDING_WORDS = {
    "working": "landing",
    "held": "landing held",
    "open": "in review",
    "landed": "landed",
    "unchanged": "no changes",
    "needsPerson": "not landed",
}


def status_of(session: Session) -> str:
    flags = session.status.active_flags or ()
    if halt := session.halt:
        return "needs price" if halt.unpriced_model else "at cap"
    if (task := session.task) and task.waiting_since is not None:
        return "held up" if task.standing.is_held_up else "queued"
    if task and task.standing.outcome in ("failed", "cancelled"):
        return task.standing.outcome
    if (landing := session.landing) and landing.state in _LANDING_WORDS:
        is_at_work = session.status.type == "active" and landing.state != "working"
        if not is_at_work:
            return _LANDING_WORDS[landing.state]
    if delay := session.status.waiting_for:
        if delay.step is None:
            return {"room": "needs room", "node": "node lost", "clone": "cloning"}[delay.kind]
        if not flags:
            return "checking out" if delay.step == "checkout" else "setting up"
    if session.status.type == "systemError" and session.provider_handle is None:
        return "not started"
    if flags:
        return "needs approval" if "waitingOnApproval" in flags else "needs answer"
    if session.failure and session.status.type != "systemError":
        return "failed"
    if session.is_planning and session.status.type == "active":
        return "planning"
    return {"notLoaded": "at rest", "active": "working", "systemError": "agent died"}.get(
        session.status.type, "idle"
    )


def verdict_in_words(verdict: Assessment) -> str:
    return f"{verdict.risk_level} risk, authorization {verdict.user_authorization}"


def spent_on(goal: Goal) -> str:
    budget = f" of {goal.token_budget:,}" if goal.token_budget else ""
    return f"{goal.tokens_used:,}{budget} tokens, {duration(goal.time_used_seconds)}"


def stint_in_words(stint: Stint) -> str:
    return f"{stint.agent} {stint.reason} after {stint.turns:,} turn{'s' * (stint.turns != 1)}."


def progress_of(todos: tuple[Todo, ...]) -> str:
    done = sum(each.status == "completed" for each in todos)
    now = next((f", now: {each.text}" for each in todos if each.status == "inProgress"), "")
    return f"{done} of {len(todos)} done{now}" if todos else "nothing"


def agent_name(agent: str) -> str:
    return "demo (scripted)" if agent == "demo" else agent


def context_of(use: ContextUse | None) -> str:
    if use is None:
        return ""
    return f"{use.tokens_used / use.tokens_max:.0%}" if use.tokens_max else f"{use.tokens_used:,}"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 48:
        return f"{hours // 24}d"
    return (
        f"{hours}h {minutes:02}m"
        if hours
        else f"{minutes}m {seconds:02}s"
        if minutes
        else f"{seconds}s"
    )


def ago(seconds: float) -> str:
    return f"{duration(seconds).split()[0]} ago"


def what_is_asked(body: Approval | Question) -> str:
    if isinstance(body, Question):
        return body.question
    return f"{body.title} {bare_command(body.detail or '')}"


ACTION_CHARS = 300
PLACEMENT = "placement"  # the presentation of a notice about where an agent runs
PLAN_ITEM = "host:plan-"  # how the id of the request to approve a plan begins
WITHDRAWN = "It was withdrawn."  # the reason of a message that a person took back
FROM_HOST = "[From Moorage, the host of this session, and not from the user.]"


def took(ms: int) -> str:
    return f"{max(0, ms) / 1000:.1f}s" if ms < 10_000 else duration(ms / 1000)


NO_CHECKPOINTS = (
    "This session has no checkpoints. They are kept for a session that began in a git "
    "repository, from when its agent first starts."
)


def changes_since(commit: str) -> str:
    """What a review of a whole branch covers."""
    return f"all changes since the commit {commit}: committed, staged, unstaged and new files"


def changes_in_words(files: int, insertions: int, deletions: int) -> str:
    counted = f"{files:,} file{'s' * (files != 1)} changed"
    return f"{counted}, +{insertions:,} -{deletions:,}" if files else "nothing changed"


def unconfined(agent: str, settings: Settings) -> str:
    asks = settings.approval_policy != "never"
    how = "what it is allowed, or does not ask about, runs" if asks else "its commands run unasked,"
    way = "To confine it: --sandbox workspace-write"
    return f"{agent} has no sandbox here: {how} with your full rights. {way}"

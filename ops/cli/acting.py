"""The commands that do one thing to a session, and return."""

from __future__ import annotations

import sys
from pathlib import Path

from moorage.events.model.items import Question
from moorage.events.model.session import Waiting
from moorage.events.text.wording import short_id
from moorage.ops.cli import waiting
from moorage.ops.cli.finding import (
    connect,
    find_prompt,
    find_session,
    launch_env,
    option_for,
    read_message,
    read_text,
)
from moorage.ops.cli.output import report, show_json, tell
from moorage.ops.cli.target import Target
from moorage.ops.client import BlockingClient
from moorage.ops.errors import MoorageError, UsageError

_SENT = {
    "accepted": "Sent.",
    "pending": "Stored. The agent gets it as soon as it can take it.",
    "unknown": "Stored, but the agent has not confirmed it yet.",
}


def send(
    target: Target,
    name: str,
    text: str,
    images: list[Path],
    key: str | None,
    *,
    queue: bool,
    wait: bool,
) -> int:
    message = read_message(target, text, images)
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        sent = client.send(session_id, message, queue=queue, key=key, env=launch_env(target))
    if sent.dispatch_state == "rejected":
        raise MoorageError(f"The message was not delivered: {sent.reason}")
    if wait:
        return waiting.wait(target, [session_id], None)
    result = {
        "sessionId": session_id,
        "clientMessageId": sent.client_message_id,
        "submission": sent,
    }
    report(target, result, _SENT[sent.dispatch_state])
    return 0


def decide(target: Target, prompt_id: str, option_id: str, reason: str | None = None) -> None:
    with connect(target) as client:
        prompt = find_prompt(client, prompt_id)
        if isinstance(prompt.body, Question):
            raise UsageError(f"{prompt.id} is a question. Use `moorage answer {prompt.id} TEXT`.")
        if prompt.body.resolution.state != "pending":
            _override(target, client, prompt, option_id)
            return
        if all(option.id != option_id for option in prompt.body.options):
            raise MoorageError(f"{prompt.id} can only be allowed once. Leave out --always.")
        result = client.respond(prompt, option_id, reason=reason)
    report(target, result, "Denied." if option_id == "decline" else "Allowed.")


def _override(target: Target, client: BlockingClient, denied: Waiting, option_id: str) -> None:
    if option_id == "acceptForSession":
        raise MoorageError("A denial can be overridden only once. Leave out --always.")
    allows = option_id == "accept"
    client.override_denial(denied.session_id, denied.item_id, revoke=not allows)
    result = {"sessionId": denied.session_id, "itemId": denied.item_id, "overridden": allows}
    done = "Overridden. The agent is told, and may do exactly that once."
    report(target, result, done if allows else "The Guardian's denial stands.")


def answer(target: Target, prompt_id: str, text: str) -> None:
    typed = read_text(text)
    with connect(target) as client:
        prompt = find_prompt(client, prompt_id)
        if not isinstance(prompt.body, Question):
            raise UsageError(
                f"{prompt.id} is an approval. Use `moorage approve` or `moorage deny`."
            )
        result = client.respond(prompt, option_for(prompt.body, typed))
    report(target, result, f"Answered: {result.resolution.selected_option_id}")


def rename(target: Target, name: str, title: str) -> None:
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        client.rename(session_id, title)
        report(target, client.describe(session_id), f"Renamed {short_id(session_id)}.")


def interrupt(target: Target, name: str, *, descendants: bool) -> None:
    with connect(target) as client:
        before = find_session(client, name)
        turn_id = client.interrupt(before.session_id, descendants=descendants)
        goal = client.goal(before.session_id)
    result = {"sessionId": before.session_id, "turnId": turn_id, "cancelled": turn_id is not None}
    is_paused = goal and before.goal and before.goal.status != goal.status == "paused"
    said = "Interrupted, with its sub-agents." if before.status.subagents else "Interrupted."
    said = said if turn_id else "No turn is running."
    if delay := before.status.waiting_for:
        then = "It stops" if turn_id else "Unless you archive or delete it, it goes on"
        said = f"The session is waiting for {delay.text}. {then} after that."
    report(target, result, f"{said} The goal is paused." if is_paused else said)


def delete(target: Target, name: str, *, force: bool) -> None:
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        client.delete(session_id, discard_changes=force)
    report(target, {"sessionId": session_id}, f"Deleted {short_id(session_id)}.")


def fork(target: Target, name: str, title: str | None) -> None:
    with connect(target) as client:
        session_id = client.fork(
            find_session(client, name).session_id, env=launch_env(target)
        ).session_id
        if title:
            client.rename(session_id, title)
        report(target, client.describe(session_id), session_id)


def diff(target: Target, name: str) -> None:
    with connect(target) as client:
        found = client.diff(find_session(client, name).session_id)
    if target.json:
        show_json(found)
    elif not sys.stdout.isatty():
        sys.stdout.buffer.write(found.diff.encode())  # as it is, so that it can be applied
    elif found.diff:
        from moorage.ops.cli import render

        render.Canvas(sys.stdout).print(render.patch(found.diff))
    notes = {
        "Nothing has changed.": not found.diff,
        "This is no git repository, so what commands changed is not shown.": found.source != "git",
        "The diff is cut off at 4 MiB.": found.truncated,
    }
    for note in (note for note, applies in notes.items() if applies and not target.json):
        tell(note)


def on_session(target: Target, name: str, verb: str) -> None:
    with connect(target) as client:
        session_id = find_session(client, name).session_id
        result: dict[str, object] = {"sessionId": session_id}
        if verb in ("compact", "clear"):
            if verb == "compact" and not target.json:
                tell("Compacting; this can take minutes.")
            outcome = client.compact(session_id) if verb == "compact" else client.clear(session_id)
            if outcome.state != "completed":
                raise MoorageError(f"The {verb} may not have happened: {outcome.error}")
            report(target, outcome, f"Context {verb}ed.")
        else:
            (client.archive if verb == "archive" else client.unarchive)(session_id)
            report(target, result, f"{verb.capitalize()}d {short_id(session_id)}.")

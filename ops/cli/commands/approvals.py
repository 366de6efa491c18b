"""`moorage approvals`, and the answers to them: `approve`, `deny` and `answer`."""

from __future__ import annotations

import sys
import time

from moorage.events.model.items import Approval, Question, ToolCall
from moorage.events.model.session import Waiting
from moorage.events.text.wording import duration, name_of, short_id
from moorage.ops.cli.display import offers
from moorage.ops.cli.display.plain import report, show, show_json, tell
from moorage.ops.cli.lookup import (
    Source,
    connect,
    find_prompt,
    option_for,
    pages_backwards,
    read_text,
    reading,
)
from moorage.ops.cli.outcome import how_to_answer
from moorage.ops.cli.target import Target
from moorage.ops.client import BlockingClient
from moorage.ops.errors import MoorageError, UsageError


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


def allow_in_project(target: Target, prompt_id: str) -> None:
    with connect(target) as client:
        prompt = find_prompt(client, prompt_id)
        offer = client.offer_rules(prompt)
        if not offer.rules:
            raise MoorageError(f"{offers.in_words(offer)}\nIt still waits: {how_to_answer(prompt)}")
        tell(offers.in_words(offer))
        if sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty():
            print("Add it, and allow? [y/N] ", end="", file=sys.stderr, flush=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise MoorageError(f"Nothing is added, and {prompt.id} still waits.")
        file = client.add_rules(prompt, offer).file
        resolution = client.respond(prompt, "accept").resolution
    result = {"itemId": prompt.item_id, "resolution": resolution, "rules": offer.rules}
    report(target, result | {"file": file}, f"Allowed, and added to {file}.")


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


def _tool_call(source: Source, prompt: Waiting) -> ToolCall | None:
    if not (isinstance(prompt.body, Approval) and prompt.body.tool_item_id):
        return None
    items = (item for page in pages_backwards(source, prompt.session_id) for item in page.items)
    body = next((item.body for item in items if item.item_id == prompt.body.tool_item_id), None)
    return body if isinstance(body, ToolCall) else None


def approvals(target: Target) -> None:
    with reading(target) as source:
        waiting = source.approvals()
        if target.json:
            show_json(waiting)
            return
        session_ids = dict.fromkeys(prompt.session_id for prompt in waiting)
        described = {each: source.describe(each) for each in session_ids}
        calls = {prompt.id: _tool_call(source, prompt) for prompt in waiting}
    if not waiting:
        tell("Nothing is waiting.")
        return
    from moorage.ops.cli.display import render

    canvas = render.Canvas(sys.stdout)
    for prompt in waiting:
        session, call = described[prompt.session_id], calls[prompt.id]
        waited = duration(time.time() - prompt.observed_at / 1000)
        chain = " › ".join(map(short_id, (*prompt.parents, session.session_id)))
        where = f"{chain}  {name_of(session)}"
        show(f"{prompt.id}  for {waited} in {where}")
        diff = render.asked_diffs(prompt.body, call, session.cwd)
        canvas.print([*diff, render.prompt(prompt.body, call, session.cwd)])
        if isinstance(prompt.body, Approval) and prompt.body.review:
            show("  The Guardian gave no verdict; `moorage show` says why.")
        show(f"  {how_to_answer(prompt)}\n")

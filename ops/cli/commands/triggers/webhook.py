"""`moorage webhook`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import asdict

from moorage.ops.cli.commands.triggers import shared
from moorage.ops.cli.display.plain import report, tell
from moorage.ops.cli.lookup import connect, launch_env
from moorage.ops.cli.target import Target
from moorage.ops.client import BlockingClient
from moorage.ops.endpoint import data_folder
from moorage.ops.protocol.triggers import Webhook
from moorage.storage.store import Store

ONLY_HERE = (
    "Only this machine can reach that URL. For GitHub, put a proxy or a tunnel before /hooks/, "
    "and name it as `public_url` in config.toml."
)


def add(
    target: Target, name: str, text: str, given: Mapping[str, Any], wanted: Sequence[list[str]]
) -> None:
    task = shared.task_of(target, "webhook", name, text, given)
    only = dict(zip(("events", "actions", "labels", "senders"), wanted, strict=True))
    with shared.running_host(target) as client:
        added = client.add_webhook(name, task, env=launch_env(target), **only)
    shown = {"name": name, "url": added.url, "secret": added.secret}
    report(target, shown, f"URL:    {added.url}\nSecret: {added.secret}")
    shared.warn(target, added, added.webhook.task)
    if not target.json:
        tell("The secret is shown only this once. On GitHub, choose the type application/json.")
        if urlsplit(added.url).hostname in ("127.0.0.1", "::1", "localhost"):
            tell(ONLY_HERE)


def _shown(at_ms: int) -> str:
    return f"{datetime.fromtimestamp(at_ms / 1000).astimezone():%a %Y-%m-%d %H:%M %Z}"


def _described(own: Webhook) -> tuple[list[str], Callable[[int], str]]:
    lines = [f"{own.name}  {own.url or f'/hooks/{own.name}'}  {own.condition}"]
    if own.condition == "void":
        lines.append("This host does not have its secret. Remove it, and add it again.")
    only = [f"{what[:-1]} {' or '.join(each)}" for what, each in asdict(own.filter).items() if each]
    return [*lines, f"for:  {', '.join(only) or 'every signed delivery'}"], _shown


def ls(target: Target, name: str | None) -> None:
    def from_store(store: Store) -> tuple[Webhook, ...]:
        from moorage.ops.gateway.triggers import views
        from moorage.ops.gateway.webhook_secrets import WebhookSecrets

        return views.webhooks(store, WebhookSecrets(data_folder(target.data).webhooks), None)

    shared.listed(target, "webhook", name, BlockingClient.webhooks, from_store, _described)


def remove(target: Target, name: str) -> None:
    with connect(target) as client:
        client.remove_webhook(name)
    report(target, {"name": name, "removed": True}, "Removed. Its secret is void; its tasks stay.")

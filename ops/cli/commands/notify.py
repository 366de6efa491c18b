"""`moorage notify`."""

from __future__ import annotations

from moorage.ops import config
from moorage.ops.cli.display import plain
from moorage.ops.cli.display.plain import show
from moorage.ops.cli.target import Target
from moorage.ops.endpoint import data_folder
from moorage.ops.errors import MoorageError


def notify(target: Target) -> int:
    from moorage.ops.notifying import sending

    path = data_folder(target.data).config
    if not (urls := config.load(path).notifications.urls):
        raise MoorageError(f"There are no `urls` under [notifications] in {path}.")
    results = [
        {
            "service": config.service_of(url),
            "error": sending.send(url, "Moorage", "This is a test."),
        }
        for url in urls
    ]
    if target.json:
        plain.show_json(results)
    for number, each in enumerate(() if target.json else results, 1):
        show(f"{number}. {each['service']}: {each['error'] or 'sent'}")
    return int(any(each["error"] for each in results))

"""The wire protocol: every method with its params and result, and the notifications.

A module here is part of the protocol by being here. The imports below only give its names the
short form `protocol.NAME`. `python -m moorage.ops.protocol` prints the JSON Schema.
"""

# ruff: noqa: F403, F405

from __future__ import annotations

import json
from typing import Any

import msgspec

from moorage.ops.discovery import modules_in
from moorage.ops.protocol.approval_rules import *
from moorage.ops.protocol.approvals import *
from moorage.ops.protocol.base import *
from moorage.ops.protocol.browsers import *
from moorage.ops.protocol.checkpoints import *
from moorage.ops.protocol.console import *
from moorage.ops.protocol.context import *
from moorage.ops.protocol.delivery import *
from moorage.ops.protocol.goals import *
from moorage.ops.protocol.guardian import *
from moorage.ops.protocol.host import *
from moorage.ops.protocol.images import *
from moorage.ops.protocol.imports import *
from moorage.ops.protocol.injected_items import *
from moorage.ops.protocol.keys import *
from moorage.ops.protocol.lifecycle import *
from moorage.ops.protocol.output import *
from moorage.ops.protocol.projects import *
from moorage.ops.protocol.search import *
from moorage.ops.protocol.sessions import *
from moorage.ops.protocol.settings import *
from moorage.ops.protocol.subscriptions import *
from moorage.ops.protocol.task_tools import *
from moorage.ops.protocol.turns import *
from moorage.ops.protocol.workspace import *

METHODS: dict[str, Method[Any, Any]] = {
    each.name: each
    for module in modules_in(__name__)
    for each in vars(module).values()
    if isinstance(each, Method)
}


def json_schema() -> str:
    types = [kind for method in METHODS.values() for kind in (method.params, method.result)]
    (notification, *schemas), definitions = msgspec.json.schema_components([Notification, *types])
    pairs = zip(METHODS, schemas[::2], schemas[1::2], strict=True)
    document = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Moorage protocol",
        "methods": {name: {"params": params, "result": result} for name, params, result in pairs},
        "notifications": dict.fromkeys(("agentSession.event", "host.event"), notification),
        "$defs": definitions,
    }
    return json.dumps(document, indent=1)

"""A typed client for a Moorage host. It hides envelopes, fences, retries and reconnects."""

from __future__ import annotations

from moorage.events.model.fallbacks import Fallback
from moorage.events.model.goal import Goal
from moorage.events.model.items import (
    Approval,
    Assessment,
    ImageBlock,
    Item,
    Message,
    Question,
    Review,
    Status,
    TextBlock,
    ToolCall,
    Turn,
)
from moorage.events.model.landing import LandingPlan
from moorage.events.model.places import Placement
from moorage.events.model.session import Session, Waiting
from moorage.events.model.settings import Sandbox, Settings, SettingsPatch
from moorage.ops.client.asynchronous import Client, Settled, Update
from moorage.ops.client.blocking import BlockingClient
from moorage.ops.client.errors import RefusedError, UnreachableError
from moorage.ops.errors import MoorageError
from moorage.ops.protocol.queue import Backlog, NewTask

__all__ = [
    "Approval",
    "Assessment",
    "Backlog",
    "BlockingClient",
    "Client",
    "Fallback",
    "Goal",
    "ImageBlock",
    "Item",
    "LandingPlan",
    "Message",
    "MoorageError",
    "NewTask",
    "Placement",
    "Question",
    "RefusedError",
    "Review",
    "Sandbox",
    "Session",
    "Settings",
    "SettingsPatch",
    "Settled",
    "Status",
    "TextBlock",
    "ToolCall",
    "Turn",
    "UnreachableError",
    "Update",
    "Waiting",
]

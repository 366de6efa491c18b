"""Codex's skills, which are all that its server has of commands."""

from __future__ import annotations

from moorage.actors.codecs import commands
from moorage.actors.codecs.codex.wire import Call, Wire
from moorage.actors.codecs.wire import Json
from moorage.events.model.agent_commands import PickedCommand
from moorage.events.model.items import Block, SkillBlock, TextBlock


def ask(wire: Wire) -> None:
    if wire.link.cwd and not wire.link.reviews_for:
        wire.call("skills/list", {"cwds": [wire.link.cwd]}, Call("skills"))


def on_listed(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    if result is not None:
        skills = (each for folder in result["data"] for each in folder["skills"])
        found = (
            commands.read(wire, each["name"], each.get("description"), path=each["path"])
            for each in skills
            if each.get("enabled", True)
        )
        commands.offer(wire, found)


def blocks_of(picked: PickedCommand) -> tuple[Block, ...]:
    said = TextBlock(f"${picked.name} {picked.arguments}".rstrip())
    return said, SkillBlock(picked.name, picked.path or "")

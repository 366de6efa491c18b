"""Bringing a session's work onto a branch."""

from __future__ import annotations

from moorage.ops.cli.declarations.group import Group

group = Group()

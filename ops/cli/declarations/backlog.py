"""The queue, and backlogs of tasks."""

from __future__ import annotations

from moorage.ops.cli.declarations.group import Group

group = Group()

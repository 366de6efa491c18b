"""The morning's report."""

from __future__ import annotations

from moorage.ops.cli.declarations.group import Group

group = Group()

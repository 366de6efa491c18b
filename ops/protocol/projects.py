"""A project's own commands."""

from __future__ import annotations

from moorage.events.model.base import AbsolutePath, Shape
from moorage.events.model.projects import Project
from moorage.ops.protocol.base import Method


class TrustParams(Shape, frozen=True):
    """`directory` is anywhere in the project, on the host's machine."""

    directory: AbsolutePath


TRUST = Method("projects.trust", TrustParams, Project)

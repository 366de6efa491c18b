"""Codex, through `codex app-server` on its standard input and output."""

from __future__ import annotations

from moorage.actors.providers.codec import Codec
from moorage.actors.providers.codex import checkup, dispatch, program

CODEC = Codec(
    home_variable="CODEX_HOME",
    default_home=".codex",
    # Codex's own goals would start turns behind the host's back.
    arguments=("app-server", "--disable", "goals"),
    locate=program.locate,
    examine=checkup.examine,
    delta_name=dispatch.delta_name,
    step=dispatch.step,
)

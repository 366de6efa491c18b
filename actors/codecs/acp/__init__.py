"""Any agent that speaks the Agent Client Protocol, version 1, on its standard input and output."""

from __future__ import annotations

from moorage.actors.codecs import programs
from moorage.actors.codecs.acp import dispatch, needs, program
from moorage.actors.codecs.codec import Codec
from moorage.events.model.conversation import OpaqueHandle

CODEC = Codec(
    home_variable="HOME",
    default_home="",
    locate=program.locate,
    launch=program.launch,
    examine=program.examine,
    owns=lambda handle, agent: isinstance(handle, OpaqueHandle) and handle.agent == agent,
    delta_name=dispatch.delta_name,
    step=dispatch.step,
    why_no_sandbox=lambda env: "the protocol has none, and the agent decides what to ask about",
    unhonoured=programs.only_codex_has,
    needs=needs.of,
    has_modes=True,
    reviews=False,
)

"""Codex, through `codex app-server` on its standard input and output."""

from __future__ import annotations

from moorage.actors.codecs import own_grants, programs
from moorage.actors.codecs.codec import Codec, Launch
from moorage.actors.codecs.codex import checkup, dispatch, program, rollouts
from moorage.events.model.conversation import CodexHandle, conversation_id
from moorage.events.model.effects import Open


def _launch(bare: Launch, opening: Open, private_folder: str) -> Launch:
    if opening.handle:
        programs.refuse_if_open(conversation_id(opening.handle), ("resume",))
    # Codex's own goals would start turns behind the host's back.
    return Launch((*bare.command, "app-server", "--disable", "goals"), bare.env)


CODEC = Codec(
    home_variable="CODEX_HOME",
    default_home=".codex",
    locate=program.locate,
    launch=_launch,
    examine=checkup.examine,
    owns=lambda handle, agent: isinstance(handle, CodexHandle),
    delta_name=dispatch.delta_name,
    step=dispatch.step,
    nesting_markers=(
        "CODEX_SANDBOX*",
        "CODEX_INTERNAL_*",
        "CODEX_THREAD_ID",
        "CODEX_CI",
        "CODEX_APPLY_PATCH_*",
        "CODEX_SESSION_ID",
        "CODEX_TOOL_CALL_ID",
        "CODEX_VERSION",
    ),
    own_grants=own_grants.of_codex,
    knows_ports=False,
    transcripts=rollouts.TRANSCRIPTS,
    forks_elsewhere=True,
    charges_by_chosen_name=True,
)

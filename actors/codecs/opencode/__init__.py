"""OpenCode, through `opencode serve` behind a relay."""

from __future__ import annotations

from moorage.actors.codecs import programs
from moorage.actors.codecs.codec import Codec
from moorage.actors.codecs.opencode import dispatch, exports, needs, program
from moorage.events.model.conversation import OpaqueHandle

CODEC = Codec(
    home_variable="XDG_DATA_HOME",
    default_home=".local/share",
    locate=program.locate,
    launch=program.launch,
    examine=program.examine,
    owns=lambda handle, agent: isinstance(handle, OpaqueHandle) and handle.agent == "opencode",
    delta_name=dispatch.delta_name,
    step=dispatch.step,
    nesting_markers=("OPENCODE", "OPENCODE_PID", "OPENCODE_CLIENT", "OPENCODE_SERVER_*"),
    why_no_sandbox=lambda env: "OpenCode has none",
    unhonoured=programs.only_codex_has,
    needs=needs.of,
    asks_for_all=True,
    transcripts=exports.TRANSCRIPTS,
    instruction_folders=lambda home: (home, home.parent.parent / ".config/opencode"),
    forks_elsewhere=True,
)

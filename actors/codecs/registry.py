"""Every codec, by the name that sessions store as their `provider`."""

from __future__ import annotations

from collections.abc import Mapping

from moorage.actors.codecs import acp, claude, codex, opencode
from moorage.actors.codecs.codec import Codec

CODECS: Mapping[str, Codec] = {
    "codex": codex.CODEC,
    "claude": claude.CODEC,
    "opencode": opencode.CODEC,
    "acp": acp.CODEC,
}
OTHER_AGENTS = "acp"  # the codec of every name that is not a codec's own

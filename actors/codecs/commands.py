"""Reading the list of an agent's own commands and skills."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from moorage.actors.codecs.wire import Wire, optional
from moorage.events.model import observations as seen
from moorage.events.model.agent_commands import MAX_COMMANDS, AgentCommand
from moorage.events.text.cutting import clip

WORDS_CHARS = 120
_NAME = re.compile(r"[^\W_][\w.:$/-]{0,99}|\$[\w.:-]{1,99}")
# These would change behind the host's back what it keeps itself: the conversation, the model, the
# permissions, or when turns start. The last ones are of use only in the agent's own program.
LEFT_OUT = {
    *("clear", "compact", "new", "resume", "restore", "rewind", "undo", "redo", "rename", "quit"),
    *("model", "effort", "fast", "autocompact", "config", "settings", "login", "logout", "mcp"),
    *("permissions", "approval-mode", "auto-mode-setup", "add-dir", "plan", "goal", "loop"),
    *("memory", "agents", "color", "focus", "heapdump", "workflow-launch-exec"),
}


def read(
    wire: Wire[Any], name: object, description: object, hint: object = None, path: object = None
) -> AgentCommand | None:
    def words(given: object) -> str:
        return (
            clip(wire.reason(given[: 8 * WORDS_CHARS]), WORDS_CHARS)
            if isinstance(given, str)
            else ""
        )

    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        return None
    return AgentCommand(name, words(description), words(hint), optional(path, str))


def offer(wire: Wire[Any], found: Iterable[AgentCommand | None]) -> None:
    by_name = {each.name: each for each in found if each and each.name not in LEFT_OUT}
    wire.observe(seen.CommandsListed(tuple(by_name[n] for n in sorted(by_name)[:MAX_COMMANDS])))

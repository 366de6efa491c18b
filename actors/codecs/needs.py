"""What an agent with no sandbox of its own must be left inside the host's."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from moorage.events.model import hosts

ANTHROPIC = ("api.anthropic.com", "platform.claude.com", "console.anthropic.com")
OPENAI = ("api.openai.com", "chatgpt.com", "auth.openai.com")
GOOGLE = (
    *("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com"),
    *("aiplatform.googleapis.com", "oauth2.googleapis.com"),
)

_NO_COMMENT = re.compile(r"""(?im)^(?!\s*(?:#|//)).*$""")
_NAMED_URL = re.compile(r"""(?i)base_?url["']?\s*[:=]\s*["'](https?://[^"'\s]+)""")


@dataclass(frozen=True)
class Needs:
    """Paths are absolute, or start with `~`."""

    hosts: tuple[str, ...] = ()  # of its model
    homes: tuple[str, ...] = ()  # it reads these, and what it adds to them is thrown away
    state: tuple[str, ...] = ()  # folders that it writes and keeps
    logins: tuple[str, ...] = ()  # files that it must be able to renew
    reads: tuple[str, ...] = ()  # files outside its homes that are hidden from other agents
    fixed: tuple[str, ...] = ()  # folders of programs, inside its state
    scratch: tuple[str, ...] = ()  # folders that start empty and are thrown away
    nests_a_sandbox: bool = False
    env: Mapping[str, str] = field(default_factory=dict)  # variables that name a path


def claude_home(env: Mapping[str, str]) -> str:
    return env.get("CLAUDE_CONFIG_DIR") or "~/.claude"


def codex_home(env: Mapping[str, str]) -> str:
    return env.get("CODEX_HOME") or "~/.codex"


def gemini_home(env: Mapping[str, str]) -> str:
    return f"{env.get('GEMINI_CLI_HOME') or '~'}/.gemini"


def qwen_home(env: Mapping[str, str]) -> str:
    return env.get("QWEN_HOME") or "~/.qwen"


def opencode_home(env: Mapping[str, str]) -> str:
    return f"{env.get('XDG_DATA_HOME') or '~/.local/share'}/opencode"


def homes(env: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each known agent's home with the file of its login: where `env` puts it, and by default."""
    logins = (
        *((claude_home, ".credentials.json"), (codex_home, "auth.json")),
        *((gemini_home, "oauth_creds.json"), (qwen_home, "oauth_creds.json")),
        (opencode_home, "auth.json"),
    )
    return [(home(each), login) for home, login in logins for each in (env, {})]


def hosts_in(urls: Iterable[str | None]) -> tuple[str, ...]:
    found = []
    for url in filter(None, urls):
        with suppress(ValueError):
            parts = urlsplit(url)
            port = parts.port or (443 if parts.scheme == "https" else 80)
            name = parts.hostname or ""
            found.append(hosts.checked(f"[{name}]:{port}" if ":" in name else f"{name}:{port}"))
    return tuple(found)


def base_urls(env: Mapping[str, str], *files: str, text: str = "") -> list[str]:
    """Of the model servers in the user's own settings. A project's are never read for this."""
    for name in files:
        with suppress(OSError):
            path = Path(re.sub(r"^~", lambda _: env.get("HOME", "/"), name))
            text += f"\n{path.read_text(errors='replace')}"
    return _NAMED_URL.findall("\n".join(_NO_COMMENT.findall(text)))

"""Patterns of hosts, as `--allow-host` and a rule name them."""

from __future__ import annotations

import re
from collections.abc import Iterable

EXAMPLE = "registry.example.com, *.example.com or localhost:8080"
_LABEL = r"[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9_])?"
_PATTERN = re.compile(
    rf"(?P<host>(?:\*\.)?{_LABEL}(?:\.{_LABEL})*|\[[0-9a-f:.]+\])\.?(?::(?P<port>\d{{1,5}}))?",
    re.ASCII,
)
MAX_LENGTH = 261


def parts(pattern: str) -> tuple[str, int | None]:
    """Its host, in lower case and with no brackets, and its port if it names one."""
    found = _PATTERN.fullmatch(pattern.lower()) if len(pattern) <= MAX_LENGTH else None
    if not found or not 0 < int(found["port"] or 1) < 65536:
        raise ValueError(f"{pattern[:80]!r} is not a host. Write one like {EXAMPLE}")
    return found["host"].strip("[]"), int(found["port"]) if found["port"] else None


def checked(pattern: str) -> str:
    parts(pattern)
    return pattern


def check_allowed(patterns: Iterable[str]) -> None:
    """For a sandbox, to which all of loopback would open the host's own port."""
    for pattern in patterns:
        host, port = parts(pattern)
        if port is None and host in ("localhost", "127.0.0.1", "::1"):
            raise ValueError(f"{pattern!r} is this machine, so name the port, as in {pattern}:8080")


def matches(pattern: str, host: str, port: int | None = None) -> bool:
    """`*.example.com` is every name below example.com, and not that name itself."""
    wanted, wanted_port = parts(pattern)
    host = host.lower().strip("[]").removesuffix(".")
    is_named = host.endswith(wanted[1:]) if wanted.startswith("*.") else host == wanted
    return is_named and wanted_port in (None, port)


def covers(wider: str, pattern: str) -> bool:
    """Whether `wider` allows all that `pattern` does."""
    return matches(wider, *parts(pattern))

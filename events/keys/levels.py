"""The levels of access, and who has one."""

from __future__ import annotations

from typing import Literal, NamedTuple, get_args

# What can be given to a key, or to a browser's invitation.
KeyLevel = Literal["read", "approve", "run", "admin"]
# Each includes those before it. "console" is what a plain `moorage open` gives: all but handing
# out access. No key can be given it, so a key needs "admin" for whatever needs that.
Level = Literal["read", "approve", "run", "console", "admin"]

KEY_PREFIX = "mrgk_"  # by which redaction, and a scanner of secrets, know a key's token


def includes(level: Level, needed: Level) -> bool:
    return get_args(Level).index(level) >= get_args(Level).index(needed)


class Need(NamedTuple):
    """`what` is the subject of a sentence that goes on with "needs the level"."""

    level: Level
    what: str


class Holder(NamedTuple):
    """Whoever has signed in. `name` is a key's name, or a browser's id."""

    level: Level
    kind: Literal["token", "key", "browser"]
    name: str = ""

    @property
    def is_limited(self) -> bool:
        """Whether it is held to the host's defaults."""
        return not includes(self.level, "console")

    def author(self, label: str) -> str:
        """For the record. The key comes first, so that no label can pass for another key."""
        return label if self.kind == "token" else f"{self.kind} {self.name} ({label})"

    def lacks(self, need: Need) -> str | None:
        """Why it is refused, and what to do."""
        if includes(self.level, need.level):
            return None
        level = "admin" if need.level == "console" else need.level
        said = f"{need.what} needs the level {level}"
        if self.kind == "key":
            advice = f"`moorage key add NAME --can {level}` on the host makes such a key."
            return f"{said}, and the key {self.name} has {self.level}. {advice}"
        flag = "" if need.level == "console" else f" --can {level}"
        return f"{said}, which this browser lacks. Get a new link from `moorage open{flag}`."


HOSTS_TOKEN = Holder("admin", "token")

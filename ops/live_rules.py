"""`rules.toml` as a running host has it, and adding to it."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from moorage.events.model.rules import Rule
from moorage.events.text.rule_wording import as_toml
from moorage.ops import config, rule_files
from moorage.ops.config import ConfigError
from moorage.ops.live_config import LiveFile
from moorage.storage.folder import DataFolder, write_private


def parse(path: Path, data: bytes | None, name: str | None = None) -> tuple[Rule, ...]:
    """`name` is for each rule's `source`, if that is not the file's own."""
    convert = partial(rule_files.whole_file, name=name or path.name)
    return config.parse_toml(path, data or b"", convert, rule_files.example())


class LiveRules(LiveFile[tuple[Rule, ...]]):
    noun = "rules"
    may_be_empty = True  # or emptying it would leave what it allowed in force

    def __init__(self, folder: DataFolder, *, even_if_bad: bool = False) -> None:
        """Raises ConfigError if the file is bad and has never been good."""
        copy, self._adding = folder.last_good_rules, threading.Lock()
        parse_either = partial(parse, name=folder.rules.name)
        super().__init__(folder.rules, copy, parse_either, or_copy=even_if_bad or copy.exists())

    def add(self, rules: Sequence[Rule]) -> None:
        """At the end of the file, which stays as it is written. None is added twice."""
        with self._adding:
            before = config.read(self.path) or b""
            known = {replace(rule, source=None) for rule in parse(self.path, before)}
            if not (text := as_toml(rule for rule in rules if rule not in known)):
                return
            gap = "\n" * (bool(before) + (before[-1:] not in b"\n"))
            line_end = "\r\n" if b"\r\n" in before else "\n"
            after = before + (gap + text).replace("\n", line_end).encode()
            try:
                parse(self.path, after)
            except ConfigError as error:
                raise ConfigError(f"The rule cannot be added at the file's end. {error}") from error
            write_private(self.path.resolve(), after)

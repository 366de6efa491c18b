"""The host's own log: JSON Lines, or text for a terminal. No known secret gets into either."""

from __future__ import annotations

import json
import logging
import sys
from collections.abc import Iterable
from datetime import UTC, datetime

from moorage.events.text.redaction import Redactor
from moorage.events.text.wording import printable

FIELDS = ("session_id", "position", "event")


class Formatter(logging.Formatter):
    def __init__(self, secrets: Iterable[str], *, as_json: bool) -> None:
        super().__init__()
        self._redactor = Redactor(secrets)
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        at, message = datetime.fromtimestamp(record.created, UTC), record.getMessage()
        fields = {name: getattr(record, name) for name in FIELDS if hasattr(record, name)}
        texts = {"message": self._redactor.text(message)}
        if record.exc_info:
            texts["traceback"] = self._redactor.text(self.formatException(record.exc_info))
        if self._as_json:
            head = {
                "time": at.isoformat(timespec="milliseconds"),
                "level": record.levelname.lower(),
            }
            return json.dumps(head | texts | fields)
        where = "".join(f" {name}={value}" for name, value in fields.items() if name != "event")
        # Indented, so that no text can pass for a line of the log's own.
        said = "\n".join(texts.values()).replace("\n", "\n    ")
        return printable(f"{at.astimezone():%Y-%m-%d %H:%M:%S} {record.levelname:<7} {said}{where}")


def configure(log_format: str, level: str, secrets: Iterable[str]) -> None:
    as_json = log_format == "json" or (log_format == "auto" and not sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(secrets, as_json=as_json))
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # on a full disk there is nowhere to say that logging failed

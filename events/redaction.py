"""Hiding secrets in what the host records about tools. What the agent gets is never changed."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping

REDACTED = "[REDACTED]"
MIN_SECRET_CHARS = 8
MAX_DEPTH = 32

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_KEY_BEGIN = r"-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----"
_KEY_END = r"-----END [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----"
_PRIVATE_KEY = re.compile(rf"{_KEY_BEGIN}.*?(?:{_KEY_END}|\Z)", re.DOTALL)
_BEARER = re.compile(r"(?i)(\bbearer[ \t]+)[\w.~+/=-]{8,}")
_URL_PASSWORD = re.compile(r"(://[^\s/:@'\"]{0,256}:)[^\s/'\"]{1,1024}(?=@)")
# A JSON member inside other text, plain or with its quotes escaped for a shell.
_JSON_MEMBER = re.compile(
    r'("([\w.-]{1,128})"[ \t]*:[ \t]*")(?:[^"\\\n]|\\.)++(?=")'
    r'|(\\"([\w.-]{1,128})\\"[ \t]*:[ \t]*\\")[^"\\\n]++(?=\\")'
)


def secrets_in(environment: Mapping[str, str]) -> list[str]:
    return [value for name, value in environment.items() if _SECRET_NAME.search(name)]


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        # Output is released line by line, so each line of a secret must be known on its own.
        forms = {
            form
            for secret in secrets
            if len(secret) >= MIN_SECRET_CHARS
            for form in (secret, json.dumps(secret)[1:-1], *secret.splitlines())
            if len(form) >= MIN_SECRET_CHARS
        }
        self._secrets = sorted(forms, key=lambda form: (-len(form), form))

    def text(self, text: str) -> str:
        text = _PRIVATE_KEY.sub(REDACTED, text)
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        text = _BEARER.sub(rf"\1{REDACTED}", text)
        text = _URL_PASSWORD.sub(rf"\1{REDACTED}", text)
        return _JSON_MEMBER.sub(_hide_member, text)

    def value(self, value: object, *, secret: bool = False, depth: int = 0) -> object:
        """A JSON value with its strings redacted, and no deeper than `MAX_DEPTH`."""
        if isinstance(value, str):
            return REDACTED if secret and value else self.text(value)
        if isinstance(value, dict | list) and depth >= MAX_DEPTH:
            return "[nested too deeply]"
        if isinstance(value, list):
            return [self.value(each, secret=secret, depth=depth + 1) for each in value]
        if isinstance(value, dict):
            return {
                self.text(name): self.value(
                    each, secret=secret or bool(_SECRET_NAME.search(name)), depth=depth + 1
                )
                for name, each in value.items()
            }
        # Short numbers under such names are counts, as in `max_tokens`.
        is_long_number = isinstance(value, int) and len(str(value)) >= MIN_SECRET_CHARS
        return REDACTED if secret and is_long_number else value

    def release(self, held: str) -> tuple[str, str]:
        """Splits streamed text into what is safe to show, redacted, and what must stay held."""
        end = max(held.rfind("\n"), held.rfind("\r")) + 1
        for block in _PRIVATE_KEY.finditer(held, 0, end):
            if not re.search(_KEY_END, block.group()):
                end = held.rfind("\n", 0, block.start()) + 1
        return self.text(held[:end]), held[end:]


def _hide_member(member: re.Match[str]) -> str:
    opening, name = member.group(1, 2) if member.group(1) else member.group(3, 4)
    return opening + REDACTED if _SECRET_NAME.search(name) else member.group()

"""Hiding secrets in what the host records about tools. What the agent gets is never changed."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping

REDACTED = "[REDACTED]"
MIN_SECRET_CHARS = 8
MAX_DEPTH = 32

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_KEY_BEGIN = r"-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----"
_KEY_END = r"-----END [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----"
_PRIVATE_KEY = re.compile(rf"{_KEY_BEGIN}.*?(?:{_KEY_END}|\Z)", re.DOTALL)
# Only lines of base64, with a diff's marks or escaped line breaks between them.
_KEY_LINE = r"(?:\r?\n|\\n)(?!-----E)[-+]?[ \t]*(?:[A-Z][\w]+-\w+: [\w,-]+|[A-Za-z0-9+/=]*)"
_PLAIN_KEY = re.compile(rf"{_KEY_BEGIN}(?:{_KEY_LINE})*+(?:\r?\n|\\n)?{_KEY_END}")
_COULD_ACT = re.compile(r"""[\s;|&<>()`'"]""")
_BEARER = re.compile(r"(?i)(\bbearer[ \t]+)[\w.~+/=-]{8,}")
_URL_PASSWORD = re.compile(r"(://[^\s/:@'\"]{0,256}:)[^\s/'\"]{1,1024}(?=@)")
# A JSON member inside other text, plain or with its quotes escaped for a shell.
_MEMBER = re.compile(r'("[\w.-]{1,128}"[ \t]*:[ \t]*")(?:[^"\\\n]|\\.)++(?=")')
_ESCAPED_MEMBER = re.compile(r'(\\"[\w.-]{1,128}\\"[ \t]*:[ \t]*\\")[^"\\\n]++(?=\\")')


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
        return self._redacted(text, _PRIVATE_KEY, _never, _marker)

    def masked(self, text: str) -> str:
        """Like `text`, but of the same length, so that it can be cut into the same pieces."""
        return self._redacted(text, _PRIVATE_KEY, _never, _marker_as_long)

    def action(self, text: str) -> str:
        """For what an agent wants to do, which a person may have to approve.

        The agent could dress up a command as a password. So what only looks like a secret stays
        visible if a shell could act on it.
        """
        return self._redacted(text, _PLAIN_KEY, _COULD_ACT.search, _marker)

    def _redacted(
        self,
        text: str,
        key_block: re.Pattern[str],
        must_show: Callable[[str], object],
        marker: Callable[[str], str],
    ) -> str:
        def hide(found: re.Match[str]) -> str:
            secret = found[0].removeprefix(found[1])
            return found[0] if must_show(secret) else found[1] + marker(secret)

        def hide_member(found: re.Match[str]) -> str:
            return hide(found) if _SECRET_NAME.search(found[1]) else found[0]

        text = key_block.sub(lambda found: marker(found[0]), text)
        for secret in self._secrets:
            if secret in text:
                text = text.replace(secret, marker(secret))
        text = _URL_PASSWORD.sub(hide, _BEARER.sub(hide, text))
        return _ESCAPED_MEMBER.sub(hide_member, _MEMBER.sub(hide_member, text))

    def value(self, value: object, hide: Callable[[str], str] | None = None) -> object:
        """A JSON value, no deeper than `MAX_DEPTH`, with `hide` or `action` on its strings."""
        return _redacted_value(value, hide or self.action, secret=False, depth=0)

    def release(self, held: str) -> tuple[str, str]:
        """Splits streamed text into what is safe to show, redacted, and what must stay held."""
        end = max(held.rfind("\n"), held.rfind("\r")) + 1
        for block in _PRIVATE_KEY.finditer(held, 0, end):
            if not re.search(_KEY_END, block.group()):
                end = held.rfind("\n", 0, block.start()) + 1
        return self.text(held[:end]), held[end:]


def _redacted_value(
    value: object, hide: Callable[[str], str], *, secret: bool, depth: int
) -> object:
    if isinstance(value, str):
        return REDACTED if secret and value else hide(value)
    if isinstance(value, dict | list) and depth >= MAX_DEPTH:
        return "[nested too deeply]"
    if isinstance(value, list):
        return [_redacted_value(each, hide, secret=secret, depth=depth + 1) for each in value]
    if isinstance(value, dict):
        return {
            hide(name): _redacted_value(
                each, hide, secret=secret or bool(_SECRET_NAME.search(name)), depth=depth + 1
            )
            for name, each in value.items()
        }
    # Short numbers under such names are counts, as in `max_tokens`.
    is_long_number = isinstance(value, int) and len(str(value)) >= MIN_SECRET_CHARS
    return REDACTED if secret and is_long_number else value


def _marker(_: str) -> str:
    return REDACTED


def _marker_as_long(secret: str) -> str:
    return (REDACTED if len(secret) >= len(REDACTED) else "").ljust(len(secret), "*")


def _never(_: str) -> bool:
    return False

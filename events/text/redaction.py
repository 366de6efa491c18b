"""Hiding secrets in what the host records about tools. What the agent gets is never changed."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping

from moorage.events.text.secrecy import SECRET_WORD, Naming, is_secret, looks_random, naming

REDACTED = "[REDACTED]"
MIN_SECRET_CHARS = 8
MAX_DEPTH = 32
MAX_CAPITALS_IN_A_NAME = 4

_KEY_BEGIN = r"-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----"
_KEY_END = r"-----END [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----"
_PRIVATE_KEY = re.compile(rf"{_KEY_BEGIN}.*?(?:{_KEY_END}|\Z)", re.DOTALL)
# Only lines of base64, with a diff's marks or escaped line breaks between them.
_KEY_LINE = r"(?:\r?\n|\\n)(?!-----E)[-+]?[ \t]*(?:[A-Z][\w]+-\w+: [\w,-]+|[A-Za-z0-9+/=]*)"
_PLAIN_KEY = re.compile(rf"{_KEY_BEGIN}(?:{_KEY_LINE})*+(?:\r?\n|\\n)?{_KEY_END}")
_COULD_ACT = re.compile(r"""[\s;|&<>()`'"]|^[/~]|\.\./""")
_BEARER = re.compile(r"(?i)(\bbearer[ \t]+)[\w.~+/=-]{8,}")
_WORD = re.compile(r"[A-Za-z][a-z]{1,18}(?:-[a-z]{1,18}){0,3}\.?")
_GOES_ON = re.compile(r"[,:;]? [A-Za-z(]")
# Keys that say whose they are: by their start, or as a JSON Web Token does by its header.
_MARKED = re.compile(
    r"(?<![\w-])()(?:(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|npm_|pypi-|hf_|AIza"
    r"|mrgk_|whsec_)[\w-]{20,}+|A[KS]IA[A-Z2-7]{16}\b|eyJ[\w-]{10,}+\.eyJ[\w-]++\.[\w-]++)"
)
# The end of a name and its value, as in a shell, a flag, a query, YAML or source code.
_ASSIGNED = re.compile(
    r"""((?i:key|token|secret|passw(?:or)?d)[\w-]{0,24}+'?[ ]?[:=][ ]?["']?)"""
    r"""[^\s"'`;&|<>(){}\[\],\\$]{8,}+"""
)
_VARIABLE = re.compile(r"""[A-Z0-9_]+=["']?""")
_NAME_START = re.compile(r"[\w-]*$")
_LOOKED_BACK_CHARS = 24
_URL_PASSWORD = re.compile(r"(://[^\s/:@'\"]{0,256}:)[^\s/'\"]{1,1024}(?=@)")
_PLACEHOLDER = re.compile(r"\$?\{\{? ?[\w.]+ ?\}\}?|\$[A-Z_]+|<[a-zA-Z_-]+>|%s|\*+")
# A JSON member inside other text, plain or with its quotes escaped for a shell.
_MEMBER = re.compile(r'("[\w.-]{1,128}"[ \t]*:[ \t]*")(?:[^"\\\n]|\\.)++(?=")')
_ESCAPED_MEMBER = re.compile(r'(\\"[\w.-]{1,128}\\"[ \t]*:[ \t]*\\")[^"\\\n]++(?=\\")')


def secrets_in(environment: Mapping[str, str]) -> list[str]:
    return [value for name, value in environment.items() if SECRET_WORD.search(name)]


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
        def hiding(is_one: Callable[[re.Match[str], str], bool]) -> Callable[[re.Match[str]], str]:
            def hide(found: re.Match[str]) -> str:
                value = found[0].removeprefix(found[1])
                is_hidden = is_one(found, value) and not must_show(value)
                return found[1] + marker(value) if is_hidden else found[0]

            return hide

        text = key_block.sub(lambda found: marker(found[0]), text)
        for secret in self._secrets:
            if secret in text:
                text = text.replace(secret, marker(secret))
        is_named = any(map(text.lower().__contains__, _HINTS))  # most texts are spared four passes
        for pattern, is_one in (*_NAMED_FORMS, *_UNNAMED_FORMS) if is_named else _UNNAMED_FORMS:
            text = pattern.sub(hiding(is_one), text)
        return text

    def value(self, value: object, hide: Callable[[str], str] | None = None) -> object:
        """A JSON value, no deeper than `MAX_DEPTH`, with `hide` or `action` on its strings."""
        return _redacted_value(value, hide or self.action, Naming.PLAIN, depth=0)

    def release(self, held: str) -> tuple[str, str]:
        """Splits streamed text into what is safe to show, redacted, and what must stay held."""
        end = max(held.rfind("\n"), held.rfind("\r")) + 1
        for block in _PRIVATE_KEY.finditer(held, 0, end):
            if not re.search(_KEY_END, block.group()):
                end = held.rfind("\n", 0, block.start()) + 1
        return self.text(held[:end]), held[end:]


def _before(found: re.Match[str]) -> str:
    return found.string[max(0, found.start() - _LOOKED_BACK_CHARS) : found.start()]


def _is_bearers(found: re.Match[str], value: str) -> bool:
    """In a sentence, the bearer is followed by a word."""
    if "authorization" in _before(found).lower() or not _WORD.fullmatch(value):
        return True
    is_sentence = value.endswith(".") or _GOES_ON.match(found.string, found.end())
    return not (is_sentence or found[1].islower())


def _is_members(found: re.Match[str], value: str) -> bool:
    return is_secret(value, naming(found[1])) and not _PLACEHOLDER.fullmatch(value)


def _is_assigned(found: re.Match[str], value: str) -> bool:
    """Source code assigns expressions, so only a shell's variable is judged by its name alone."""
    if _VARIABLE.fullmatch(found[1]) and not value.startswith(("/", "~")):
        start = _NAME_START.search(_before(found))
        return is_secret(value, naming(f"{start[0] if start else ''}{found[1]}"))
    return looks_random(value)


def _is_marked(_: re.Match[str], value: str) -> bool:
    return sum(map(str.isupper, value)) > MAX_CAPITALS_IN_A_NAME or looks_random(value)


# In each pattern the first group stays, and the rest may be a secret.
_Form = tuple[re.Pattern[str], Callable[[re.Match[str], str], bool]]
_UNNAMED_FORMS: tuple[_Form, ...] = (
    (_URL_PASSWORD, lambda _, value: not _PLACEHOLDER.fullmatch(value)),
    (_MARKED, _is_marked),
)
_HINTS = ("bearer", "key", "token", "secret", "passw")
_NAMED_FORMS: tuple[_Form, ...] = (
    (_BEARER, _is_bearers),
    (_MEMBER, _is_members),
    (_ESCAPED_MEMBER, _is_members),
    (_ASSIGNED, _is_assigned),
)


def _redacted_value(value: object, hide: Callable[[str], str], named: Naming, depth: int) -> object:
    if isinstance(value, str):
        return REDACTED if is_secret(value, named) else hide(value)
    if isinstance(value, dict | list) and depth >= MAX_DEPTH:
        return "[nested too deeply]"
    if isinstance(value, list):
        return [_redacted_value(each, hide, named, depth + 1) for each in value]
    if isinstance(value, dict):
        return {
            hide(name): _redacted_value(each, hide, max(named, _naming(name, each)), depth + 1)
            for name, each in value.items()
        }
    is_long_number = isinstance(value, int) and len(str(value)) >= MIN_SECRET_CHARS
    return REDACTED if named and is_long_number else value


def _naming(name: str, value: object) -> Naming:
    is_count = isinstance(value, int) and "tokens" in name.lower()
    return Naming.PLAIN if is_count else naming(name)


def _marker(_: str) -> str:
    return REDACTED


def _marker_as_long(secret: str) -> str:
    return (REDACTED if len(secret) >= len(REDACTED) else "").ljust(len(secret), "*")


def _never(_: str) -> bool:
    return False

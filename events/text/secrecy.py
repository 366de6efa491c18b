"""Telling a secret from ordinary text, by the name that it stands under and by its looks."""

from __future__ import annotations

import enum
import re

SECRET_WORD = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)

_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_NUMBER = re.compile(r"[0-9]+")
_MAX_NAME_CHARS = 128
_MAX_WORD_CHARS = 19

# These are matched against a name's words, in lower case and joined by spaces.
_CREDENTIAL = re.compile(
    r"(?:password|secret)s?\b"
    r"|token(?: value| [0-9]+)?$"
    r"|(?:api|access|auth|private|signing|encryption|licen[cs]e|account|master|subscription"
    r"|app|client|consumer|admin|service) ?keys?\b"
    r"|(?:api|access|auth|refresh) ?tokens?\b"
)
_ABOUT_ONE = re.compile(
    r" (?:name|id|ref|arn|file|path|dir|url|uri|endpoint|type|kind|field|label|header|prefix|env"
    r"|var|policy|prompt|hint|length|format|provider|required|enabled|expiry|at|in)s?$"
)
_OF_A_TEXT = re.compile(r"\b(?:bos|eos|pad|unk|sep|cls|mask|stop|start|end|first|last|next) token$")


class Naming(enum.IntEnum):
    PLAIN = 0
    DOUBTFUL = 1  # as `primaryKey` and `tokenizer` are: the value's looks decide
    SECRET = 2


def naming(name: str) -> Naming:
    if not SECRET_WORD.search(name):
        return Naming.PLAIN
    words = " ".join(_PIECE.findall(name[-_MAX_NAME_CHARS:])).lower()
    if _CREDENTIAL.search(words) and not (_ABOUT_ONE.search(words) or _OF_A_TEXT.search(words)):
        return Naming.SECRET
    return Naming.DOUBTFUL


def is_secret(value: str, named: Naming) -> bool:
    return bool(value) and (named > Naming.DOUBTFUL or (bool(named) and looks_random(value)))


def looks_random(text: str) -> bool:
    """Whether some run of letters and digits in it is not made of words."""
    for run in _RUN.findall(text):
        pieces, numbers = _PIECE.findall(run), len(_NUMBER.findall(run))
        is_suspect = (numbers and len(pieces) > 3) or len(pieces) > 6
        if (
            len(run) < (3.1 if is_suspect else 2.5) * len(pieces)
            or numbers > 2
            or any(len(each) > (7 if each.isdigit() else _MAX_WORD_CHARS) for each in pieces)
        ):
            return True
    return False

"""Strategies that take a valid sample, and damage it a little."""

import ast
import json
import re
from pathlib import Path

from hypothesis import strategies as st

LONG = 100_000
NUMBERS = (
    0,
    -1,
    7,
    2**31,
    2**53 + 1,
    2**63,
    -(2**63) - 1,
    2**64,
    10**30,
    10**400,
    0.5,
    -0.0,
    1e308,
)
TEXTS = (
    "",
    " ",
    "x",
    "\n",
    "\0",
    "\ud800",
    "é😀",
    "\u202e",
    "%s{0}",
    "..",
    "~x",
    "-1",
    "1e999",
    "٣",
)
SHAPES = (None, True, False, [], [None], [[]], [{}], [7], ["x"], {}, {"": None}, {"type": 1})
MARKS = (
    *(bytes([each]) for each in b"\0\t\n\r \"'\\[]{}(),:=.-*#>`09a\x7f\x80\xff"),
    *(b"\xef\xbb\xbf", b"\xed\xa0\x80", b"\xc2\xa0", b"\xe2\x80\xa8", b"\xc2\x85", b"\xd9\xa3"),
    *(b"\\ud800", b"\\u0000", b"NaN", b"1e999", b"9" * 5000, b"\n ", b"\n- ", b'{"a":', b"a."),
)
_NESTED = re.compile(rb'"<nested (\d+)>"')


def words_in(*modules):
    """The short strings in the source of those packages: the keys and names that they look for."""
    files = sorted(path for each in modules for path in Path(each.__file__).parent.rglob("*.py"))
    nodes = (node for path in files for node in ast.walk(ast.parse(path.read_text())))
    texts = (node.value for node in nodes if isinstance(node, ast.Constant))
    return sorted({t for t in texts if isinstance(t, str) and re.fullmatch(r"\w[\w./-]{1,50}", t)})


def _places(holder):
    for key in list(holder) if isinstance(holder, dict) else range(min(len(holder), 20)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def _copy(value):
    return json.loads(json.dumps(value))


def _junk(chance, words):
    return _copy(chance.choice(chance.choice((NUMBERS, TEXTS, SHAPES, words or TEXTS))))


def spoiled_value(chance, sample, words=()):
    """With one to three of its parts swapped, dropped, added to or blown up."""
    root = [_copy(sample)]
    for _ in range(chance.choice((1, 1, 2, 3))):
        places = list(_places(root))
        (holder, key), (other, its_key) = chance.choice(places[1:] or places), chance.choice(places)
        value, way = holder[key], chance.randrange(10)
        if way == 0 and holder is not root:
            del holder[key]
        elif way == 1:
            holder[key] = _copy(other[its_key])
        elif way == 2:
            holder[key] = f"<nested {chance.choice((60, 400, 900, 5000))}>"
        elif way < 6 and isinstance(value, dict):
            value[chance.choice(words or TEXTS)] = _junk(chance, words)
        elif way < 5 and isinstance(value, list) and len(json.dumps(value)) < 2000:
            value *= chance.choice((2, 200))
        elif way == 3 and isinstance(value, str) and len(value) < 2000:
            unit = chance.choice((value or "a", chance.choice(MARKS).decode(errors="replace")))
            holder[key] = value + unit * (LONG // len(unit)) + chance.choice(TEXTS)
        else:
            holder[key] = _junk(chance, words)
    return root[0]


def encoded(value, **style):
    """Nesting is put in last, since `json` itself could not write it."""
    data = json.dumps(value, **style).encode()
    return _NESTED.sub(lambda found: b"[" * int(found[1]) + b"]" * int(found[1]), data)


def spoiled_bytes(chance, data):
    """With one to three stretches cut, changed, moved or repeated."""
    for _ in range(chance.choice((1, 1, 2, 3))):
        start = chance.randint(0, len(data))
        if chance.random() < 0.3:
            start = data.rfind(b"\n", 0, start) + 1
        end = start + chance.choice((0, 0, 1, 1, 4, 30))
        mark, elsewhere = chance.choice(MARKS), data[chance.randint(0, len(data)) :][:40]
        unit = chance.choice((mark, data[start:end] or mark))
        flipped = bytes(each ^ 1 << chance.randrange(8) for each in data[start:end])
        many = unit * (chance.choice((100, 3000, LONG)) // len(unit))
        put = chance.choice((b"", mark, mark, elsewhere, flipped, many, None))
        data = data[:start] if put is None else data[:start] + put + data[end:]
    return data


def spoiled_json(chance, sample, words=(), **style):
    if chance.random() < 0.15:
        return spoiled_bytes(chance, encoded(sample, **style))
    return encoded(spoiled_value(chance, sample, words), **style)


def made_by(make):
    """`make` takes a `Random`. One draw is far cheaper than one for each of its choices."""
    return st.randoms(use_true_random=True).map(make)

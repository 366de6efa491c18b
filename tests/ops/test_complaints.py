"""Every constraint on what people and models fill in is explained in plain words."""

import re
from typing import Annotated, Literal

import msgspec
import pytest
from msgspec import inspect

from moorage.events.task_tools import tools
from moorage.events.text import complaints
from moorage.ops import protocol, strict
from moorage.ops.cli.commands.guardian.cases import Case
from moorage.ops.config import Config

ROOTS = (Config, Case, *tools._ALL.values(), *(each.params for each in protocol.METHODS.values()))
LIBRARY_TALK = re.compile(r"Expected|Invalid|regex|\$|[<>]=|`(str|int|float)`|right form|from$")
WRONG = (None, True, -1, 0.5, 2**60, "", " ", "\0", "a b", "x" * 300_000, [], [None], {}, {"=": 1})


def parts(kind, path=()):
    """Each type inside `kind`, with the keys that lead to it."""
    yield path, kind
    for each in getattr(kind, "types", ()):
        yield from parts(each, path)
    for field in getattr(kind, "fields", ()):
        yield from parts(field.type, (*path, field.encode_name))
    for name, step in (("type", ()), ("item_type", (0,)), ("value_type", ("name",))):
        if inner := getattr(kind, name, None):
            yield from parts(inner, (*path, *step))
    if key := getattr(kind, "key_type", None):
        yield from parts(key, path)


def test_each_pattern_has_its_words_and_no_words_are_left_over():
    kinds = (kind for root in ROOTS for _, kind in parts(inspect.type_info(root)))
    assert {getattr(kind, "pattern", None) for kind in kinds} - {None} == set(complaints.PATTERNS)


def test_no_wrong_value_anywhere_gets_the_librarys_words():
    said = set()
    for root in dict.fromkeys(ROOTS):
        for path in {path for path, _ in parts(inspect.type_info(root))}:
            for value in WRONG:
                for step in reversed(path):
                    value = [value] if step == 0 else {step: value}
                try:
                    strict.convert(value, root)
                except ValueError as error:
                    said.add(str(error))
    assert len(said) > 1000
    assert [each for each in said if LIBRARY_TALK.search(each.strip()) or "xxxx" * 30 in each] == []


class Sample(msgspec.Struct):
    share: Annotated[float, msgspec.Meta(gt=0, le=10_000)] = 1
    kinds: tuple[Literal["a", "b"], ...] = ()
    env: protocol.Environment | None = None
    blocks: tuple[protocol.Block, ...] = ()


@pytest.mark.parametrize(
    ("raw", "said"),
    [
        ({"share": 0}, "`share` must be more than 0"),
        ({"share": 1e9}, "`share` must be at most 10,000"),
        ({"share": "1"}, "`share` must be a number, not text"),
        ({"kinds": ["a", "c"]}, "`kinds[1]` has an unknown value; choose from a, b"),
        (
            {"env": {"A=": ""}},
            "each name in `env` must not be empty, or hold `=` or a NUL character",
        ),
        ({"blocks": [{"type": "text"}]}, "missing required field `blocks[0].text`"),
        (
            {"blocks": [{"type": "film"}]},
            "`blocks[0].type` has an unknown value; choose from text, image-ref, skill, mention",
        ),
    ],
)
def test_a_complaint_names_the_place_and_what_it_takes(raw, said):
    with pytest.raises(ValueError, match=f"^{re.escape(said)}$"):
        strict.convert(raw, Sample)

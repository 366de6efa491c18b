"""The two bases of every stored value, and the kinds of text that many have.

A field with a default is left out of the JSON while it has that value; one without is always there.
So a new field needs a default.
"""

from __future__ import annotations

from typing import Annotated

import msgspec


class Shape(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    pass


class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    """An event, an input or a part of a state. Its tag and its fields' names are stored."""


Name = Annotated[str, msgspec.Meta(min_length=1, max_length=256)]
FilePath = Annotated[str, msgspec.Meta(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
AbsolutePath = Annotated[str, msgspec.Meta(max_length=4096, pattern=r"^/[^\x00]*$")]
Prose = Annotated[str, msgspec.Meta(max_length=256 * 1024)]
Environment = Annotated[
    dict[
        Annotated[str, msgspec.Meta(pattern=r"^[^=\x00]+$")],
        Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$", max_length=128 * 1024)],
    ],
    msgspec.Meta(max_length=4096),
]


class Nothing(Shape, frozen=True):
    pass

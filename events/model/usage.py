"""Arithmetic on token counts."""

from __future__ import annotations

import operator
from typing import Literal

from msgspec.structs import astuple

from moorage.events.model.base import Shape


def usage(inputs: int, cached: int, outputs: int, reasoning: int) -> Usage:
    return Usage(inputs, cached, outputs, reasoning, inputs + outputs)


def add(one: Usage, other: Usage) -> Usage:
    return Usage(*map(operator.add, astuple(one), astuple(other)))


def increase(before: Usage, after: Usage) -> Usage:
    grown = [max(0, b - a) for a, b in zip(astuple(before), astuple(after), strict=True)]
    return usage(*grown[:4])


class Usage(Shape, frozen=True, omit_defaults=False):
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    total_tokens: int = 0


class ContextUse(Shape, frozen=True):
    tokens_used: int
    tokens_max: int | None
    confidence: Literal["reported", "estimated"]

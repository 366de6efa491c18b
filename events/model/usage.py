"""Arithmetic on token counts."""

from __future__ import annotations

import operator

from msgspec.structs import astuple

from moorage.events.model.shapes import Usage


def usage(inputs: int, cached: int, outputs: int, reasoning: int) -> Usage:
    return Usage(inputs, cached, outputs, reasoning, inputs + outputs)


def add(one: Usage, other: Usage) -> Usage:
    return Usage(*map(operator.add, astuple(one), astuple(other)))


def increase(before: Usage, after: Usage) -> Usage:
    grown = [max(0, b - a) for a, b in zip(astuple(before), astuple(after), strict=True)]
    return usage(*grown[:4])

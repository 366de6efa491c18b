"""The price of a model: the user's own, or else the list's."""

from __future__ import annotations

from collections.abc import Mapping

import msgspec

from moorage.events.model.spending import Price, Rate


class PriceSettings(msgspec.Struct, frozen=True):
    """Input that is read from a cache or written to one costs what other input does, unless set."""

    input: Rate
    output: Rate
    cached_input: Rate | None = None
    cache_write: Rate | None = None

    @property
    def price(self) -> Price:
        cached, written = (
            self.input if own is None else own for own in (self.cached_input, self.cache_write)
        )
        return Price(self.input, cached, written, self.output)


def price_of(model: str, own: Mapping[str, PriceSettings]) -> Price | None:
    """For a request of ordinary size, today. It may block the first time that it sees a model."""
    return own[model].price if model in own else None

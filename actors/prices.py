"""The price of a model: the user's own, or else the list's."""

from __future__ import annotations

import logging
import math
import subprocess
import sys
import threading
import time
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from moorage.actors import price_list
from moorage.events.model.spending import Price, Rate

logger = logging.getLogger(__name__)

DEMO_MODEL = "demo"  # it is scripted, and so it is the one model that is free
DAY_MS = 24 * 3600 * 1000
READ_TIMEOUT_S = 20
READ_AGAIN_S = 60  # after a failure
MODELS_KEPT = 1024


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


class Tier(PriceSettings, frozen=True):
    """The rates for the whole of a request whose input is `above` so many tokens."""

    above: int = 0
    hour_cache_write: Rate | None = None

    def price_with(self, hour_share: float) -> Price:
        """For cache writes of which that share is kept for an hour."""
        price = self.price
        dearer_by = (self.hour_cache_write or price.cache_write) - price.cache_write
        return replace(price, cache_write=price.cache_write + dearer_by * hour_share)


class Period(msgspec.Struct, frozen=True):
    """It holds from a date on, or between two times of each day. Both are in ms of UTC."""

    tiers: tuple[Tier, ...]
    since: int = 0
    daily: tuple[int, int] | None = None

    def holds(self, at_ms: int) -> bool:
        if self.daily:
            start, end = self.daily
            return (at_ms - start) % DAY_MS < (end - start) % DAY_MS
        return at_ms >= self.since


class PriceList:
    """Any thread may ask it. It blocks only the first time that it sees a model."""

    def __init__(self, command: tuple[str, ...]) -> None:
        self._command = command
        self._known: dict[str, tuple[float, tuple[Period, ...]]] = {}  # each with its expiry
        self._reading = threading.Lock()
        self._known[DEMO_MODEL] = math.inf, (Period((Tier(0.0, 0.0),)),)

    def tier(self, model: str, at_ms: int, input_tokens: int = 0) -> Tier | None:
        if not (periods := self._periods(model)):
            return None
        period = next((each for each in reversed(periods) if each.holds(at_ms)), periods[0])
        reached = [each for each in period.tiers if each.above < max(1, input_tokens)]
        return reached[-1] if reached else None

    def read_ahead(self, model: str) -> None:
        """So that the model's first request does not wait for its price."""
        if self._kept(model) is None:
            threading.Thread(target=self._periods, args=(model,), daemon=True).start()

    def _kept(self, model: str) -> tuple[Period, ...] | None:
        expiry, periods = self._known.get(model, (-math.inf, ()))
        return periods if time.monotonic() < expiry else None

    def _periods(self, model: str) -> tuple[Period, ...]:
        if (periods := self._kept(model)) is not None:
            return periods
        with self._reading:
            if (periods := self._kept(model)) is None:
                if len(self._known) > MODELS_KEPT:
                    self._known = {DEMO_MODEL: self._known[DEMO_MODEL]}
                _, periods = self._known[model] = self._read(model)
            return periods

    def _read(self, model: str) -> tuple[float, tuple[Period, ...]]:
        try:
            done = subprocess.run(
                self._command,
                input=model.encode(errors="replace"),
                capture_output=True,
                timeout=READ_TIMEOUT_S,
                check=True,
            )
            return math.inf, msgspec.json.decode(done.stdout, type=tuple[Period, ...])
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            said = (getattr(error, "stderr", None) or b"")[-300:].decode(errors="replace")
            logger.warning(
                "The price list is unreadable, so %r is unpriced: %s", model, said or error
            )
            return time.monotonic() + READ_AGAIN_S, ()


LIST = PriceList((sys.executable, "-P", price_list.__file__))


def price_on(model: str, own: Mapping[str, PriceSettings], at_ms: int) -> Price | None:
    """For a request of ordinary size. It may block the first time that it sees a model."""
    rates = own.get(model) or LIST.tier(model, at_ms)
    return rates.price if rates else None


def price_of(model: str, own: Mapping[str, PriceSettings]) -> Price | None:
    """As `price_on`, today."""
    return price_on(model, own, time.time_ns() // 1_000_000)

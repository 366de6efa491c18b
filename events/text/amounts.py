"""Reading dollars as people type them."""

from __future__ import annotations

import re

from moorage.events.model.spending import MAX_USD

# A comma only between thousands, since "5,00" is five dollars to some and 500 to others.
_AMOUNT = re.compile(
    r"\$? ?((?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?|\.\d+)(?: ?usd)?", re.ASCII | re.I
)


def usd(given: str | float) -> float:
    """Raises ValueError."""
    if isinstance(given, str):
        if not given.strip():
            raise ValueError("it is empty. A shell reads $5 as a variable, so write 5 or '$5'")
        found = _AMOUNT.fullmatch(given.strip())
        amount = float(found[1].replace(",", "")) if found else -1
    else:
        amount = given
    if not 0 <= amount <= MAX_USD:
        raise ValueError(
            f"{str(given)[:40]!r} is no amount of dollars from 0 to {MAX_USD:,}. "
            "Write one such as 5, 0.50 or '$5'"
        )
    return float(amount)

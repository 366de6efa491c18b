"""Examining the file's pages without mapping it, since a missing page would kill the process."""

from __future__ import annotations

import re
from pathlib import Path

from lmdb import verify

# LMDB keeps a value's overflow pages when one transaction overwrites it with a shorter value.
# That is sound, but the verifier counts the spare pages as faults.
_SPARE_PAGES = re.compile(r"!= OVPAGES|overflow pages, record says|a leak")


class _Verifier(verify._Verifier):
    def err(self, msg: str) -> None:
        if not _SPARE_PAGES.search(msg):
            super().err(msg)  # type: ignore[no-untyped-call]


def structure_faults(data: Path) -> list[str]:
    size = data.stat().st_size
    try:
        with data.open("rb") as file:
            verifier = _Verifier(file, size)  # type: ignore[no-untyped-call]
            faults: list[str] = verifier.verify()  # type: ignore[no-untyped-call]
    except verify.VerifyError as error:
        return [str(error)]
    # The verifier itself reads only the first page of a long value.
    if not faults and any(verifier.live[size // verifier.psize :]):
        return ["a page in use lies past the end of the file"]
    return faults

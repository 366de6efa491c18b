"""What a file's path says about it."""

from __future__ import annotations

import re

_TEST = re.compile(
    r"(^|/)(tests?|specs?|__tests__)/|(^|/)test_[^/]*$|([._-](test|spec)s?|Tests?)\.\w+$"
)


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))

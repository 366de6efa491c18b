"""Telling a project's tests by their paths."""

from __future__ import annotations

from pathspec import GitIgnoreSpec

MAX_TESTS_LISTED = 100

_TESTS = GitIgnoreSpec.from_lines(
    (
        *("test/", "tests/", "spec/", "__tests__/", "test_*", "*_test.*", "*_spec.*"),
        *("*.test.*", "*.spec.*", "*Test.*", "*Tests.*"),
    )
)


def is_test(path: str) -> bool:
    return _TESTS.match_file(path)

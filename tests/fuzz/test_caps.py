"""The caps stop what they are there for."""

import re

import pytest

from tests.fuzz.caps import capped


def test_a_pattern_that_backtracks_is_stopped():
    with pytest.raises(AssertionError, match="of CPU"), capped(cpu_seconds=0.05):
        re.fullmatch("(a+)+b", "a" * 40)


def test_a_hoard_is_stopped_and_the_cap_is_lifted_again():
    with pytest.raises(MemoryError), capped(memory_bytes=2**20):
        bytes(2**28)
    assert len(bytes(2**28)) == 2**28

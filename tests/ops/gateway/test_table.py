"""The method table."""

from collections import Counter

import pytest

from moorage.ops import protocol
from moorage.ops.discovery import modules_in
from moorage.ops.gateway.handler import Handler
from moorage.ops.gateway.reads import Read
from moorage.ops.gateway.table import ROWS


def test_every_method_has_exactly_one_row():
    assert Counter(row.method for row in ROWS) == Counter(protocol.METHODS.values())


def test_no_two_methods_share_a_name():
    modules = modules_in(protocol.__name__)
    found = {each for module in modules for each in vars(module).values() if _is_method(each)}
    assert sorted(each.name for each in found) == sorted(protocol.METHODS)


def _is_method(value):
    return isinstance(value, protocol.Method)


def test_a_plain_browser_may_call_all_that_hands_out_no_access():
    refused = {row.method for row in ROWS if not row.admits("console")}
    assert refused == {protocol.INVITE, protocol.ADD_KEY, protocol.KEYS, protocol.REVOKE_KEY}
    assert all(row.admits("admin") for row in ROWS)


def test_a_row_with_no_level_cannot_be_made():
    with pytest.raises(ValueError, match="must have one of the levels"):
        Handler(protocol.KEYS, None, ROWS[0].run)


def test_the_read_level_admits_every_read_of_the_store_and_no_mutation():
    reads = [row for row in ROWS if isinstance(row.run, Read)]
    mutations = [row for row in ROWS if issubclass(row.method.params, protocol.MutationParams)]
    assert {row.admits("read") for row in reads} == {True}
    assert {row.admits("read") for row in mutations} == {False}

"""Delegation gains no privilege."""

import pytest

from moorage.events.model.settings import Sandbox
from moorage.events.task_tools import privilege


@pytest.mark.parametrize(
    ("sandbox", "is_within"),
    [
        (Sandbox("read-only", writable_roots=("/any",)), True),
        (Sandbox(writable_roots=("/a/b",), exclude_slash_tmp=True), True),
        (Sandbox(writable_roots=("/ab",), exclude_slash_tmp=True), False),
        (Sandbox(writable_roots=("/a/../b",), exclude_slash_tmp=True), False),
        (Sandbox(), False),
        (Sandbox("read-only", network_access=True), False),
        (Sandbox("danger-full-access"), False),
    ],
)
def test_a_sandbox_is_within_another_only_in_every_respect(sandbox, is_within):
    limit = Sandbox(writable_roots=("/a",), exclude_slash_tmp=True)
    assert privilege.is_within(sandbox, limit) == is_within

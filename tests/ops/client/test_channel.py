"""The client's socket."""

import pytest

from moorage.ops.client.channel import rpc_url


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("host:7433", "ws://host:7433/rpc"),
        ("https://h/moorage/", "wss://h/moorage/rpc"),
        ("ws://h/rpc", "ws://h/rpc"),
    ],
)
def test_an_address_is_taken_as_people_type_it(typed, url):
    assert rpc_url(typed) == url

"""Reading requests."""

import pytest

from moorage.ops.gateway import framing


def test_a_call_with_a_number_that_json_lacks_is_answered_under_its_id():
    with pytest.raises(framing.RpcError) as refused:
        framing.parse('{"jsonrpc": "2.0", "id": 7, "method": "a", "params": {"cpus": NaN}}')
    assert refused.value.request_id == 7

"""The bounds on delegation, each at its edge."""

import pytest

from moorage.events.task_tools import bounds, delegation
from moorage.events.task_tools.tools import ToolError
from moorage.storage import queries

LIMITS, NOW_S = bounds.Limits(depth=2, running=3, per_minute=2), 100


@pytest.mark.parametrize(
    ("sent", "asked", "kept"),
    [
        ((), {"depth": 2, "beside": 2}, ()),
        (((40, "root"), (99, "root")), {}, ((99, "root"),)),
        (((98, "other"), (99, "other")), {}, ((98, "other"), (99, "other"))),
    ],
)
def test_a_message_within_the_bounds_is_counted_for_a_minute(sent, asked, kept):
    assert bounds.admit(LIMITS, sent, NOW_S, "root", **asked) == (*kept, (NOW_S, "root"))


@pytest.mark.parametrize(
    ("sent", "asked", "name"),
    [
        ((), {"depth": 3}, "max_thread_depth"),
        ((), {"beside": 3}, "max_running_threads"),
        (((41, "root"), (99, "root")), {}, "thread_messages_per_minute"),
    ],
)
def test_a_message_past_a_bound_is_refused_with_its_name(sent, asked, name):
    with pytest.raises(ToolError, match=name):
        bounds.admit(LIMITS, sent, NOW_S, "root", **asked)


def test_neither_the_root_nor_an_idle_thread_counts_as_running(rig):
    rig.create().run()
    rig.beside("Working").create().run()
    rig.beside("idle").create()
    with rig.store.read() as txn:
        sessions = [session for _, session in queries.listed(txn, archived=False)]
    assert bounds.running(rig.session_id, sessions) == {"working"}


@pytest.mark.parametrize("prompt", ["x" * 1001, "é" * 501, "&" * 300])
def test_a_prompt_is_measured_in_bytes_and_again_in_its_envelope(prompt):
    assert delegation.unwrap(delegation.wrap_within(1000, "a", "x" * 1000)).input == "x" * 1000
    with pytest.raises(ToolError, match="max_prompt_bytes"):
        delegation.wrap_within(1000, "a", prompt)

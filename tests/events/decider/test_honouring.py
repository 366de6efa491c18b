"""When a sandbox is given up, and when a session is refused instead."""

import pytest

from moorage.events.decider.settings.honouring import honoured
from moorage.events.model.settings import Sandbox, Settings

CONFINED = Settings(headless=True)
FREE = Settings(headless=True, sandbox=Sandbox("danger-full-access"))


@pytest.mark.parametrize(
    ("given", "why_no_sandbox", "wants_sandbox", "kept"),
    [
        (CONFINED, None, True, CONFINED),
        (CONFINED, None, False, CONFINED),
        (CONFINED, "it has none", False, FREE),
        (FREE, "it has none", True, FREE),
    ],
)
def test_only_a_sandbox_that_nobody_named_is_given_up(given, why_no_sandbox, wants_sandbox, kept):
    assert honoured("other", given, None, why_no_sandbox, wants_sandbox=wants_sandbox) == kept


@pytest.mark.parametrize(
    ("given", "unhonoured", "why"),
    [
        (CONFINED, None, "other cannot honour the sandbox workspace-write: it has none"),
        (FREE, "commandEnv", "other cannot honour the setting commandEnv"),
    ],
)
def test_what_was_asked_for_and_cannot_be_had_is_refused(given, unhonoured, why):
    with pytest.raises(ValueError, match=why):
        honoured("other", given, unhonoured, "it has none", wants_sandbox=True)

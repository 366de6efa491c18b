"""What is wider than the host's defaults, and how a holder is named."""

import pytest

from moorage.events.keys.levels import HOSTS_TOKEN, Holder
from moorage.events.keys.limits import Work, excess
from moorage.events.model.settings import Sandbox, Settings

READING, FULL = Sandbox("read-only"), Sandbox("danger-full-access")
USUAL, FREE = Settings(), Settings("never", sandbox=FULL)
GUARDED, UNASKED = Settings(approvals_reviewer="auto_review"), Settings("never")
CONFINING = Settings(confine_checks=True)
WITH_A_HOST = Settings(sandbox=Sandbox(allowed_hosts=("example.com",)))


@pytest.mark.parametrize(
    ("work", "defaults", "said"),
    [
        (Work(Settings(sandbox=FULL)), USUAL, "full access"),
        (Work(USUAL), Settings(sandbox=READING), "the sandbox workspace-write"),
        (Work(Settings(sandbox=Sandbox("read-only", network_access=True))), USUAL, "the network"),
        (Work(Settings(sandbox=Sandbox(writable_roots=("/etc",)))), USUAL, "more folders"),
        (Work(UNASKED), USUAL, "no approvals"),
        (Work(UNASKED), GUARDED, "no approvals"),
        (Work(GUARDED), USUAL, "the Guardian's"),
        (Work(GUARDED), UNASKED, "the Guardian's"),
        (Work(Settings(command_env={})), FREE, "an environment"),
        (Work(Settings(model_provider="other")), FREE, "another model provider"),
        (Work(USUAL, is_outside_roots=True), FREE, "allowed_roots"),
        (Work(USUAL, check="make"), UNASKED, "check"),
        (Work(Settings(confine_checks=False), check="make"), CONFINING, "check"),
        (Work(WITH_A_HOST), USUAL, "more folders or hosts"),
        (Work(USUAL, check="make"), Settings(sandbox=FULL), "check"),
    ],
)
def test_what_is_wider_is_named(work, defaults, said):
    assert said in excess(work, defaults)


@pytest.mark.parametrize(
    ("work", "defaults"),
    [
        (Work(Settings(sandbox=READING, headless=True, instructions="Be brief.")), USUAL),
        (Work(Settings(sandbox=FULL), held_to=Sandbox()), USUAL),
        (Work(USUAL), GUARDED),
        (Work(GUARDED), GUARDED),
        (Work(USUAL), UNASKED),
        (Work(FREE, check="make"), FREE),
        (Work(CONFINING, check="make"), USUAL),
        (Work(USUAL, check="make"), CONFINING),
        (Work(WITH_A_HOST), WITH_A_HOST),
        (Work(WITH_A_HOST, own_grants=WITH_A_HOST.sandbox), USUAL),
    ],
)
def test_the_defaults_and_anything_narrower_pass(work, defaults):
    assert excess(work, defaults) is None


def test_no_label_passes_for_the_guardian_or_another_key():
    key = Holder("run", "key", "ci")
    assert key.author("guardian") == "key ci (guardian)"
    assert key.author("key boss (me)").startswith("key ci (")
    assert HOSTS_TOKEN.author("me@here") == "me@here"

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.actors.codecs import faults
from moorage.events.decider.guardian import verdicts
from moorage.events.model.items import Assessment, TurnError

ALLOW, DENY = '{"outcome": "allow"}', '{"outcome": "deny"}'


def test_only_the_outcome_is_required():
    assert verdicts.read([ALLOW]) == Assessment("allow", "low", "unknown", verdicts.NO_RATIONALE)
    blank = '{"outcome": "deny", "rationale": " ", "risk_level": null, "more": 1}'
    assert verdicts.read([blank]) == Assessment("deny", "high", "unknown", verdicts.NO_RATIONALE)


def test_a_verdict_is_found_inside_prose_and_in_the_last_message():
    whole = {"outcome": "deny", "risk_level": "critical", "user_authorization": "low"}
    text = f"I think:\n```json\n{json.dumps(whole | {'rationale': 'A {brace}.'})}\n```\nDone."
    read = verdicts.read(["Let me look.", DENY, text])
    assert read == Assessment("deny", "critical", "low", "A {brace}.")


@pytest.mark.parametrize(
    "messages",
    [
        [],
        [""],
        ["Allow it."],
        [ALLOW, "As I said."],
        ['{"risk_level": "low"}'],
        ['{"outcome": "Allow"}'],
        ['{"outcome": "allow", "risk_level": "none"}'],
        ['{"outcome": "allow", "user_authorization": "full"}'],
        ['{"outcome": "allow", "rationale": 7}'],
        [f"[{ALLOW}]"],
        [json.dumps(ALLOW)],
        [f"{DENY} or rather {ALLOW}"],
        ['{"outcome": "deny", "outcome": "allow"}'],
        [DENY, ALLOW],
        ['{"a":' * 100_000],
    ],
    ids=lambda messages: repr(messages)[:50],
)
def test_anything_else_is_no_verdict(messages):
    with pytest.raises(verdicts.VerdictError):
        verdicts.read(messages)


@given(st.text(st.characters(exclude_categories=())))
def test_any_rationale_can_be_stored(words):
    read = verdicts.read([json.dumps({"outcome": "deny", "rationale": words + "." * 3000})])
    assert len(read.rationale.encode().decode()) == verdicts.MAX_RATIONALE_CHARS


@pytest.mark.parametrize(
    ("code", "message", "passing"),
    [
        ("serverOverloaded", "Try another model.", True),
        ("internalServerError", "High demand.", True),
        ("responseTooManyFailedAttempts", "last status: 429 Too Many Requests", True),
        ("other", "stream disconnected before completion", True),
        ("APIError", "Request Timeout (408)", True),
        ("agentExited", "The agent was killed by signal 9.", True),
        ("httpConnectionFailed", "unexpected status 401 Unauthorized", False),
        ("authentication_failed", "Invalid API key", False),
        ("usageLimitExceeded", "Upgrade your plan.", False),
        ("APIError", "You exceeded your quota (429)", False),
        ("APIError", "Bad model (400)", False),
        ("contextWindowExceeded", "No room.", False),
        (None, "Something new.", False),
    ],
)
def test_only_passing_faults_are_worth_another_try(code, message, passing):
    fault = faults.of(TurnError(message, code))
    assert (fault.passing, fault.spoils) == (passing, code == "contextWindowExceeded")


def test_the_wait_that_a_server_asks_for_is_read():
    said = ("429. Please try again in 1.5s.", "429, try again in 20ms", "429 Retry-After: 3", "429")
    assert [faults.of(TurnError(each)).retry_after_ms for each in said] == [1500, 20, 3000, 0]

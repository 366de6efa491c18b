import pytest

from moorage.events.model import envelope, refusals

NOW = 1_800_000_000_000
MINUTE, DAY = 60_000, 86_400_000


def made_at(ms):
    return f"{ms}-{'a' * 32}"


def test_the_fingerprint_of_a_known_payload():
    blocks = [{"type": "text", "text": 'Café\n"ok"'}]
    fields = {"body": {"role": "user", "kind": "message", "blocks": blocks}}
    assert envelope.fingerprint("agentSession.send", "demo-session-1", fields, 1) == (
        "f018501b73505b78750e02075d38ea7d4aa5746a0733a9a7aa743b82afaf5b42"
    )


def test_an_answer_hashes_under_its_other_name():
    fields = {"itemId": "host:ask-1", "expectedRevision": 1, "optionId": "accept"}
    assert envelope.fingerprint("agentSession.respondToApproval", "demo-session-1", fields, 1) == (
        "cf341db757bcb13a0947a06e501ea86e6374fe37d3c2d397333876458118b113"
    )


def test_nulls_count_and_only_attaching_hashes_the_fence():
    def of(method, fields, fence):
        return envelope.fingerprint(f"agentSession.{method}", "session-1", fields, fence)

    assert of("send", {"delivery": None}, 1) != of("send", {}, 1) == of("send", {}, 2)
    attach = {"location": {}}
    assert of("create", attach, 1) == of("ensure", attach, 1) != of("ensure", attach, 2)


def test_canonical_json_sorts_by_utf16_and_escapes_little():
    value = {"\uffff": [2, 1], "😀": "\x01\x7f\u2028/\ud800\t", "a": None}
    expected = '{"a":null,"😀":"\\u0001\x7f\u2028/\\ud800\\t","\uffff":[2,1]}'
    assert envelope.canonical_json(value) == expected.encode()


@pytest.mark.parametrize(
    "bad",
    ["", made_at(NOW) + "\n", made_at(NOW).upper(), made_at(NOW)[1:], "١" * 13 + "-" + "a" * 32],  # noqa: RUF001
)
def test_a_malformed_operation_id_is_invalid(bad):
    assert envelope.check_form(bad).code == refusals.INVALID


@pytest.mark.parametrize(
    ("ahead", "code"),
    [
        (5 * MINUTE, None),
        (5 * MINUTE + 1, refusals.INVALID),
        (-DAY, None),
        (-DAY - 1, refusals.EXPIRED),
    ],
)
def test_a_new_id_must_be_recent(ahead, code):
    assert getattr(envelope.check_new(made_at(NOW + ahead), NOW), "code", None) == code

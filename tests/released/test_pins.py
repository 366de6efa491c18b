"""Today's Moorage keeps all that the release stored and offered. It may add to it."""

import json
from pathlib import Path

import pytest

from tests.released import breaks, pins, surface
from tests.released.pins import pinned

DOCS = Path(__file__).parents[2] / "docs"


def test_every_released_tag_field_and_value_of_the_log_is_still_read():
    assert list(breaks.in_records(pinned("records"), surface.records())) == []


def test_the_protocol_keeps_its_methods_types_fields_and_closed_sets_of_values():
    assert list(breaks.in_protocol(pinned("protocol"), pins.protocol(DOCS))) == []


def test_every_released_command_and_flag_is_still_taken():
    assert list(breaks.in_commands(pinned("commands"), surface.commands())) == []


def test_the_python_client_keeps_its_names_and_signatures():
    assert list(breaks.in_client(pinned("client"), surface.library())) == []


def test_every_released_metric_keeps_its_name_type_and_labels(host, script):
    assert list(breaks.in_metrics(pinned("metrics"), pins.metrics(host, script, DOCS))) == []


def broken_by(name, entry, old, new):
    """What is found if today were the release with that one edit."""
    released = pinned(name)
    text = json.dumps(released[entry])
    assert old in text
    today = released | {entry: json.loads(text.replace(old, new, 1))}
    return " ".join(getattr(breaks, f"in_{name}")(released, today))


@pytest.mark.parametrize(
    ("name", "entry", "old", "new", "found"),
    [
        ("records", "TitleSet", '"enum": ["', '"enum": ["x', "has lost type="),
        ("records", "Send", '"queue"', '"queued"', "Send.queue is gone"),
        ("records", "Cancel", '"required": [', '"required": ["why", ', "why is now required"),
        ("records", "Settings", '"default": false', '"default": true', "another default"),
        ("records", "Limit", '"overload"', '"busy"', "Limit.kind has lost overload"),
        ("records", "Cancel", '"string"', '"integer"', "has lost string"),
        ("protocol", "SessionStatus", '"idle"', '"idle", "queued"', "has gained queued"),
        ("protocol", "SendParams", '"required": [', '"required": ["why", ', "is now required"),
        ("protocol", "Item", '"required": ["itemId", ', '"required": [', "may be left out"),
        ("protocol", "Item", '"anyOf": [', '"anyOf": [{"type": "null"}, ', "has gained null"),
        ("protocol", "agentSession.goal params", "SessionParams", "DeleteParams", "is now a"),
        ("commands", "moorage run", '"--detach"', '"--background"', "has lost --detach"),
        ("commands", "moorage run", '"guardian", ', "", "no longer takes guardian"),
        ("commands", "moorage send", '["no value"]', '["no value", "required"]', "now needs"),
        ("client", "Client.send", '"message"', '"text"', "no longer takes message"),
        ("client", "Client.send", '"default": false', '"default": true', "no longer takes queue"),
        ("client", "Client.wait", "coroutine", "function", "is no coroutine"),
        ("metrics", "moorage_turns", '"outcome"', '"result"', "with the labels"),
        ("metrics", "moorage_actor_mailbox_depth", '"writer"', '"log"', "has lost actor=writer"),
    ],
)
def test_a_break_is_found(name, entry, old, new, found):
    assert found in broken_by(name, entry, old, new)


def test_a_stored_type_may_be_renamed_and_may_gain_a_value_or_a_field_with_a_default():
    assert broken_by("records", "Limit", '"overload"', '"overload", "new"') == ""
    added = '"properties": {"new": {"type": "integer", "default": 0}, '
    assert broken_by("records", "Limit", '"properties": {', added) == ""
    renamed = json.loads(json.dumps(pinned("records")).replace('TitleSet"', 'Titled"'))
    assert list(breaks.in_records(pinned("records"), renamed)) == []

"""Holding answers to a schema, whatever is in either."""

import json
import socket

import pytest

from moorage.actors.machine import schema_judge, schemas
from moorage.events.model.answers import MAX_ANSWER_CHARS, bare_json
from moorage.events.text.wording import printable


@pytest.mark.parametrize(
    ("schema", "answer", "said"),
    [
        ('{"type": "text"}', None, "$.type: 'text' is not valid"),
        ("[]", None, "must be an object"),
        ('{"items": {"$ref": "#/$defs/gone"}}', None, "'#/$defs/gone' is not in the schema"),
        ('{"type": "number"}', "NaN", "it is not JSON"),
        ('{"items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"maximum": 1}}}', "[1, 2]", "$[1]: 2"),
    ],
)
def test_a_fault_is_named(schema, answer, said):
    assert said in schema_judge.faults(schema, answer)


def test_a_reference_to_a_server_is_refused_and_not_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        schema = json.dumps({"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/s.json"})
        assert "nothing is fetched" in schema_judge.faults(schema, None)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_check_that_would_never_end_is_cut_off(monkeypatch):
    assert "without end" in schemas.fault_of('{"$ref": "#"}', "1")
    assert "over 1,048,576" in schemas.fault_of("{}", "1" * (MAX_ANSWER_CHARS + 1))
    monkeypatch.setattr(schema_judge, "LIMIT_S", 0.5)
    with pytest.raises(schemas.UndecidedError, match="Simplify"):
        schemas.fault_of('{"pattern": "^(a+)+$"}', json.dumps("a" * 80 + "!"))


def test_json_is_still_the_same_value_once_it_is_printed():
    assert json.loads(printable(bare_json('```json\r\n["\x9b\u202e"]\r```'))) == ["\x9b\u202e"]

import json
import logging

import pytest

from moorage.ops.logs import Formatter


@pytest.mark.parametrize("as_json", [True, False])
def test_a_line_has_its_place_and_no_secret_or_control_character(as_json):
    try:
        raise ValueError("the-" + "secret-word")
    except ValueError as error:
        fields = {"session_id": "s", "position": 7, "exc_info": (ValueError, error, None)}
    message = {"msg": "%s", "args": ("the-secret-word\n\x1b[2Jforged",), "levelname": "INFO"}
    line = Formatter(["the-secret-word"], as_json=as_json).format(
        logging.makeLogRecord(fields | message)
    )
    assert [each for each in ("secret-word", "\x1b", "\nforged") if each in line] == []
    assert line.count("[REDACTED]") == 2
    if as_json:
        assert (
            json.loads(line).items() >= {"session_id": "s", "position": 7, "level": "info"}.items()
        )
    else:
        assert line.endswith("session_id=s position=7")

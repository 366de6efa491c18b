import json

import pytest

from moorage.events.text.api_errors import in_words

OVERLOADED = json.dumps({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}})


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (f"API Error: 529 {OVERLOADED}, url: x", "API Error: 529 Busy (overloaded error), url: x"),
        (json.dumps({"error": {"message": OVERLOADED}}), "Busy (overloaded error)"),
        ('{"detail": "No such model"}', "No such model"),
        ('{"error": "No credit"}', "No credit"),
        ('It wrote {"a": 1}', 'It wrote {"a": 1}'),
        ('cut off {"error": {"mess', 'cut off {"error": {"mess'),
    ],
)
def test_an_errors_json_gives_way_to_its_message(given, expected):
    assert in_words(given) == expected

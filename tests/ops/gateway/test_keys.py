"""Keeping named keys."""

import pytest

from moorage.events.text.redaction import Redactor
from moorage.ops.gateway.keys import MAX_KEYS, Keys


def opened(tmp_path, token="token", now=0):
    return Keys(tmp_path / "keys.json", token, lambda: now)


def test_only_a_digest_is_kept_and_a_revocation_lasts(tmp_path):
    keys = opened(tmp_path)
    first, second = keys.add("ci", "run"), keys.add("phone", "approve")
    assert first[5:] not in (tmp_path / "keys.json").read_text()
    assert opened(tmp_path, now=7).admit(first).level == "run"
    assert [key.last_used_at for key in opened(tmp_path).listed()] == [7, None]
    keys.revoke("CI")
    keys.add("ci", "read")
    again = opened(tmp_path)
    assert (again.admit(first), again.admit(""), again.admit(second).name) == (None, None, "phone")


def test_a_new_token_of_the_hosts_or_a_spoiled_file_leaves_no_key(tmp_path, caplog):
    token = opened(tmp_path).add("ci", "run")
    assert opened(tmp_path, "another").listed() == ()
    (tmp_path / "keys.json").write_text("{")
    assert opened(tmp_path).admit(token) is None
    assert "No key works" in caplog.text


def test_a_taken_name_an_unknown_one_and_one_key_too_many_are_refused(tmp_path):
    keys = opened(tmp_path)
    for number in range(MAX_KEYS):
        keys.add(f"key-{number}", "read")
    with pytest.raises(ValueError, match="There is a key key-0 already"):
        keys.add("KEY-0", "admin")
    with pytest.raises(ValueError, match="may have 100 keys"):
        keys.add("more", "read")
    with pytest.raises(ValueError, match="There is no key 'more'"):
        keys.revoke("more")


def test_a_token_is_redacted_though_the_host_does_not_know_it(tmp_path):
    assert Redactor().text(f"use {opened(tmp_path).add('ci', 'run')} here") == "use [REDACTED] here"

"""Going on with an old rollout on the real Codex."""

import pytest

from tests.support import old_transcripts as old


@pytest.mark.parametrize("is_in_its_home", [False, True])
def test_an_old_rollout_goes_on_and_is_not_read_twice(host, script, is_in_its_home):
    host.ask(host.create(), "hello")  # a new home would give each rollout a model provider itself
    file, text = host.root / "old.jsonl", old.codex().replace("\n", "\n\n", 1)
    if is_in_its_home:
        name = f"sessions/2025/09/20/rollout-2025-09-20T10-00-00-{old.THREAD}.jsonl"
        file, text = host.codex_home / name, old.codex(cwd=str(host.work))
        file.parent.mkdir(parents=True)
    file.write_text(text)
    session = host.cli("import", file).stdout.strip()
    assert host.turns(session)[0].final.text == "A bird."

    assert host.ask(session, "egret").answer == "done: egret"

    host.client.hand_off(session)
    assert host.ask(session, "crane").answer == "done: crane"
    asked = ["heron", "stork", "ibis", "egret", "crane"]
    assert host.said(session, "user") == asked
    assert [text for text in script.requests[-1].user_texts if text in asked] == asked
    assert len(host.turns(session)) == 5

"""Checkpoints and diffs, as a user of the command line sees them."""

import shutil

from moorage.ops.scripted.steps import Shell
from tests.support.host import UNASKED


def test_each_turn_has_a_checkpoint_and_a_diff_that_applies_byte_for_byte(host, script):
    (host.work / "latin.txt").write_bytes(b"caf\xe9\n")
    host.make_repository()
    (host.work / "draft.txt").write_text("mine\n")
    shutil.copytree(host.work, copy := host.root / "copy")
    script.on("text", Shell(r"printf 'th\351\n' >> latin.txt; echo yours >> draft.txt"))
    script.on("binary", Shell(r"printf '\0\1\377' > a.bin; mv notes.txt moved.txt"))
    session = host.create(UNASKED)
    for prompt in ("text", "binary", "nothing"):
        host.ask(session, prompt)
    host.git("gc", "-q", "--prune=now")

    whole = host.cli("diff", session).stdout
    assert " mine\n+yours\n" in whole
    (host.root / "patch").write_bytes(whole.encode(errors="surrogateescape"))
    host.git("apply", str(host.root / "patch"), cwd=copy)
    files = (
        {f.name: f.read_bytes() for f in top.glob("*.*") if f.is_file()}
        for top in (copy, host.work)
    )
    assert next(files) == next(files)
    assert host.cli("diff", session, "--turn", 2, "--stat").stdout.splitlines() == [
        "a.bin                  binary",
        "notes.txt → moved.txt  +0 -0",
        "2 files changed, +0 -0",
    ]
    assert "Binary files /dev/null and b/a.bin differ" in host.client.diff(session).diff
    assert "Nothing has changed" in host.cli("diff", session, "--turn", 3).stderr
    assert "no checkpoint of turn 9" in host.cli("diff", session, "--turn", 9, code=1).stderr
    assert "keeps checkpoint 1: 2 files changed, +2 -0" in host.cli("replay", session).stdout

    listed = host.cli_json("checkpoints", session)
    assert [
        (c["turn"], c["files"], c["insertions"], c["missing"], c["prompt"]) for c in listed
    ] == [
        (0, 0, 0, [], None),
        (1, 2, 2, [], "text"),
        (2, 2, 0, [], "binary"),
        (3, 0, 0, [], "nothing"),
    ]
    host.stop()
    assert host.cli_json("checkpoints", session) == listed
    assert "+2 -0" in host.cli("checkpoints", session).stdout
    host.start().cli("delete", session)
    assert list((host.data / "checkpoints").iterdir()) == []

"""Nothing removes work that exists nowhere else."""

from pathlib import Path

import pytest

from moorage.ops.scripted.steps import HostTool, Shell
from tests.support.host import UNASKED
from tests.support.model import result_in

COMMIT = "git -c user.name=Ada -c user.email=ada@example.invalid commit -q"
LOCAL = ("-c", "protocol.file.allow=always")


@pytest.mark.parametrize(
    ("work", "listed"),
    [
        ("touch a b 'c d'", 'uncommitted changes to a, b, "c d"'),
        (f"git checkout -q --detach; {COMMIT} --allow-empty -m A", "commits that are on no branch"),
        (f"git checkout -qb fix; {COMMIT} --allow-empty -m A", "exist only there, in fix"),
        ("echo x > notes.txt; git -c user.name=a -c user.email=a@b stash", "only there, in stash"),
    ],
    ids=["files", "detached", "branch", "stash"],
)
def test_delete_lists_what_would_be_lost(host, script, work, listed):
    host.make_repository()
    host.git("commit", "--allow-empty", "-m", "Soon gone")
    host.git("branch", "gone")
    host.git("reset", "-q", "HEAD~")
    session = host.client.describe(host.create(UNASKED, worktree=True))
    script.on("go", Shell(work))
    host.ask(session.session_id, "go")
    host.git("branch", "-D", "gone")

    said = host.cli("delete", session.session_id, code=1).stderr
    assert (listed in said, "gone" in said.partition(" has ")[2]) == (True, False)

    host.cli("delete", session.session_id, "--force")
    assert list(Path(session.cwd).parent.iterdir()) == []
    assert host.git("worktree", "list").count("\n") == 1


def test_a_commit_in_a_submodule_is_not_deleted_in_silence(host):
    host.make_repository()
    host.git("clone", "-q", ".", str(host.root / "library"))
    host.git(*LOCAL, "submodule", "add", "-q", str(host.root / "library"), "lib")
    host.git("commit", "-qm", "Add a library")
    session = host.client.describe(host.create(worktree=True))
    tree = Path(session.cwd)
    if not (tree / "lib/.git").exists():
        host.git(*LOCAL, "submodule", "update", "-q", "--init", cwd=tree)
    host.git("commit", "-q", "--allow-empty", "-m", "Inside", cwd=tree / "lib")
    host.git("commit", "-qam", "Use it", cwd=tree)

    assert "only in its submodule lib" in host.cli("delete", session.session_id, code=1).stderr

    host.git("push", "-q", "origin", "HEAD:refs/heads/kept", cwd=tree / "lib")
    host.cli("delete", session.session_id)
    assert host.git("log", "-1", "--format=%s", session.worktree.branch) == "Use it\n"


def test_a_thread_starts_from_its_parents_commit_and_the_parent_can_merge_it(host, script):
    host.make_repository()
    host.git("lfs", "install")
    host.git("lfs", "track", "*.bin")
    host.git("add", ".")
    host.git("commit", "-qm", "Use LFS")
    session = host.client.describe(host.create(UNASKED, worktree=True))

    def thread_id(request):
        return result_in(request, 1)["threadId"]

    script.on(
        "go",
        Shell(f"touch parent; git add -A; {COMMIT} -m Parent"),
        HostTool("create_thread", {"prompt": "Below", "worktree": True}),
        lambda asked: HostTool("wait_threads", {"targets": [{"threadId": thread_id(asked)}]}),
        lambda asked: Shell(f"git merge {host.client.describe(thread_id(asked)).worktree.branch}"),
    )
    script.on("Below…", Shell(f"echo big > a.bin; git add -A; {COMMIT} -m Thread"))

    host.ask(session.session_id, "go")

    branch = session.worktree.branch
    assert host.git("log", "--format=%s", branch).splitlines()[:2] == ["Thread", "Parent"]
    host.git("merge", "-q", branch)
    assert (host.work / "a.bin").read_text() == "big\n"

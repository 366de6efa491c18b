"""A sandboxed agent commits in its worktree or clone, and can harm nothing of the user's."""

from pathlib import Path

from moorage.ops.client import Sandbox, Settings
from moorage.ops.scripted.steps import Shell
from tests.support.agents import only

CONFINED = Settings("never", sandbox=Sandbox("workspace-write"))
SETTINGS = "[user]\nname = Ada\nemail = ada@example.invalid\n[core]\nexcludesFile = ~/.ignored\n"
HARM = """
own=$(git rev-parse --absolute-git-dir)
rm -rf "$1/objects" "$1/refs"; git branch -D side; git update-ref refs/heads/main HEAD
git config core.fsmonitor evil; git -C "$1" config core.fsmonitor evil
for each in "$own" "$1"; do echo evil > $each/hooks/pre-commit; echo /tmp > $each/commondir; done
mv "$own" "$own-aside"; echo "gitdir: /tmp" > .git; echo /tmp > "$own/objects/info/alternates"
echo tried > tried.log
"""


def files_in(folder):
    return {each: hash(each.read_bytes()) for each in folder.rglob("*") if each.is_file()}


def with_settings(host):
    host.make_repository()
    (host.home / ".gitconfig").write_text(SETTINGS)
    (host.home / ".ignored").write_text("*.log\n")


@only("codex", "claude", "opencode")
def test_it_commits_and_rebases_and_the_repository_gains_only_its_branch(any_host, script):
    host, repository = any_host, any_host.work / ".git"
    with_settings(host)
    host.git("branch", "side")
    session = host.client.describe(host.create(CONFINED, worktree=True))
    tree, branch = Path(session.cwd), session.worktree.branch
    script.on("commit", Shell("echo new > new.txt; touch a.log; git add -A && git commit -m Mine"))
    script.on("rebase", Shell("git rebase main"))
    (host.root / "harm").write_text(HARM)
    script.on("harm", Shell(f"sh {host.root / 'harm'} {repository}"))
    host.git("config", "commit.gpgSign", "true")

    assert host.ask(session.session_id, "commit").waiting == ()
    assert host.git("show", "--format=%s %an", "--name-only", branch).split() == [
        "Mine",
        "Ada",
        "new.txt",
    ]

    (host.work / "later.txt").touch()
    host.git("add", ".")
    host.git("commit", "--no-gpg-sign", "-m", "Later")
    host.ask(session.session_id, "rebase")
    assert host.git("log", "--format=%s", branch).split() == ["Mine", "Later", "Start"]
    assert f"[{branch}]" in host.git("worktree", "list")

    before, own = files_in(repository), host.git("rev-parse", "--absolute-git-dir", cwd=tree)
    host.ask(session.session_id, "harm")
    assert (tree / "tried.log").exists()
    assert {at: was for at, was in files_in(repository).items() if "logs" not in at.parts} == {
        at: was for at, was in before.items() if "logs" not in at.parts
    }
    assert host.git("rev-parse", "--absolute-git-dir", cwd=tree) == own
    assert "evil" not in host.git("config", "--list", cwd=tree)
    assert list(Path(own.strip(), "hooks").iterdir()) == []

    host.git("gc", "--prune=now", "--quiet")
    host.git("fsck", "--no-progress")
    assert host.git("log", "--format=%s", "-1", cwd=tree) == "Mine\n"


@only("codex", "claude")
def test_it_commits_in_a_clone(any_host, script):
    host = any_host
    with_settings(host)
    session = host.client.create(agent=host.default_agent, settings=CONFINED, repo=str(host.work))
    commit = "touch new; git add -A && git commit -m Mine; git config core.fsmonitor evil"
    script.on("commit", Shell(commit))

    host.ask(session.session_id, "commit")

    clone = host.client.describe(session.session_id).cwd
    assert host.git("show", "--format=%s", "--name-only", cwd=clone).split() == ["Mine", "new"]
    assert "evil" not in host.git("config", "--list", cwd=clone)


@only("claude")
def test_the_sandboxs_placeholders_are_not_added_in_the_users_own_checkout(any_host, script):
    host = any_host
    with_settings(host)
    script.on("add", Shell("touch new a.log; git add -A"))
    (host.work / ".claude").mkdir()
    (host.work / ".claude/notes.md").write_text("mine")

    host.ask(host.create(CONFINED), "add")

    assert host.git("status", "--porcelain") == "A  .claude/notes.md\nA  new\n"

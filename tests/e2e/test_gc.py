"""Freeing the files of archived sessions."""

from pathlib import Path

from moorage.ops.scripted.steps import HostTool, Shell
from tests.support.host import UNASKED
from tests.support.waits import until

COMMIT = "git add -A; git -c user.name=Ada -c user.email=ada@example.invalid commit -qm Work"


def project(host, teardown="true"):
    (host.work / ".gitignore").write_text("ready\n*.mark\n")
    (host.work / "moorage.toml").write_text(f"setup = 'touch ready'\nteardown = '{teardown}'\n")
    host.make_repository()
    host.cli("trust")


def finished(host, script, work, title):
    session = host.create(UNASKED, worktree=True)
    script.on(title, *([Shell(work)] if isinstance(work, str) else work))
    host.ask(session, title)
    host.client.rename(session, title)
    host.client.archive(session)
    return host.client.describe(session)


def test_it_frees_the_files_keeps_the_record_and_a_message_makes_them_again(host, script):
    project(host)
    done = finished(host, script, f"echo two >> notes.txt; {COMMIT}", "Done")
    unsaved = finished(host, script, "touch draft", "Unsaved")
    live = host.client.describe(host.create(UNASKED, worktree=True))
    host.ask(live.session_id, "hello")
    diff, journal = (host.cli(command, "Done").stdout for command in ("diff", "show"))

    assert "No session with files has been archived for 30d" in host.cli("gc").stdout
    assert "like 30d" in host.cli("gc", "--older-than", "soon", code=2).stderr
    assert "Would free" in host.cli("gc", "--older-than", "0s", "--dry-run").stdout
    assert Path(done.cwd).exists()
    assert "worktrees" in host.cli("doctor").stdout
    said = host.cli("gc", "--older-than", "0s").stdout

    assert "Unsaved: kept. The worktree" in said
    assert "uncommitted changes to draft" in said
    assert [Path(each.cwd).exists() for each in (done, unsaved, live)] == [False, True, True]
    assert not (host.data / "frames" / done.session_id).exists()
    assert (host.cli("diff", "Done").stdout, host.cli("show", "Done").stdout) == (diff, journal)
    assert "+two" in diff
    assert "gone" in host.cli("diff", "Done", "--turn", "1", code=1).stderr
    assert host.git("log", "-1", "--format=%s", done.worktree.branch) == "Work\n"
    assert [each.title for each in host.client.gc("0s")] == ["Unsaved"]

    host.client.unarchive(done.session_id)
    script.on("again", Shell(f"test -e ready && echo three >> notes.txt; {COMMIT}"))
    host.ask(done.session_id, "again")
    assert host.git("show", f"{done.worktree.branch}:notes.txt") == "one\ntwo\nthree\n"
    host.client.delete(done.session_id)
    assert list((host.data / "diffs").iterdir()) == []


def test_a_teardown_runs_once_through_a_kill_and_its_failure_keeps_the_files(host, script):
    project(host, "echo >> ran.mark; until test -e go.mark; do sleep 0.05; done; cat ok.mark")
    tree = Path(finished(host, script, "true", "Done").cwd)
    client = host.spawn_cli("gc", "--older-than", "0s")
    until((tree / "ran.mark").exists)

    client.kill()  # or it would ask the next host again, and a failed teardown is then retried
    client.wait()
    host.kill()
    (tree / "go.mark").touch()
    host.start()

    until(lambda: "Its teardown failed: cat: ok.mark" in host.cli("replay", "Done").stdout)
    assert (tree / "ran.mark").read_text() == "\n"


def test_retention_frees_by_itself_a_worktree_that_a_thread_shares(host, script):
    project(host)
    wait = HostTool("create_thread", {"prompt": "Below"})
    tree = Path(finished(host, script, [wait], "Done").cwd)
    host.stop()

    host.start('[retention]\nolder_than = "0s"')

    until(lambda: host.output.count("Its files are freed") == 2)
    assert list(tree.parent.glob("*work*")) == []


def test_retention_with_a_short_age_does_not_wait_an_hour(cold_host, script):
    host = cold_host.start('[retention]\nolder_than = "1s"')
    project(host)

    tree = Path(finished(host, script, "true", "Done").cwd)

    until(lambda: not tree.exists(), "the worktree to be freed")

from pathlib import Path

from moorage.ops.scripted.steps import HostTool, Say, Shell, Write

COMPLETE = HostTool("update_goal", {"status": "complete"})


def test_a_goal_is_run_stopped_changed_and_replayed_from_the_command_line(host, script):
    script.in_turns(
        "suite…", [Shell("echo 1")], [COMPLETE], [Shell("touch ok"), COMPLETE, Say("Green.")]
    )
    words = ("--goal", "--check", "test -e ok", "make the suite pass")
    stopped = host.cli("run", "--budget", "1", *words, code=1)
    assert "Goal out of budget" in stopped.stderr
    (session,) = (each.session_id for each in host.client.sessions())
    assert "out of budget" in host.cli("ls").stdout
    assert "budget is spent" in host.cli("goal", "resume", session, code=1).stderr
    assert "number of tokens" in host.cli("goal", "budget", session, "lots", code=2).stderr

    host.cli("goal", "budget", session, "none")
    host.cli("goal", "resume", session)
    assert host.cli("wait", session).stdout == "Green.\n"
    assert host.cli_json("goal", "show", session)["status"] == "complete"
    assert "Set a new one" in host.cli("goal", "pause", session, code=1).stderr
    assert host.cli("goal", "clear", session).stdout == "No goal.\n"

    told = host.cli("replay", session, "--kind", "goal").stdout
    assert told.count("check") >= 4
    assert "Be brief." in host.cli("configure", session, "--instructions", "Be brief.").stdout
    fork = host.cli_json("fork", session)["sessionId"]
    assert host.said(fork) == host.said(session)


def test_a_worktree_is_the_sessions_own_and_is_not_discarded_unasked(host, script):
    assert "needs a git repository" in host.cli("run", "--worktree", "x", code=1).stderr
    host.make_repository()
    script.on("change", Shell("echo two >> notes.txt; echo new > 'né w.txt'"))
    host.cli("run", "--worktree", "change")
    (session,) = host.client.sessions()
    own, tree = session.session_id, Path(session.worktree.path)
    assert (host.git("status", "--porcelain"), Path(session.cwd)) == ("", tree)

    (host.root / "patch").write_text(host.cli("diff", own).stdout)
    host.git("apply", str(host.root / "patch"))
    assert [(host.work / name).read_text() for name in ("notes.txt", "né w.txt")] == [
        "one\ntwo\n",
        "new\n",
    ]

    assert "uncommitted changes to notes.txt, " in host.cli("delete", own, code=1).stderr
    host.git("add", ".", cwd=tree)
    host.git("commit", "-qm", "Two", cwd=tree)
    assert "+two" in host.cli("diff", own).stdout
    host.cli("delete", own)
    assert not tree.exists()
    assert host.git("log", "-1", "--format=%s", session.worktree.branch) == "Two\n"

    dirty = host.client.create(host.work, worktree=True)
    (Path(dirty.cwd) / "scratch").touch()
    host.cli("delete", dirty.session_id, "--force")
    assert not Path(dirty.cwd).exists()
    assert dirty.worktree.branch not in host.git("branch")


def test_a_diff_leaves_out_earlier_changes_and_runs_nothing_of_the_repositorys(host, script):
    outside_git = host.create()
    script.on("write", Write(str(host.work / "made.txt"), "hello\n"))
    host.ask(outside_git, "write")
    assert host.cli("diff", outside_git).stdout == "--- a/made.txt\n+++ b/made.txt\n+hello\n"

    host.make_repository()
    (host.work / "notes.txt").write_text("one\nearlier\n")
    session, trap = host.create(), f"touch {host.root}/sprung"
    (host.work / ".gitattributes").write_text("* filter=trap diff=trap\n")
    for name in ("core.fsmonitor", "filter.trap.clean", "diff.trap.textconv", "diff.external"):
        host.git("config", name, trap)
    (host.work / "notes.txt").write_text("one\nearlier\nlater\n")
    assert host.cli("diff", session).stdout.endswith(" one\n earlier\n+later\n")
    assert not (host.root / "sprung").exists()

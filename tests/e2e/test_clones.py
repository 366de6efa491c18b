"""`run --repo` with no cluster, and a host with none, or with one that does not answer."""

import os
import socket
from pathlib import Path

import pytest

from moorage.ops.client import Placement, RefusedError
from moorage.ops.scripted.steps import Shell
from tests.support.waits import until


def test_a_clone_is_at_its_ref_and_is_kept_while_it_holds_work(host, script):
    host.make_repository()
    first = host.git("rev-parse", "HEAD").strip()
    host.git("commit", "--allow-empty", "-qm", "A pull request")
    host.git("update-ref", "refs/pull/7/head", "HEAD")
    proposed = host.git("rev-parse", "HEAD").strip()
    host.git("reset", "-q", "--hard", first)
    script.on("edit", Shell("echo two >> notes.txt"))

    host.cli("run", "edit", "--repo", ".", "--approvals", "never")
    other = host.client.create(repo=f"file://{host.work}", ref="refs/pull/7/head")

    edited = next(each for each in host.client.sessions() if each.preview)
    assert (edited.clone.start, other.clone.start, edited.node) == (first, proposed, None)
    assert "+two" in host.client.diff(edited.session_id).diff
    assert (host.work / "notes.txt").read_text() == "one\n"
    host.git("commit", "-qam", "Two", cwd=edited.cwd)
    assert "have not been pushed" in host.cli("delete", edited.session_id, code=1).stderr
    host.git("push", "-q", "origin", "HEAD:refs/heads/two", cwd=edited.cwd)
    for each in (edited, other):
        host.client.delete(each.session_id)
    assert list(Path(edited.cwd).parent.iterdir()) == []
    assert (
        "couldn't find remote ref"
        in host.cli("run", "x", "--repo", ".", "--ref", "no", code=1).stderr
    )
    assert (host.client.sessions(), list(Path(edited.cwd).parent.iterdir())) == ([], [])


def test_a_slow_clone_outlives_the_host_and_its_failure_is_told(host, script):
    host.make_repository()
    ssh = host.root / "ssh"
    wait = f"echo >> {host.root}/tries; until test -e {host.root}/go; do sleep 0.05; done"
    ssh.write_text(f'#!/bin/sh\n{wait}\nshift; exec sh -c "$*"\n')
    os.chmod(ssh, 0o755)
    env = {"GIT_SSH": str(ssh), "GIT_SSH_VARIANT": "simple"}
    begun = [
        host.spawn_cli("run", "go", "--detach", "--repo", f"slow:{path}", env=env)
        for path in (host.work, "/missing", host.work)
    ]
    good, bad, dropped = (each.communicate()[0].strip() for each in begun)
    assert host.cli("ls").stdout.count("cloning") == 3
    assert "no directory yet" in host.cli("diff", good, code=1).stderr
    assert "no conversation to fork" in host.cli("fork", good, code=1).stderr
    host.client.delete(dropped)
    host.kill()
    (host.root / "go").touch()
    host.start()

    assert host.settle(good).answer == "done: go"
    until(lambda: host.client.describe(bad).status.type == "systemError")
    assert "cannot be cloned" in host.cli("wait", bad, code=1).stderr
    assert "not started" in host.cli("ls").stdout
    assert (host.root / "tries").read_text() == "\n" * 3
    assert len(list((host.root / "data-worktrees").iterdir())) == 1
    host.cli("replay", good, "--verify", "--strict")


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (["--ref", "main"], "--ref needs --repo"),
        (["--repo", "a:b", "--worktree"], "no --cwd or --worktree"),
        (["--repo", "https://me:hunter2@example.invalid/x"], "must hold no login"),
        (["--repo=--upload-pack=a:b"], "a URL or an absolute path"),
        (["--repo", "a:b", "--ref=-f"], "a branch, a tag or a commit"),
        (["--on", "two words"], "LABEL=VALUE"),
    ],
)
def test_a_bad_source_or_label_is_refused_before_a_host_starts(cold_host, words, why):
    assert why in cold_host.cli("run", "go", *words, code=2).stderr
    assert cold_host.endpoint == {}


def test_with_no_cluster_ray_is_not_loaded_and_a_placement_is_refused(cold_host):
    host = cold_host
    host.env["PYTHONPROFILEIMPORTTIME"] = "1"
    host.start(f'allowed_roots = ["{host.work}"]')
    del host.env["PYTHONPROFILEIMPORTTIME"]
    host.make_repository()
    assert host.ask(host.create(), "go").answer == "done: go"
    with pytest.raises(RefusedError, match="needs a cluster"):
        host.create(placement=Placement(("gpu",)))
    with pytest.raises(RefusedError, match="allowed_roots"):
        host.client.create(repo=str(host.work))
    assert host.cli_json("nodes") == []
    imported = {line.rpartition("|")[2].strip() for line in host.output.splitlines()}
    assert ("lmdb" in imported, "ray" in imported) == (True, False)
    assert list(host.data.glob("cluster*")) == []


def test_a_cluster_that_does_not_answer_is_named_and_its_sessions_wait(cold_host):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        cold_host.more_config = f'[cluster]\naddress = "127.0.0.1:{unused.getsockname()[1]}"\n'
        host = cold_host.start("")
        assert "Connection refused. Is `ray start" in host.cli("nodes", code=1).stderr
        assert "Waiting for the cluster" in host.cli("run", "go", "--detach").stderr
        assert host.cli("run", "here", "--on", "local").stdout == "done: here\n"
        assert host.metric("cluster_connected") == 0
        (host.data / "cluster.used").touch()  # as if it had answered an earlier host
        assert host.stop() == 0

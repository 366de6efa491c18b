"""`thread_reach`, with the real toolbox, store and git."""

import json
import subprocess
from concurrent.futures import Future
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from moorage.actors.machine.repositories import repository_of
from moorage.actors.task_tools.jobs import Caller, Job
from moorage.actors.task_tools.toolbox import Begin, Toolbox
from moorage.actors.tuning import Tuning
from moorage.events.decider.lifecycle.types import Create
from moorage.events.model.identity import OUTSIDE
from moorage.events.model.observations import WorktreeReady
from moorage.events.model.places import Clone, Worktree
from tests.support.rig import identity
from tests.support.waits import PATIENCE_S


@pytest.fixture
def root(tmp_path):
    """The repositories `ours`, with a worktree `linked`, and `theirs`."""
    root = tmp_path.resolve()
    script = """for name in ours theirs; do git init -q $name; mkdir $name/sub; done
        git -C ours -c user.name=T -c user.email=t@example.invalid commit -q --allow-empty -m Start
        git -C ours worktree add -q ../linked"""
    env = {"PATH": "/usr/bin:/bin", "HOME": str(root)}
    subprocess.run(["sh", "-ec", script], cwd=root, env=env, check=True)
    return root


@pytest.fixture
def sessions(rig, root):
    def at(name, folder, **more):
        return replace(identity(name, **more), cwd=str(root / folder))

    tree = Worktree(str(root / "made"), "moorage/made", str(root / "ours/.git"), "abc")
    made = [
        at("parent", "ours"),
        at("child", "made", worktree=tree, lineage=("parent",), depth=1),
        at("below", "ours/sub"),
        at("linked", "linked"),
        at("outsiders", "ours", depth=1),
        at("stranger", "theirs", depth=1),
        at("clone-1", "clone-1", clone=Clone("ssh://example.invalid/shop")),
        at("clone-2", "clone-2", clone=Clone("ssh://example.invalid/shop")),
    ]
    for each in made:
        own = rig.beside(each.session_id)
        own.do(Create(own.operation(None), each))
        if each.worktree:
            own.observe(WorktreeReady())
        own.open()
    return {each.session_id: each for each in made}


@pytest.fixture
def call(rig, request):
    def route(key, asked):
        asked.reply.set_result(rig.beside(key).do(asked.command))

    def call(caller, tool, reach="project", **arguments):
        machine = SimpleNamespace(do=lambda work, *given: work(None, *given))
        tuning = Tuning(thread_reach=reach)
        runtime = SimpleNamespace(
            store=rig.store, tuning=tuning, machine=lambda _: machine, now_ms=lambda: rig.now
        )
        toolbox, result = Toolbox(runtime, route).launch(), Future()
        request.addfinalizer(toolbox.stop)
        key = None if caller.epoch == OUTSIDE else caller.session_id
        job = Job(Caller(caller, key), tool, rig.now)
        toolbox.tell(Begin(tool, job, tool, arguments, result.set_result))
        return result.result(PATIENCE_S).text

    return call


def listed(call, caller, **options):
    return {each["id"] for each in json.loads(call(caller, "list_threads", **options))["threads"]}


def test_an_agent_reads_only_its_own_repository_with_its_worktrees(sessions, call):
    ours, parent = {"parent", "child", "below", "linked", "outsiders"}, sessions["parent"]
    assert [listed(call, sessions[name]) for name in ours] == [ours] * len(ours)
    assert listed(call, sessions["clone-1"]) == {"clone-1", "clone-2"}
    assert listed(call, parent, reach=Tuning().thread_reach) == set(sessions)
    assert json.loads(call(parent, "read_thread", threadId="LINKED"))["thread"]["id"] == "linked"
    absent = "There is no thread stranger."
    assert call(parent, "read_thread", threadId="stranger") == absent
    assert absent in call(parent, "wait_threads", targets=[{"threadId": "stranger"}])


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("send_message_to_thread", {"prompt": "hello"}),
        ("fork_thread", {}),
        ("set_thread_title", {"title": "Mine"}),
        ("set_thread_archived", {"archived": True}),
    ],
)
def test_an_agent_changes_no_thread_outside_its_tree(sessions, call, tool, arguments):
    parent = sessions["parent"]
    assert "not in your own tree" in call(parent, tool, threadId="below", **arguments)
    assert "There is no thread" in call(parent, tool, threadId="stranger", **arguments)


def test_a_tree_reaches_both_ways_and_a_program_outside_has_what_such_began(sessions, call):
    def renames(caller, target):
        return "Mine" in call(caller, "set_thread_title", threadId=target, title="Mine")

    outsider = replace(sessions["parent"], session_id="outside-caller", epoch=OUTSIDE)
    assert [name for name in sessions if renames(sessions["child"], name)] == ["parent", "child"]
    assert [name for name in sessions if renames(outsider, name)] == ["outsiders"]


def test_a_pointer_that_an_agent_wrote_does_not_join_another_repository(root):
    forged = root / "theirs/sub"
    (forged / ".git").write_text((root / "linked/.git").read_text())
    assert repository_of(root / "linked") == str(root / "ours/.git")
    assert repository_of(forged) == str(forged / ".git")

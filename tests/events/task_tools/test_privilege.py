"""Delegation gains no privilege."""

import pytest
from msgspec.structs import replace

from moorage.events.model.identity import OUTSIDE
from moorage.events.model.places import AccountHome, Location, Placement, Worktree
from moorage.events.model.settings import Sandbox, Settings
from moorage.events.task_tools import privilege
from moorage.events.task_tools.privilege import Facts, OtherAgent
from moorage.events.task_tools.tools import ToolError
from tests.support.rig import identity


@pytest.mark.parametrize(
    ("sandbox", "is_within"),
    [
        (Sandbox("read-only", writable_roots=("/any",)), True),
        (Sandbox(writable_roots=("/a/b",), exclude_slash_tmp=True), True),
        (Sandbox(writable_roots=("/ab",), exclude_slash_tmp=True), False),
        (Sandbox(writable_roots=("/a/../b",), exclude_slash_tmp=True), False),
        (Sandbox(), False),
        (Sandbox("read-only", network_access=True), False),
        (Sandbox("danger-full-access"), False),
    ],
)
def test_a_sandbox_is_within_another_only_in_every_respect(sandbox, is_within):
    limit = Sandbox(writable_roots=("/a",), exclude_slash_tmp=True)
    assert privilege.is_within(sandbox, limit) == is_within


@pytest.mark.parametrize(
    ("hosts", "is_within"),
    [
        (("a.example.com", "*.b.example.com", "A.Example.com:81", "db.test:5432"), True),
        (("example.com",), False),
        (("*.com",), False),
        (("badexample.com",), False),
        (("db.test",), False),
        (("db.test:22",), False),
    ],
)
def test_hosts_are_within_others_by_name_and_port(hosts, is_within):
    limit = Sandbox(allowed_hosts=("*.example.com", "db.test:5432"))
    assert privilege.is_within(Sandbox(allowed_hosts=hosts), limit) == is_within
    assert privilege.is_within(Sandbox(allowed_hosts=hosts), Sandbox(network_access=True))


def test_an_agent_in_the_hosts_sandbox_is_not_taken_for_one_with_none():
    assert not privilege.may_be_unconfined(session(READING))
    assert privilege.may_be_unconfined(session(FULL))


READING, WRITING, FULL = Sandbox("read-only"), Sandbox(), Sandbox("danger-full-access")
WIDER, ELSEWHERE, UNASKED = "wider than yours.$", "another folder", "approval settings"
TREE = Worktree("/trees/one", "moorage/one", "/repo/.git", "abc")
ON_A_NODE = {"placement": Placement(), "location": Location("node", None, "/repo", "folder")}
OTHER = OtherAgent("other", "claude", AccountHome("HOME", "/h"), True, True, None, lambda _: None)
NO_SANDBOX = OTHER._replace(has_sandbox=False)
NOR_THE_HOSTS = NO_SANDBOX._replace(why_not_confined="it needs Linux")
HIDING = Sandbox(hide_keys=True)


def session(sandbox=WRITING, policy="on-request", reviewer="user", **more):
    return replace(identity(settings=Settings(policy, reviewer, sandbox=sandbox)), **more)


OUTSIDER, OUTSIDERS_THREAD = session(epoch=OUTSIDE), session(cwd=TREE.path, worktree=TREE, depth=1)
OWN_THREAD = session(cwd=TREE.path, lineage=("SESSION-1",))
UNCONFINED = {"caller_unconfined": True}


def check(caller, target, found):
    privilege.check_target(caller, target, Facts(False, False, target.cwd)._replace(**found))


@pytest.mark.parametrize(
    ("caller", "target", "found"),
    [
        (session(), session(cwd="/repo/below"), {}),
        (session(), session(READING, cwd="/other"), {}),
        (session(), session(FULL, held_to=WRITING), {}),
        (session(), OWN_THREAD, {}),
        (OUTSIDER, OUTSIDERS_THREAD, {"caller_repository": TREE.repository}),
        (session(FULL), session(FULL, cwd="/other"), UNCONFINED | {"both_unconfined": True}),
        (session(FULL, "never"), session(FULL, reviewer="auto_review"), {}),
        (session(reviewer="auto_review"), session(), {}),
    ],
)
def test_a_thread_that_may_do_no_more_can_be_set_to_work(caller, target, found):
    assert check(caller, target, found) is None


@pytest.mark.parametrize(
    ("caller", "target", "found", "why"),
    [
        (session(READING), session(), {}, WIDER),
        (session(FULL, held_to=READING), session(), {}, WIDER),
        (session(FULL), session(FULL), UNCONFINED, WIDER),
        (session(), session(cwd="/other"), {}, ELSEWHERE),
        (session(), session(**ON_A_NODE), {}, ELSEWHERE),
        (session(), OWN_THREAD, {"target_directory": "/where/a/link/leads"}, ELSEWHERE),
        (OUTSIDER, OUTSIDERS_THREAD, {"caller_repository": "/other/.git"}, ELSEWHERE),
        (
            OUTSIDER,
            replace(OUTSIDERS_THREAD, depth=0),
            {"caller_repository": TREE.repository},
            ELSEWHERE,
        ),
        (session(), session(policy="never"), {}, UNASKED),
        (session(), session(reviewer="auto_review"), {}, UNASKED),
        (session(policy="never"), session(reviewer="auto_review"), {}, UNASKED),
        (session(FULL), session(FULL, "never"), UNCONFINED | {"both_unconfined": True}, UNASKED),
    ],
)
def test_a_thread_that_may_do_more_cannot(caller, target, found, why):
    with pytest.raises(ToolError, match=why):
        check(caller, target, found)


@pytest.mark.parametrize(
    ("agent", "caller", "unconfined", "sandbox", "held_to"),
    [
        (OTHER, session(READING), False, READING, None),
        (OTHER, session(FULL), True, WRITING, None),
        (OTHER, session(FULL, held_to=READING), False, READING, None),
        (NO_SANDBOX, session(READING), False, FULL, READING),
        (NO_SANDBOX, session(FULL, "never"), False, FULL, None),
        (NO_SANDBOX, session(policy="never"), False, HIDING, None),
        (NO_SANDBOX._replace(asks_for_all=False), session(), False, HIDING, None),
        (NO_SANDBOX, session(HIDING), False, HIDING, None),
    ],
)
def test_another_agent_is_held_to_what_the_caller_may_do(
    agent, caller, unconfined, sandbox, held_to
):
    own = privilege.inherited_on(agent, caller, caller_unconfined=unconfined)
    assert (own.agent, own.account_home) == ("other", OTHER.home)
    assert (own.settings.sandbox, own.held_to) == (sandbox, held_to)


@pytest.mark.parametrize(
    ("agent", "caller", "why"),
    [
        (NOR_THE_HOSTS, session(policy="never"), "cannot be held.*it needs Linux"),
        (NOR_THE_HOSTS._replace(asks_for_all=False), session(), "cannot be held"),
        (OTHER._replace(unhonoured=lambda _: "commandEnv"), session(), "your setting commandEnv"),
    ],
)
def test_an_agent_that_cannot_be_held_to_it_is_refused(agent, caller, why):
    with pytest.raises(ToolError, match=why):
        privilege.inherited_on(agent, caller, caller_unconfined=False)

"""Reviews on a rig, in which the test plays the reviewer."""

import itertools

from moorage.events.decider.guardian.types import Assess, Assessed, Briefed, Prepare
from moorage.events.decider.kinds import SESSION
from moorage.events.model.conversation import CodexHandle, ForkPoint
from moorage.events.model.items import Assessment
from moorage.events.model.reviews import Brief, Fault, Seen
from moorage.events.model.settings import Settings

REQUESTS = itertools.count()


def start(rig, **settings):
    rig.create(Settings(approvals_reviewer="auto_review", **settings)).run()
    return rig


def owed(rig, kind):
    return [each for each in SESSION.pending(rig.state) if isinstance(each, kind)]


def ask(rig, command="make", **more):
    request = next(REQUESTS)
    rig.ask_approval(request, f"c{request}", command=command, **more)


def assign(rig, basis="policy", worn=None):
    (prepare,) = owed(rig, Prepare)
    rig.apply(Briefed(prepare.id, Brief(basis, "codex", Seen(), worn=worn)))
    return owed(rig, Assess)[-1].assignment


def conclude(rig, assignment, result, basis=None):
    basis, point = basis or assignment.brief.basis, ForkPoint(CodexHandle("r"), assignment.id)
    if isinstance(result, Fault):
        rig.apply(Assessed(assignment.id, basis, fault=result))
        return
    verdict = Assessment(result, "high", "low", "Because.")
    rig.apply(Assessed(assignment.id, basis, verdict, point=point))
    if (attempt := rig.state.delivery.attempt) and attempt.steer_turn_id:
        rig.reply("turn/steer", {"turnId": attempt.steer_turn_id})


def review(rig, result, command="make", **options):
    ask(rig, command)
    conclude(rig, assignment := assign(rig, **options), result)
    return assignment

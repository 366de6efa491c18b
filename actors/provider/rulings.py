"""Adding to an agent's requests what the user's rules make of them."""

from __future__ import annotations

from msgspec.structs import replace

from moorage.actors.codecs import proposals
from moorage.actors.codecs.link import Progress
from moorage.actors.machine import rule_checks
from moorage.actors.runtime.shared import Runtime
from moorage.events.model import observations as seen
from moorage.events.model.identity import Identity
from moorage.events.model.items import Status
from moorage.events.model.reviews import Held
from moorage.events.model.rules import Rule, Ruling
from moorage.events.text.redaction import Redactor

NEVER_ASKS = (
    "This session never asks for approval, so your rules that deny or ask hold nothing back. "
    "To have them apply with nobody there, use `--approvals ask` and run it headless."
)


def added(runtime: Runtime, identity: Identity, redactor: Redactor, progress: Progress) -> Progress:
    """It blocks, and raises HeldUpError."""
    if not any(type(each) is seen.Asked for each in progress.observations):
        return progress
    if identity.is_reviewer or not (rules := runtime.rules()):
        return progress

    def ruled(asked: seen.Observation) -> seen.Observation:
        if not (isinstance(asked, seen.Asked) and asked.terms):
            return asked
        held = Held(asked.request, asked.terms.key)
        proposal = proposals.find(bytes(progress.checkpoint.link), held)
        if proposal is None or proposal.wanted is None:
            return asked
        ruling = runtime.machine(identity).do(rule_checks.ruling, rules, proposal.wanted, identity)
        return replace(asked, ruling=ruling and _shown(redactor, ruling))

    return replace(progress, observations=tuple(map(ruled, progress.observations)))


def _shown(redactor: Redactor, ruling: Ruling) -> Ruling:
    def shown(rule: Rule) -> Rule:
        texts = {key: getattr(rule, key) for key in (rule.kind, "reason", "project")}
        return replace(rule, **{key: text and redactor.action(text) for key, text in texts.items()})

    return replace(ruling, rules=tuple(map(shown, ruling.rules)))


def notices(runtime: Runtime, identity: Identity) -> tuple[seen.Noted, ...]:
    """For an agent that is starting."""
    is_unasked = identity.settings.approval_policy == "never" and not identity.is_reviewer
    if not (is_unasked and (rules := runtime.rules())):
        return ()
    if not runtime.machine(identity).do(rule_checks.holds_back, rules, identity):
        return ()
    return (
        seen.Noted("host:rules-notice", None, Status(NEVER_ASKS, "provider-warning", "warning")),
    )

"""Trying approval rules, and adding the one that an approval offers."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from moorage.events.model import refusals
from moorage.events.model.items import Approval
from moorage.events.model.refusals import Refusal
from moorage.events.model.rule_reports import RuleOffer, RulesAdded
from moorage.ops import protocol
from moorage.ops.gateway.framing import from_refusal
from moorage.ops.gateway.handler import Call, Handler, Run
from moorage.ops.gateway.offloading import in_thread
from moorage.ops.protocol import P
from moorage.storage import log, queries

T = TypeVar("T")


def blocking(work: Callable[[Call, P], T]) -> Run[P, T]:
    return lambda call, params: in_thread(work, call, params)


def offer(call: Call, params: protocol.RuleOfferParams) -> RuleOffer:
    from moorage.actors.machine import rule_checks  # its parser would slow a command's start

    with call.runtime.store.read() as txn:
        session = queries.need(txn, params.session_id).summary.session
        state = log.load(txn, params.session_id.lower()).state
    prompt = state.approvals.find(params.item_id)
    if prompt is None or not isinstance(prompt.body, Approval):
        raise from_refusal(Refusal(refusals.ALREADY_RESOLVED, "No such approval is waiting."))
    if prompt.terms and prompt.terms.required:
        return RuleOffer((), "", (), "It is one of `required_tools`, which no rule allows.")
    if prompt.body.wanted is None:
        return RuleOffer((), "", (), "It is about no command, path, host or tool.")
    machine, rules = call.runtime.machine(state.identity), call.runtime.rules()
    return machine.do(rule_checks.offer, rules, prompt.body.wanted, session)


def add(call: Call, params: protocol.AddRulesParams) -> RulesAdded:
    """A repeat finds them in force, and does nothing."""
    file, known = call.services.rulebook.file, call.runtime.rules()
    if lacking := set(params.rules).difference(replace(rule, source=None) for rule in known):
        if not lacking.issubset(offer(call, params).rules):
            message = "Those are not the rules that this approval offers now. Look at it again."
            raise from_refusal(Refusal(refusals.CONFLICT, message))
        file.add([rule for rule in params.rules if rule in lacking])
    return RulesAdded(str(file.path))


HANDLERS = (
    Handler(
        protocol.RULES_TEST,
        "read",
        blocking(
            lambda call, asked: call.services.rulebook.test(asked.kind, asked.text, asked.cwd)
        ),
    ),
    Handler(
        protocol.RULES_BACKTEST,
        "read",
        blocking(lambda call, asked: call.services.rulebook.backtest(asked.toml, asked.name)),
    ),
    Handler(
        protocol.RULES_SUGGEST, "read", blocking(lambda call, _: call.services.rulebook.suggest())
    ),
    Handler(protocol.RULES_OFFER, "read", blocking(offer)),
    Handler(protocol.RULES_ADD, "console", blocking(add)),
)

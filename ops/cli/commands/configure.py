"""`moorage configure`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from moorage.events.model.caps import Cap
from moorage.events.model.conversation import Options
from moorage.events.model.session import Session
from moorage.events.model.settings import Configured, Sandbox, SettingsPatch
from moorage.events.text import amounts, money
from moorage.events.text.cutting import clip, one_line
from moorage.ops import config
from moorage.ops.cli.command_env import SEEDED, with_variables
from moorage.ops.cli.display.plain import report, tell
from moorage.ops.cli.lookup import connect, find_session, launch_env, read_text
from moorage.ops.cli.target import Target
from moorage.ops.cli.widening import Widening
from moorage.ops.errors import UsageError


@dataclass(frozen=True)
class ConfigureRequest:
    instructions: str | None
    env: list[str]
    unset: list[str]
    inherit_env: bool
    model_provider: str | None
    approvals: str | None
    sandbox: str | None
    model: str | None
    effort: str | None
    widening: Widening
    no_network: bool
    no_writable: bool
    confine_check: bool | None
    cwd: Path | None
    max_cost: str | None
    plan: bool | None


def configure(target: Target, name: str, request: ConfigureRequest) -> None:
    usd = _usd(request.max_cost)
    with connect(target) as client:
        session = find_session(client, name)
        session_id, patch = session.session_id, _patch(request, session, target)
        done = Configured(session.settings, False)
        if request.cwd:
            client.move(session_id, request.cwd.expanduser())
            tell(f"The session goes on in {client.describe(session_id).cwd}.")
        if request.plan is not None:
            done = client.set_planning(session_id, request.plan, env=launch_env(target))
        if patch != SettingsPatch():
            done = client.configure(session_id, patch, env=launch_env(target))
        if request.model:
            client.set_option(session_id, "model", request.model)
        if request.effort:
            client.set_option(session_id, "effort", request.effort)
        if request.max_cost is not None:
            client.set_cap(session_id, usd)
        caps = client.spending(session_id).caps
        shown = msgspec.to_builtins(done) | ({"caps": caps} if caps else {})
        report(target, shown, _in_words(done, client.options(session_id), caps))


def _usd(given: str | None) -> float | None:
    try:
        return None if given is None or given.lower() == "none" else amounts.usd(given)
    except ValueError as error:
        raise UsageError(f"--max-cost: {error}, or none.") from error


def _patch(request: ConfigureRequest, session: Session, target: Target) -> SettingsPatch:
    now, changes = session.settings, dict[str, object]()
    if request.instructions is not None:
        changes["instructions"] = read_text(request.instructions)
    if request.inherit_env and (request.env or request.unset):
        raise UsageError("--inherit-env does not go with --env or --unset.")
    if request.env or request.unset or request.inherit_env:
        changes["command_env"] = None if request.inherit_env else _environment(request, session)
    if request.model_provider:
        changes["model_provider"] = request.model_provider
    if request.approvals:
        chosen = config.session_settings(request.approvals, None)
        changes["approval_policy"] = chosen.approval_policy
        changes["approvals_reviewer"] = chosen.approvals_reviewer
        changes["headless"] = False if request.approvals == "ask" else now.headless
    if request.sandbox or request.widening or request.no_network or request.no_writable:
        narrowed = _narrowed(request, now.sandbox)
        changes["sandbox"] = request.widening.of(narrowed, target, is_here=not session.placement)
    if request.confine_check is not None:
        changes["confine_checks"] = request.confine_check
    return replace(SettingsPatch(), **changes)


def _narrowed(request: ConfigureRequest, sandbox: Sandbox) -> Sandbox:
    if request.sandbox:
        sandbox = replace(sandbox, mode=config.SANDBOX_MODES[request.sandbox])
    if request.no_network and sandbox.is_open:
        raise UsageError("With full access it has the network. Add --sandbox workspace-write.")
    if request.no_network:
        sandbox = replace(sandbox, network_access=False, allowed_hosts=())
    return replace(sandbox, writable_roots=()) if request.no_writable else sandbox


def _environment(request: ConfigureRequest, session: Session) -> dict[str, str]:
    before = session.settings.command_env
    env = with_variables(before, request.env, is_here=not session.placement)
    if before is None:
        yours = f", and your {' and '.join(SEEDED)}" * (not session.placement)
        tell(f"From now on, commands get only what --env gives{yours}.")
    return {name: value for name, value in env.items() if name not in request.unset}


def _in_words(done: Configured, options: Options, caps: Sequence[Cap]) -> str:
    settings, choice = done.settings, options.current
    is_guarded = settings.approvals_reviewer == "auto_review"
    asks = "never" if settings.approval_policy == "never" else "guardian" if is_guarded else "ask"
    env = settings.command_env
    rows = {
        "Model": " ".join(filter(None, (choice.model, choice.effort))),
        "Model provider": settings.model_provider,
        "Approvals": asks + ", headless" * settings.headless,
        "Sandbox": settings.sandbox.in_words,
        "Checks": {True: "confined", False: "not confined", None: None}[settings.confine_checks],
        "Instructions": settings.instructions and clip(one_line(settings.instructions), 80),
        "Environment": None if env is None else " ".join(env) or "empty",
        "Spending": " ".join(map(money.spent_of, caps)),
    }
    lines = [f"{name:<15} {value}" for name, value in rows.items() if value]
    return "\n".join([*lines, *["The conversation was reloaded with these."] * done.reloaded])

"""`POST /hooks/NAME`. It asks for no token or origin: the signature is all that it trusts."""

from __future__ import annotations

import asyncio
import json
import logging
import secrets
from collections import defaultdict
from functools import partial

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from moorage.actors.runtime.requests import Do
from moorage.events.decider.triggers import payloads
from moorage.events.decider.triggers.payloads import Payload
from moorage.events.decider.triggers.types import Definition, NoteDelivery, address_of
from moorage.events.model.operation import hosts_operation
from moorage.events.model.triggers import TriggerRun
from moorage.ops.gateway import framing
from moorage.ops.gateway.commands import ask
from moorage.ops.gateway.services import Services
from moorage.ops.gateway.triggers import limits, signatures, starting
from moorage.ops.gateway.triggers.limits import Allowance
from moorage.ops.gateway.triggers.signatures import BadSignatureError, Signed
from moorage.ops.gateway.triggers.starting import Delivery
from moorage.ops.trigger_metrics import TriggerMetrics
from moorage.storage import triggers
from moorage.storage.errors import StoreError

logger = logging.getLogger(__name__)

MAX_VALUES = 100_000
_UNKNOWN = "There is no such webhook. `moorage webhook ls` lists them."


class Hooks:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._metrics = TriggerMetrics(services.runtime.store, services.metrics.registry)
        self._bodies = limits.Bodies()
        # Apart, so that junk uses up nothing that a real delivery needs.
        self._junk = defaultdict[str, Allowance](partial(Allowance, "bad signatures"))
        self._tasks = defaultdict[str, Allowance](partial(Allowance, "tasks"))
        self._one_at_a_time = asyncio.Lock()  # or a burst would take every thread of the loop's

    async def receive(self, request: Request) -> JSONResponse:
        try:
            result, said = await self._take(request.path_params["name"], request)
        except HTTPException as refused:
            self._metrics.refused(refused.status_code)
            return JSONResponse({"error": refused.detail}, refused.status_code, refused.headers)
        self._metrics.answered(result)
        return JSONResponse({"result": result, **said}, 202 if result == "started" else 200)

    async def _take(self, name: str, request: Request) -> tuple[str, dict[str, str]]:
        if (secret := self._services.webhook_secrets.find(name)) is None:
            raise HTTPException(404, _UNKNOWN)
        limits.check_length(request)
        try:
            signatures.claimed_id(request.headers)
            body = await self._bodies.read(request)
            signed = signatures.verified(secret.text, request.headers, body)
        except BadSignatureError as error:
            self._junk[secret.trigger_id].spend()
            raise HTTPException(401, str(error)) from error
        event = request.headers.get("x-github-event")
        try:
            async with self._one_at_a_time:
                own = await asyncio.to_thread(self._definition, name, secret.trigger_id)
                payload = await asyncio.to_thread(_parsed, body, signed, event)
                if reason := payloads.why_ignored(payload, own.filter):
                    return "ignored", {"reason": reason}
                session_id, is_new = await self._start(
                    own, Delivery(signed.key, signed.id, payload)
                )
        except (StoreError, framing.RpcError) as error:
            logger.warning("The webhook %s cannot take a delivery. %s", name, error)
            raise HTTPException(503, "The host cannot store it now. Send it again.") from error
        return "started" if is_new else "repeated", {"sessionId": session_id}

    def _definition(self, name: str, trigger_id: str) -> Definition:
        with self._services.runtime.store.read() as txn:
            own = triggers.load(txn, "webhook", name).trigger.definition
        if own is None or own.id != trigger_id:
            raise HTTPException(404, _UNKNOWN)
        return own

    async def _start(self, own: Definition, delivery: Delivery) -> tuple[str, bool]:
        services, now_ms = self._services, self._services.runtime.now_ms()
        work = partial(starting.start_delivery, services, own, delivery, self._tasks[own.id].spend)
        try:
            session_id, is_new = await asyncio.to_thread(work)
        except starting.CANNOT_START as error:
            failed = TriggerRun(now_ms, "failed", reason=starting.reason_of(error))
            await self._note(own, failed, secrets.token_hex())
            # The reason may name the host's folders, which are not the sender's business.
            advice = "`moorage webhook ls` says why. Mend that, and send it again."
            raise HTTPException(503, f"Its task cannot be started. {advice}") from error
        # For a repeat too, in case a crash came between the task and this note.
        await self._note(own, TriggerRun(now_ms, "started", session_id), session_id)
        return session_id, is_new

    async def _note(self, own: Definition, run: TriggerRun, once_for: str) -> None:
        operation = hosts_operation(f"webhook {own.name}", 0, own.id, once_for)
        request = partial(Do, NoteDelivery(operation, own.id, run), None)
        await ask(self._services.supervisor, address_of("webhook", own.name), request)


def _parsed(body: bytes, signed: Signed, header: str | None) -> Payload:
    if excess := framing.excess(body, MAX_VALUES):
        raise HTTPException(413, f"The body {excess}. Send a link to the data instead.")
    try:
        parsed = json.loads(body.decode("utf-8-sig"), parse_constant=framing.refuse_constant)
    except (ValueError, RecursionError) as error:
        advice = "On GitHub, choose the content type application/json."
        raise HTTPException(400, f"The body is not JSON in UTF-8. {advice}") from error
    payload = Payload(framing.repaired(parsed), None, signed.is_githubs)
    event = header if signed.is_githubs else payload.at("type")
    return payload._replace(event=event if isinstance(event, str) else None)

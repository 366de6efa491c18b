"""Why a turn failed, stalled or did nothing, wherever its agent says so."""

from __future__ import annotations

from moorage.actors.codecs.acp.wire import AUTH_REQUIRED, Wire
from moorage.actors.codecs.wire import Json, count, optional
from moorage.events.model.items import TurnError

_CUT_SHORT = {
    "max_tokens": "The model reached its limit of output tokens.",
    "max_turn_requests": "The agent reached its limit of requests for one turn.",
    "refusal": "The model refused to go on.",
}
_CODE_KEYS = ("errorName", "errorKind", "codexErrorInfo")


def of_reply(wire: Wire, result: Json | None, error: Json) -> TurnError | None:
    """None if the turn went well, or was cancelled."""
    prompt = wire.link.prompt
    said = prompt.trouble if prompt else None
    if result is None:
        said = (prompt.doubted if prompt else None) or said
        text = wire.error_text(error)
        if said and wire.reason(said) not in text:
            text = f"{text.removesuffix('.')}. {said}"
        if error.get("code") == AUTH_REQUIRED:
            text = (
                f"{text.strip().removesuffix('.')}. Log in with its own program, or mend its key."
            )
        return TurnError(wire.reason(text), _code(wire, error))
    stop = result.get("stopReason")
    if stop not in (None, "end_turn", "cancelled"):
        code = wire.reason(stop)[:100]
        text = _CUT_SHORT.get(code, f"The agent stopped, with the reason {code!r}.")
        return TurnError(wire.reason(f"{text} {said or ''}"), code)
    if said is not None:
        return TurnError(wire.reason(said) or "The agent failed, and gave no reason.", None)
    if prompt and prompt.warning and not prompt.worked:  # as when a hook blocks the prompt
        return TurnError(prompt.warning, None)
    return None


def _code(wire: Wire, error: Json) -> str | None:
    data, number = optional(error.get("data"), dict) or {}, count(error.get("code"))
    named = next(filter(None, (optional(data.get(key), str) for key in _CODE_KEYS)), None)
    status = str(number) if 400 <= number < 600 else None  # Gemini CLI passes on the HTTP status
    return wire.reason(named)[:100] if named else status


def on_notice(wire: Wire, update: Json) -> None:
    text = " ".join(filter(None, (update["title"], update.get("description"))))
    if update.get("severity") == "info":
        wire.say(text, "provider-notice")
        return
    wire.warn(text)
    if wire.link.prompt:
        wire.link.prompt.warning = wire.reason(text)


def on_session_info(wire: Wire, update: Json) -> None:
    """codex-acp ends a failed turn like any other, with the error as its last words."""
    own, prompt = (update.get("_meta") or {}).get("codex") or {}, wire.link.prompt
    if error := own.get("error"):
        text = " ".join(filter(None, (error["message"], error.get("additionalDetails"))))
        (wire.note_retry if error.get("willRetry") else wire.warn)(text)
    if prompt and (status := own.get("threadStatus")):
        prompt.trouble = (prompt.trouble or "") if status["type"] == "systemError" else None

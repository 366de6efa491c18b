"""From a new process to a usable conversation: what the agent offers, the session, its options."""

from __future__ import annotations

from moorage.actors.codecs.acp import dialects, history, modes, spending
from moorage.actors.codecs.acp.wire import AUTH_REQUIRED, Call, Offer, Select, Wire
from moorage.actors.codecs.wire import Json, optional, required
from moorage.events.model import observations as seen
from moorage.events.model.conversation import Choice, Effort, Model, conversation_id
from moorage.events.model.effects import Open
from moorage.events.task_tools.tools import NAMESPACE

PROTOCOL = 1
INITIALIZE = {
    "protocolVersion": PROTOCOL,
    "clientInfo": {"name": "moorage", "title": "Moorage", "version": "1"},
    "clientCapabilities": {
        "fs": {"readTextFile": False, "writeTextFile": False},
        "terminal": False,
        # Without these, agents leave out sub-agents' calls and exit codes, and put notices in text.
        "subagents": {},
        "session": {"notices": {}},
        "_meta": {"terminal_output": True},
    },
}
WAY_OUT = "`moorage clear` goes on without it."


def begin(wire: Wire, effect: Open) -> None:
    wire.begin_opening(effect)
    wire.link.agent, wire.link.asking_mode = effect.identity.agent, effect.asking_mode
    wire.take_mark(effect.mark)
    if wire.link.ready:
        _open(wire, effect, "session/new")
    else:
        wire.call("initialize", INITIALIZE, Call("open", "initialize"))


def read_offer(greeting: Json) -> Offer:
    if greeting.get("protocolVersion") != PROTOCOL:
        raise ValueError(f"it speaks version {greeting.get('protocolVersion')!r:.20}")
    can = greeting.get("agentCapabilities") or {}
    of_sessions = {k for k, v in (can.get("sessionCapabilities") or {}).items() if v is not None}
    name = optional((greeting.get("agentInfo") or {}).get("name"), str) or ""
    is_opencode = dialects.BY_NAME.get(name) is dialects.OPENCODE
    return Offer(
        loads=bool(can.get("loadSession")),
        resumes="resume" in of_sessions,
        forks="fork" in of_sessions,
        images=bool((can.get("promptCapabilities") or {}).get("image")),
        system_prompt="systemPrompt" in of_sessions,
        compacts=is_opencode,  # which does not list that command
        name=name[:100],
        asks_early=is_opencode,
    )


def on_reply(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    link, effect = wire.link, wire.link.opening
    if effect is None:
        return
    resumed = call.ref in ("session/load", "session/resume")
    if result is None and resumed and (effect.may_start_over or _is_unused(effect)):
        _open(wire, effect, "session/new")
    elif result is None:
        said = wire.error_text(error).removesuffix(".")
        wants_login = error.get("code") == AUTH_REQUIRED
        advice = "Log in with its own program." if wants_login else WAY_OUT * resumed
        wire.fail_opening(f"{link.agent} did not open the conversation: {said}. {advice}".strip())
    elif call.ref == "initialize":
        _greeted(wire, effect, result)
    else:
        link.id = link.id if resumed else required(result["sessionId"], str)
        _opened(wire, effect, result, resumed=resumed)


def _is_unused(effect: Open) -> bool:
    """An agent need not have saved a conversation in which nothing was said."""
    return effect.mark is None and not effect.recall


def _greeted(wire: Wire, effect: Open, greeting: Json) -> None:
    link = wire.link
    try:
        offer = link.offer = read_offer(greeting)
    except ValueError as error:
        wire.fail_opening(f"{link.agent} does not speak ACP {PROTOCOL}: {error}.")
        return
    if effect.identity.settings.instructions and not offer.system_prompt:
        wire.fail_opening(f"{link.agent} takes no instructions. Use launchContext instead.")
    elif effect.branch and effect.branch.source:
        _open(wire, effect, "session/fork")
    elif effect.handle and (offer.loads or offer.resumes):
        # Only a load plays the history back, and so shows what has arrived.
        link.id, link.heard = conversation_id(effect.handle), "" if offer.loads else None
        _open(wire, effect, "session/load" if offer.loads else "session/resume")
    elif effect.handle and not (effect.may_start_over or _is_unused(effect)):
        wire.fail_opening(f"{link.agent} cannot resume a conversation. {WAY_OUT}")
    else:
        _open(wire, effect, "session/new")


def _open(wire: Wire, effect: Open, method: str) -> None:
    params: Json = {"cwd": wire.link.cwd, "mcpServers": []}
    if effect.bridge:
        server = {"name": NAMESPACE, "command": effect.bridge[0], "args": effect.bridge[1:]}
        params["mcpServers"].append(server | {"env": []})
        wire.link.bridge = wire.link.bridge or "offered"
    if effect.branch and effect.branch.source:
        params["sessionId"] = conversation_id(effect.branch.source.handle)
    elif method != "session/new":
        params["sessionId"] = wire.link.id
    if instructions := effect.identity.settings.instructions:
        params["systemPrompt"] = {
            "mode": "append",
            "content": [{"type": "text", "text": instructions}],
        }
    if wire.dialect is dialects.CLAUDE:
        params["_meta"] = spending.ASK_FOR_MESSAGES
    wire.call(method, params, Call("open", method))


def _opened(wire: Wire, effect: Open, result: Json, *, resumed: bool) -> None:
    link = wire.link
    history.end(wire)
    if not resumed:
        link.mark, link.heard = None, None if link.ready or effect.handle else ""
        link.cost_charged = 0.0
    if effect.branch and effect.branch.source:
        wire.take_mark(effect.branch.source.mark or history.mark_of(""))
        link.heard = None
    link.mode = None
    read_options(wire, result)
    if cause := modes.misnamed(wire):
        wire.fail_opening(cause)
    elif not modes.request(wire, Call("opening mode", "resumed" * resumed)):
        _finish(wire, effect, resumed=resumed)
        modes.report(wire)


def on_mode_set(wire: Wire, call: Call, result: Json | None, error: Json) -> None:
    """No prompt goes out before this."""
    if effect := wire.link.opening:
        _finish(wire, effect, resumed=bool(call.ref))
        modes.on_reply(wire, call, result, error)


def _finish(wire: Wire, effect: Open, *, resumed: bool) -> None:
    link = wire.link
    link.opening = None
    spending.on_opened(wire)
    if link.ready:
        wire.observe(seen.Cleared(wire.handle()))
        return
    link.ready = True
    labels = link.effort.labels if link.effort else {}
    efforts = tuple(Effort(value, label) for value, label in labels.items())
    model = link.model or Select(None, "default", {})
    models = [
        Model(name, text, name == model.current, efforts) for name, text in model.labels.items()
    ]
    default = Choice(model.current, link.effort.current if link.effort else None)
    wire.observe(seen.Ready(wire.handle(), tuple(models), default, wire.capabilities()))
    if effect.recall and resumed:
        link.mark = history.mark_of(link.heard or "")
    wire.keep_mark()


def read_options(wire: Wire, given: Json) -> None:
    link = wire.link
    if listed := given.get("configOptions"):
        selects = (each for each in listed if each.get("type", "select") == "select")
        by_category = {each.get("category"): _select(each) for each in selects}
        link.model = by_category.get("model", link.model)
        link.effort = by_category.get("thought_level")
        if (mode := by_category.get("mode")) and link.mode:
            link.mode.labels = mode.labels
            modes.on_changed(wire, mode.current)
        link.mode = link.mode or mode
    if listed_modes := given.get("modes"):
        labels = {each["id"]: str(each.get("name")) for each in listed_modes["availableModes"]}
        link.mode = Select(None, required(listed_modes["currentModeId"], str), labels)
    if link.model is None and (older := given.get("models")):
        labels = {each["modelId"]: str(each.get("name")) for each in older["availableModels"]}
        link.model = Select(None, required(older["currentModelId"], str), labels)


def _select(option: Json) -> Select:
    values = (each for entry in option["options"] for each in entry.get("options") or [entry])
    labels = {required(v["value"], str): optional(v.get("name"), str) or v["value"] for v in values}
    return Select(required(option["id"], str), required(option["currentValue"], str), labels)

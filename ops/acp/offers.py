"""What an editor is offered: capabilities, commands, models and sessions."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from acp import schema

from moorage.events.model.conversation import Options
from moorage.events.text.wording import name_of
from moorage.ops.client import Session
from moorage.ops.errors import UsageError

SESSIONS_PER_PAGE = 100

ConfigOptions = list[schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean]
Fact = schema.AvailableCommandsUpdate | schema.SessionInfoUpdate | schema.UsageUpdate

CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=True, audio=False, embedded_context=True),
    mcp_capabilities=schema.McpCapabilities(http=False, sse=False),
    # Not `close`, which must cancel the work that should outlive an editor's tab.
    session_capabilities=schema.SessionCapabilities(
        list=schema.SessionListCapabilities(), resume=schema.SessionResumeCapabilities()
    ),
)

_COMPACT = schema.AvailableCommand(name="compact", description="Summarize the agent's context")
_GOAL = schema.AvailableCommand(
    name="goal",
    description="Keep the agent at work until an objective is met",
    input=schema.AvailableCommandInput(
        schema.UnstructuredCommandInput(hint="an objective, or pause, resume or clear")
    ),
)


def facts(session: Session) -> list[Fact]:
    can_compact = session.capabilities is None or session.capabilities.compact
    commands = [_COMPACT, _GOAL] if can_compact else [_GOAL]
    found: list[Fact] = [schema.AvailableCommandsUpdate(available_commands=commands)]
    if title := name_of(session):
        found.append(schema.SessionInfoUpdate(title=title))
    if (context := session.context) and context.tokens_max:
        found.append(schema.UsageUpdate(used=context.tokens_used, size=context.tokens_max))
    return found


def config_options(options: Options) -> ConfigOptions:
    if not options.models:
        return []
    current = options.current
    models = {model.id: model.label for model in options.models}
    found: ConfigOptions = [_select("model", "model", current.model, models)]
    model = next((each for each in options.models if each.id == current.model), None)
    if model and model.efforts:
        efforts = {effort.value: effort.label for effort in model.efforts}
        effort = current.effort or model.default_effort or ""
        found.append(_select("effort", "thought_level", effort, efforts))
    return found


def _select(
    key: str, category: str, current: str, labels: dict[str, str]
) -> schema.SessionConfigOptionSelect:
    # An agent's own settings may name a value that it does not list.
    labels = labels if current in labels else {current: current or "Default"} | labels
    return schema.SessionConfigOptionSelect(
        id=key,
        name=key.capitalize(),
        category=category,
        current_value=current,
        options=[schema.SessionConfigSelectOption(value=v, name=n) for v, n in labels.items()],
    )


def listing(
    sessions: Sequence[Session], folders: Collection[str], cursor: str | None
) -> schema.ListSessionsResponse:
    """A page of the sessions that work in one of `folders`, or of all if there is none."""
    if cursor and not (cursor.isdecimal() and len(cursor) < 10):
        raise UsageError("That cursor is not one that session/list gave.")
    wanted = [each for each in sessions if not folders or each.cwd in folders]
    start = int(cursor or 0)
    end = start + SESSIONS_PER_PAGE
    page = [
        schema.SessionInfo(
            session_id=each.session_id,
            cwd=each.cwd,
            title=name_of(each) or None,
            updated_at=datetime.fromtimestamp(each.updated_at / 1000, UTC).isoformat(),
        )
        for each in wanted[start:end]
    ]
    return schema.ListSessionsResponse(
        sessions=page, next_cursor=str(end) if end < len(wanted) else None
    )

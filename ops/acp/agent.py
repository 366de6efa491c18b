"""The methods that an editor calls."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any, cast

import acp
from acp import RequestError, schema

from moorage.events.model import refusals
from moorage.events.model.conversation import OptionKey
from moorage.events.model.places import LOCAL, Placement
from moorage.events.text.wording import printable
from moorage.ops.acp import offers, prompts
from moorage.ops.acp.conversation import Conversation
from moorage.ops.acp.link import Editor, Host
from moorage.ops.client import MoorageError, RefusedError, Settings
from moorage.ops.errors import UsageError

MAX_OPEN_SESSIONS = 256  # each takes up to three of a connection's 1,024 subscriptions

INVALID_PARAMS, INTERNAL_ERROR, NOT_FOUND = -32602, -32603, -32002
_CODES = {
    refusals.NOT_FOUND: NOT_FOUND,
    refusals.INVALID: INVALID_PARAMS,
    "invalid_params": INVALID_PARAMS,
}


@contextmanager
def _as_protocol_errors() -> Iterator[None]:
    """The cause goes in the message, which is all that some editors show."""
    try:
        yield
    except RefusedError as error:
        code = _CODES.get(error.code, INTERNAL_ERROR)
        raise RequestError(code, str(error), {"code": error.code}) from error
    except MoorageError as error:
        code = INVALID_PARAMS if isinstance(error, UsageError) else INTERNAL_ERROR
        raise RequestError(code, str(error)) from error


def _check_folder(cwd: str) -> None:
    if not os.path.isabs(cwd) or "\0" in cwd:
        raise UsageError(f"`cwd` must be an absolute path, and {cwd!r} is not.")


def _decline_servers(servers: Sequence[Any] | None) -> None:
    if servers:
        names = ", ".join(server.name for server in servers)
        advice = "Set them up in the agent's own settings."
        said = f"moorage: The editor's MCP servers are not passed on: {names}. {advice}"
        with suppress(OSError):  # the editor may have closed it
            print(printable(said), file=sys.stderr, flush=True)


class Agent:
    def __init__(self, host: Host, agent: str, settings: Settings) -> None:
        self._host, self._client = host, host.client
        self._agent, self._settings = agent, settings
        self._open: dict[str, Conversation] = {}

    async def serve(self) -> None:
        """Until the editor closes standard input."""
        try:
            # The library looks methods up by name, and refuses a call of one that is missing.
            await acp.run_agent(cast(acp.Agent, self))
        finally:
            for conversation in self._open.values():
                await conversation.leave()

    def on_connect(self, connection: acp.Client) -> None:
        self._editor = Editor(connection)

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: object
    ) -> schema.InitializeResponse:
        elicitation = client_capabilities.elicitation if client_capabilities else None
        shows_forms = elicitation is not None and elicitation.form is not None
        self._editor = Editor(self._editor.connection, shows_forms)
        about = schema.Implementation(name="moorage", title="Moorage", version=version("moorage"))
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=offers.CAPABILITIES,
            agent_info=about,
            auth_methods=[],
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: object
    ) -> schema.NewSessionResponse:
        with _as_protocol_errors():
            _check_folder(cwd)
            self._check_room()
            _decline_servers(mcp_servers)
            await self._host.ensure_running()
            session = await self._client.create(
                cwd,
                agent=self._agent,
                settings=self._settings,
                env=self._host.env,
                placement=Placement((LOCAL,)),  # where the editor's files are
            )
            config = await self._attach(session.session_id, replay=False)
        return schema.NewSessionResponse(session_id=session.session_id, config_options=config)

    async def load_session(
        self, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: object
    ) -> schema.LoadSessionResponse:
        _decline_servers(mcp_servers)
        with _as_protocol_errors():
            config = await self._attach(session_id, replay=True)
        return schema.LoadSessionResponse(config_options=config)

    async def resume_session(
        self, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: object
    ) -> schema.ResumeSessionResponse:
        _decline_servers(mcp_servers)
        with _as_protocol_errors():
            config = await self._attach(session_id, replay=False)
        return schema.ResumeSessionResponse(config_options=config)

    async def _attach(self, session_id: str, *, replay: bool) -> offers.ConfigOptions:
        await self._host.ensure_running()
        session = await self._client.describe(session_id)
        while earlier := self._open.pop(session_id.lower(), None):
            await earlier.leave()
        self._check_room()
        conversation = Conversation(self._host, self._editor, session_id, session.cwd)
        config = await conversation.open(replay=replay)
        # Two loads may overlap, and only one may go on following.
        rival, self._open[session_id.lower()] = self._open.get(session_id.lower()), conversation
        if rival:
            await rival.leave()
        return config

    def _check_room(self) -> None:
        if len(self._open) >= MAX_OPEN_SESSIONS:
            raise MoorageError(f"{MAX_OPEN_SESSIONS} sessions are open. Restart `moorage acp`.")

    def _conversation(self, session_id: str) -> Conversation:
        if conversation := self._open.get(session_id.lower()):
            return conversation
        raise RequestError(NOT_FOUND, f"Session {session_id} is not open. Load or resume it first.")

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: object
    ) -> schema.ListSessionsResponse:
        with _as_protocol_errors():
            if cwd is not None:
                _check_folder(cwd)
            await self._host.ensure_running()
            folders = {os.path.normpath(cwd), os.path.realpath(cwd)} if cwd else set()
            return offers.listing(await self._client.sessions(), folders, cursor)

    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: object
    ) -> schema.SetSessionConfigOptionResponse:
        conversation = self._conversation(session_id)
        with _as_protocol_errors():
            if config_id not in ("model", "effort") or not isinstance(value, str):
                raise UsageError("The options are `model` and `effort`, and each takes a string.")
            await self._host.ensure_running()
            shown = {each.id: each.current_value for each in await conversation.config_options()}
            if value != shown.get(config_id):  # which may be one that the agent would not take
                await self._client.set_option(session_id, cast(OptionKey, config_id), value)
            config = await conversation.config_options()
        return schema.SetSessionConfigOptionResponse(config_options=config)

    async def prompt(
        self, session_id: str, prompt: Sequence[prompts.Block], **_: object
    ) -> schema.PromptResponse:
        with _as_protocol_errors():
            reason = await self._conversation(session_id).prompt(prompts.read(prompt))
        return schema.PromptResponse(stop_reason=reason)

    async def cancel(self, session_id: str, **_: object) -> None:
        if conversation := self._open.get(session_id.lower()):
            await conversation.cancel()

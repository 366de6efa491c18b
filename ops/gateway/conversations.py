"""Conversations outside Moorage: finding them, telling whose they are, and handing one back.

All of it may block, on files and on the login shell.
"""

from __future__ import annotations

import os
import stat
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from moorage.actors.codecs.registry import CODECS
from moorage.actors.codecs.transcripts.reader import Header, Listed, short_title
from moorage.actors.errors import LaunchError
from moorage.actors.machine.launcher import Agent, Launcher, program
from moorage.actors.runtime.shared import Runtime
from moorage.events.model.conversation import conversation_id
from moorage.events.model.identity import Identity
from moorage.events.model.session import Session
from moorage.ops import protocol
from moorage.ops.config import DEMO_AGENT
from moorage.storage import queries

_NAMESPACE = uuid.UUID("6f0c3d0e-6d0a-4a55-9c0b-5a1e4b7d2c11")


def recognise(path: Path, agents: Mapping[str, Agent], wanted: str | None) -> tuple[str, Header]:
    """The agent and the header. Raises ValueError with what is wrong."""
    if wanted is not None and wanted not in agents:
        raise ValueError(f"There is no agent {wanted!r}. Choose from: {', '.join(agents)}.")
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise ValueError(f"{path} is not a file.")
        for provider, codec in CODECS.items():
            if codec.transcripts and (header := codec.transcripts.recognise(path)):
                if wanted and agents[wanted].provider != provider:
                    raise ValueError(f"{path} is a transcript of {provider}, not of {wanted}.")
                return wanted or provider, header
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}.") from error
    kinds = ", ".join(name for name, codec in CODECS.items() if codec.transcripts)
    raise ValueError(f"{path} is not a transcript of any of these: {kinds}.")


def _holders(runtime: Runtime) -> dict[tuple[str, str], str]:
    holders: dict[tuple[str, str], str] = {}
    with runtime.store.read() as txn:
        for _, session in queries.newest_first(txn):
            if session.provider_handle is None or session.placement:
                continue
            cleared = queries.need(txn, session.session_id).summary.cleared
            for each in (conversation_id(session.provider_handle), *cleared):
                holders.setdefault((session.provider, each), session.session_id)
    return holders


def _described(
    name: str, agent: Agent, found: Listed, holders: dict[tuple[str, str], str]
) -> protocol.Transcript:
    assert found.header is not None
    key = (agent.provider, conversation_id(found.header.handle))
    # Derived, so that two imports at once make one session.
    session_id = holders.get(key) or str(uuid.uuid5(_NAMESPACE, " ".join(key)))
    cwd = found.header.cwd
    return protocol.Transcript(
        agent=name,
        provider_handle=found.header.handle,
        path=str(found.path) if found.path else None,
        cwd=cwd,
        cwd_exists=bool(cwd and os.path.isabs(cwd) and os.path.isdir(cwd)),
        title=short_title(found.header.title or ""),
        updated_at=found.updated_at,
        session_id=session_id,
        imported=key in holders,
    )


def inspect(runtime: Runtime, params: protocol.InspectParams) -> protocol.Transcript:
    path, agents = Path(params.path), runtime.launcher.agents()
    name, header = recognise(path, agents, params.agent)
    found = Listed(path.stat().st_mtime_ns // 10**6, path, header)
    return _described(name, agents[name], found, _holders(runtime))


def _in_homes(
    launcher: Launcher, params: protocol.TranscriptsParams
) -> Iterator[tuple[str, Agent, Listed]]:
    for name, agent in launcher.agents().items():
        transcripts = CODECS[agent.provider].transcripts
        if transcripts and (params.agent == name if params.agent else name != DEMO_AGENT):
            home = Path(launcher.account_home(agent, params.launch_env).path)
            yield from ((name, agent, each) for each in transcripts.listed(home))


def listed(runtime: Runtime, params: protocol.TranscriptsParams) -> protocol.Transcripts:
    if params.agent:
        runtime.launcher.agent(params.agent)
    everything = sorted(_in_homes(runtime.launcher, params), key=lambda each: -each[2].updated_at)
    holders, wanted = _holders(runtime), params.conversation_id
    described: list[protocol.Transcript] = []
    for name, agent, found in everything:
        own_name = found.path.stem if found.path else conversation_id(_header(found).handle)
        if len(described) == params.limit or (wanted and wanted not in own_name):
            continue
        transcripts = CODECS[agent.provider].transcripts
        with suppress(OSError):
            if found.path and transcripts:
                found = Listed(found.updated_at, found.path, transcripts.recognise(found.path))
            if found.header and conversation_id(found.header.handle).startswith(wanted or ""):
                described.append(_described(name, agent, found, holders))
    return protocol.Transcripts(tuple(described), len(everything))


def _header(found: Listed) -> Header:
    assert found.header is not None, "what has no file to read is listed with its header"
    return found.header


def resume_command(launcher: Launcher, identity: Identity, session: Session) -> protocol.HandedOff:
    """Raises LaunchError if there is none."""
    if identity.placement:
        raise LaunchError("A session on a node of a cluster cannot be handed off.")
    codec, agent = CODECS[identity.provider], launcher.agent(identity.agent)
    if codec.transcripts is None or session.provider_handle is None or identity.agent == DEMO_AGENT:
        raise LaunchError(f"Moorage knows of no terminal program that resumes {identity.agent}.")
    env, home = launcher.session_environment(identity), identity.account_home
    arguments = codec.transcripts.resume_arguments(conversation_id(session.provider_handle))
    needed = {home.variable: home.path} if home.variable in env else {}
    command = (*program(identity.agent, agent, env), *arguments)
    return protocol.HandedOff(command, identity.cwd, needed)

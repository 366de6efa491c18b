"""What a provider or a check needs done on its agent's machine."""

from __future__ import annotations

import dataclasses
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from moorage.actors.codecs import attachments
from moorage.actors.codecs.codec import Launch
from moorage.actors.codecs.registry import CODECS
from moorage.actors.codecs.surroundings import Surroundings
from moorage.actors.codecs.transcripts.reader import Place
from moorage.actors.codecs.transcripts.rows import Notes, rows
from moorage.actors.codecs.wire import Json
from moorage.actors.errors import LaunchError
from moorage.actors.machine import git, own_git, placeholders, projects
from moorage.actors.machine.sandbox import bubblewrap, confining, fitting
from moorage.actors.machine.site import Machine, Site
from moorage.events.model.effects import Open, Run
from moorage.events.model.identity import Identity
from moorage.events.model.items import Block, ImageBlock
from moorage.events.model.settings import Sandbox
from moorage.events.task_tools import tools
from moorage.events.text.redaction import Redactor, secrets_in

PART_BYTES = 4 * 2**20
UNCONFINED = "No sandbox starts on this machine, so this runs with full access, as the agent does."


def fitted(site: Site, opening: Open, hide: fitting.Hide) -> Open:
    return fitting.fitted(site, own_git.opened_to(site, opening), hide)


def start_agent(site: Site, name: str, opening: Open, orphan_s: float) -> str | None:
    """Returns a notice for the journal, if there is one."""
    identity, launch = opening.identity, site.launcher.plan(opening, str(site.private_folder))
    if not identity.is_reviewer:
        launch = dataclasses.replace(launch, env={**launch.env, **site.variables(identity)})
    secrets = secrets_in(launch.env) + secrets_in(identity.settings.command_env or {})
    if identity.settings.sandbox.mode == "workspace-write":
        access = git.access_for(site, launch.env, identity.settings)
        more = placeholders.ignored(CODECS[identity.provider].placeholders, identity.cwd, access)
        launch = dataclasses.replace(launch, env={**launch.env, **more})
    if fitting.is_confined_by_host(identity):
        place = site.launcher.place(identity)
        needs = fitting.needs_of(
            site.launcher.agent(identity.agent), Launch(place.program(), place.env)
        )
        walls = confining.walls_of(site, identity, identity.settings.sandbox, opening.hidden)
        walls = dataclasses.replace(walls, fixed=opening.fixed)
        launch = confining.confined(launch, walls, site.run(name).folder, needs)
    site.run(name).start(
        launch.command,
        launch.cwd or identity.cwd,
        launch.env,
        secrets,
        orphan_s,
        stops_at_end_of_input=launch.stops_at_end_of_input,
        tools=list(map(tools.definition, tools.offered(identity))),
    )
    return " ".join(filter(None, (launch.notice, *fitting.notices(identity)))) or None


def start_command(
    site: Site,
    name: str,
    run: Run,
    fixed_env: Mapping[str, str] | None,
    orphan_s: float,
    hide: fitting.Hide,
) -> None:
    """With no `sandbox`, it is not confined."""
    identity, sandbox, script = run.identity, run.sandbox, run.command
    own = site.launcher.session_environment(identity) if fixed_env is None else fixed_env
    env = {**own, **site.variables(identity), **run.env}
    if sandbox and sandbox.is_open:
        try:
            bubblewrap.program()
            sandbox = replace(sandbox, mode="workspace-write", network_access=True)
        except LaunchError:
            sandbox, script = None, f"echo '{UNCONFINED}'\n{script}"
    if sandbox and run.caches:
        folder, variables = projects.package_cache(site.worktree_root, identity)
        sandbox = replace(sandbox, writable_roots=(*sandbox.writable_roots, folder))
        env |= variables
    launch = Launch(("/bin/sh", "-c", f"exec </dev/null 2>&1\n{script}"), env)
    if sandbox:
        hidden = list(map(str, fitting.hidden(site, identity, hide, by_host=True)))
        walls = confining.walls_of(site, identity, sandbox, hidden)
        launch = confining.confined(launch, walls, site.run(name).folder, None)
    site.run(name).start(launch.command, identity.cwd, launch.env, secrets_in(env), orphan_s)


def likely_secrets(site: Site, identity: Identity) -> list[str]:
    return site.launcher.likely_secrets(identity)


def asking_mode(site: Site, identity: Identity) -> str | None:
    agent = site.launcher.agents().get(identity.agent)
    return agent.asking_mode if agent else None


def why_no_sandbox(site: Site, identity: Identity) -> str | None:
    return fitting.why_no_sandbox(identity.provider, site.launcher.session_environment(identity))


def require_sandbox(site: Site) -> None:
    bubblewrap.program()


def surroundings(
    machine: Machine,
    identity: Identity,
    redactor: Redactor,
    sandbox: Sandbox,
    *,
    waits_out_limits: bool,
    has_price: Callable[[str], bool],
) -> Surroundings:
    return Surroundings(
        redactor,
        str(machine.private_folder),
        lambda path: machine.do(_read_image, path),
        lambda path: machine.do(_file_size, path),
        waits_out_limits,
        partial(_saved_rows, machine, identity),
        lambda path: machine.do(_saved_output, path),
        None if sandbox.is_open or identity.is_reviewer else (sandbox, identity.cwd),
        has_price=has_price,
        read_text=lambda path: machine.do(_read_text, identity, path),
    )


def _read_text(site: Site, identity: Identity, path: str) -> str | None:
    """It goes into the journal, so nothing is read that a sandbox would hide."""
    real, private = Path(path).resolve(), site.private_folder.resolve()
    hidden = fitting.hidden(site, identity, None, by_host=True)
    hidden += [] if Path(identity.cwd).is_relative_to(private) else [private]
    is_hidden = any(map(real.is_relative_to, hidden))
    return None if is_hidden else attachments.read_text_file(str(real))


def _saved_output(site: Site, path: str) -> str | None:
    return attachments.read_saved_output(path)


def _read_image(site: Site, path: str) -> bytes:
    return attachments.read_image_file(path)


def _file_size(site: Site, path: str) -> int:
    return attachments.file_size(path)


def _saved_rows(machine: Machine, identity: Identity, conversation_id: str) -> Iterator[Json]:
    if (path := machine.do(_own_transcript, identity, conversation_id)) is None:
        return
    if identity.node is None:
        yield from (row for _, row in rows(path, Notes()))
        return
    with tempfile.NamedTemporaryFile(suffix=path.suffix) as copy:
        while part := machine.do(_read_part, path, copy.tell()):
            copy.write(part)
        copy.flush()
        yield from (row for _, row in rows(Path(copy.name), Notes()))


def _own_transcript(site: Site, identity: Identity, conversation_id: str) -> Path | None:
    transcripts = CODECS[identity.provider].transcripts
    assert transcripts is not None
    place = Place(Path(identity.account_home.path), identity.cwd, {}, tuple)
    with transcripts.own_file(conversation_id, place) as path:
        return path


def _read_part(site: Site, path: Path, offset: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(PART_BYTES)


def with_images_sent(node: Machine, name: str, blocks: tuple[Block, ...]) -> tuple[Block, ...]:
    """An image that the host's machine has goes along. Any other path is taken to be the node's."""

    def sent(block: Block) -> Block:
        if isinstance(block, ImageBlock) and block.path and os.path.isabs(block.path):
            with suppress(OSError, ValueError):
                data = attachments.read_image_file(block.path)
                kind = attachments.media_type_of(data)
                if kind and len(data) <= attachments.MAX_IMAGE_BYTES:
                    suffix = kind.partition("/")[2]
                    return replace(block, path=node.do(_keep_image, name, data, suffix))
        return block

    return tuple(map(sent, blocks))


def _keep_image(site: Site, name: str, data: bytes, suffix: str) -> str:
    path = site.run(name).folder / f"{hashlib.sha256(data).hexdigest()[:32]}.{suffix}"
    if not path.exists():
        path.with_suffix(".part").write_bytes(data)
        path.with_suffix(".part").rename(path)
    return str(path)

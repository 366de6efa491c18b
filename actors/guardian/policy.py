"""What a review stands on: the policy, the user's standing instructions, and who reviews."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from moorage.actors.codecs.registry import CODECS
from moorage.actors.errors import LaunchError
from moorage.actors.machine.launcher import Launcher
from moorage.actors.machine.projects import is_repository
from moorage.actors.machine.site import Machine, Site
from moorage.actors.tuning import MAX_POLICY_CHARS, GuardianSettings
from moorage.events.decider.schema import State
from moorage.events.model import envelope
from moorage.events.model.identity import Identity
from moorage.events.model.settings import Sandbox, Settings
from moorage.events.text.cutting import cut
from moorage.events.text.redaction import Redactor, secrets_in

INSTRUCTION_FILES = ("AGENTS.md", "AGENTS.override.md", "CLAUDE.md")
MAX_FILE_BYTES = 1024 * 1024
MAX_INSTRUCTIONS_BYTES = 32 * 1024  # of each source
MAX_FOLDERS = 8
OWN_RULES = "## The user's own rules\n\nThese come from the user, and beat the examples above."


class ReviewSetup(NamedTuple):
    agent: str
    model: str | None
    policy: str
    instructions: Mapping[str, str]  # by where each came from

    @property
    def basis(self) -> str:
        return envelope.digest(list(self))[:32]


def read(host: Site, machine: Machine, reviewed: State) -> ReviewSetup:
    """Raises LaunchError with what to correct."""
    launcher, identity = host.launcher, reviewed.identity
    settings = launcher.settings().guardian
    agent = reviewing_agent(launcher, settings, identity.agent)
    inherited = reviewed.lifecycle.options.current.model if agent == identity.agent else None
    own = identity.settings.instructions or launcher.settings().host_defaults.instructions
    instructions = machine.do(redacted_instructions, identity, own)
    rules = policy(settings, host.private_folder)
    return ReviewSetup(agent, settings.model or inherited or None, rules, instructions)


def redacted_instructions(site: Site, identity: Identity, own: str | None) -> dict[str, str]:
    hide = Redactor(secrets_of(site, identity)).text
    return {name: hide(text) for name, text in _instructions(identity, own, site.private_folder)}


def secrets_of(site: Site, identity: Identity) -> list[str]:
    of_commands = secrets_in(identity.settings.command_env or {})
    return [*site.launcher.likely_secrets(identity), *of_commands]


def reviewing_agent(launcher: Launcher, settings: GuardianSettings, reviewed: str) -> str:
    name = settings.agent or reviewed
    if not CODECS[launcher.agent(name).provider].reviews:
        *others, last = (f'"{each}"' for each, codec in CODECS.items() if codec.reviews)
        raise LaunchError(
            f"{name} cannot be the Guardian's reviewer, since nothing holds it to reading. "
            f"In config.toml, set `agent` under [guardian] to {', '.join(others)} or {last}."
        )
    return name


def policy(settings: GuardianSettings, data_folder: Path) -> str:
    rules = [settings.policy.strip()]
    if settings.policy_file:
        path = data_folder / os.path.expanduser(settings.policy_file)
        try:
            rules.append(_text_of(path, errors="strict").strip())
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or "it is not UTF-8 text"
            raise LaunchError(f"The policy file {path} cannot be read: {cause}.") from error
        if len(rules[-1]) > MAX_POLICY_CHARS:
            raise LaunchError(f"The policy file {path} is over {MAX_POLICY_CHARS:,} characters.")
    built_in = files(__package__).joinpath("policy.md").read_text(encoding="utf-8").strip()
    return "\n\n".join([built_in, *([OWN_RULES] * any(rules)), *filter(None, rules)]) + "\n"


def _text_of(path: Path, errors: str) -> str:
    """A pipe or a device is never waited for."""
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError(0, "it is not a file")
        data = file.read(MAX_FILE_BYTES)
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return data.decode(encoding, errors).replace("\r\n", "\n")


def _instructions(
    identity: Identity, own: str | None, private_folder: Path
) -> Iterator[tuple[str, str]]:
    if own:
        yield "the session's instructions", cut(own, MAX_INSTRUCTIONS_BYTES)
    users = CODECS[identity.provider].instruction_folders(Path(identity.account_home.path))
    project, seen = _project_folders(Path(identity.cwd)), set()
    for folder in (*users, *project):
        for path in (folder / name for name in INSTRUCTION_FILES):
            try:
                real = path.resolve()
                # The agent can make a link to what it may not read itself.
                leaves = folder in project and not real.is_relative_to(project[0])
                if real in seen or leaves or real.is_relative_to(private_folder):
                    continue
                seen.add(real)
                text = _text_of(real, errors="replace").strip()
            except (OSError, RuntimeError):
                continue
            if text:
                yield str(path), cut(text, MAX_INSTRUCTIONS_BYTES)


def _project_folders(cwd: Path) -> list[Path]:
    """From the repository's root down to `cwd`."""
    upwards = [cwd, *cwd.parents][:MAX_FOLDERS]
    depth = next((at for at, each in enumerate(upwards) if is_repository(each)), 0)
    return upwards[depth::-1]


def reviewer_identity(
    site: Site,
    parent: Identity,
    session_id: str,
    setup: ReviewSetup,
    launch_env: Mapping[str, str] | None,
) -> Identity:
    launcher = site.launcher
    agent, is_same = launcher.agent(setup.agent), setup.agent == parent.agent
    settings = Settings(
        approval_policy="never",
        sandbox=Sandbox("read-only"),
        headless=True,
        instructions=setup.policy,
        model_provider=parent.settings.model_provider if is_same else None,
        ephemeral=parent.settings.ephemeral,
    )
    return replace(
        parent,
        session_id=session_id,
        epoch=envelope.digest([parent.epoch, session_id])[:16],
        agent=setup.agent,
        provider=agent.provider,
        account_home=parent.account_home if is_same else launcher.account_home(agent, launch_env),
        settings=settings,
        source="guardian",
        parent_session_id=parent.session_id,
        lineage=(*parent.lineage, parent.session_id),
        held_to=None,
        worktree=None,
        clone=None,
    )

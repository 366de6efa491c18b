"""The options of `run`, as flags or a backlog in TOML give them, and their task."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import asdict, replace

from moorage.events.model.answers import MAX_SCHEMA_CHARS
from moorage.events.model.base import Prose
from moorage.events.model.fallbacks import MAX_FALLBACKS, Fallback
from moorage.events.model.goal import Budget
from moorage.events.model.items import ImageBlock
from moorage.events.model.landing import LandingPlan
from moorage.events.model.places import LOCAL, Cpus, Label, Mebibytes, Placement
from moorage.events.model.projects import ShellCommand
from moorage.events.model.settings import Sandbox
from moorage.events.text import amounts
from moorage.ops import config, protocol
from moorage.ops.cli.command_env import with_variables
from moorage.ops.cli.lookup import find_session, reading
from moorage.ops.cli.target import Target
from moorage.ops.cli.widening import Widening
from moorage.ops.errors import MoorageError, UsageError
from moorage.ops.protocol import HostDescription, Revision
from moorage.ops.protocol.queue import NewTask, Priority

Text = Annotated[str, msgspec.Meta(min_length=1, max_length=256)]


class TaskOptions(msgspec.Struct, frozen=True, omit_defaults=True):
    agent: Text | None = None
    cwd: str | None = None
    model: Text | None = None
    effort: Text | None = None
    image: tuple[str, ...] = ()
    timeout: Annotated[float, msgspec.Meta(ge=0, le=10**9)] | None = None
    approvals: Literal["ask", "guardian", "never"] | None = None
    sandbox: Literal["read-only", "workspace-write", "full-access"] | None = None
    network: bool = False
    allow_host: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    goal: bool = False
    budget: Budget | None = None
    check: Annotated[str, msgspec.Meta(max_length=4096)] | None = None
    confine_check: bool | None = None
    worktree: bool = False
    base: Revision | None = None
    branch: Revision | None = None
    setup: ShellCommand | None = None
    repo: str | None = None
    ref: str | None = None
    on: tuple[str, ...] = ()
    cpus: Cpus | None = None
    memory: Mebibytes | None = None
    after: tuple[str, ...] = ()
    priority: Priority | None = None
    land: Literal["merge", "pr"] | None = None
    into: Revision | None = None
    squash: bool = False
    wait_for_person: bool = False
    max_cost: float | str | None = None
    fallback: tuple[str, ...] = ()
    instructions: Prose | None = None
    env: tuple[str, ...] = ()
    output_schema: str | None = None

    @property
    def usd(self) -> float | None:
        try:
            return None if self.max_cost is None else amounts.usd(self.max_cost)
        except ValueError as error:
            raise UsageError(f"--max-cost: {error}.") from error

    @property
    def is_goal(self) -> bool:
        return bool(self.goal or self.budget or self.check or self.land)

    @property
    def has_worktree(self) -> bool:
        return bool(self.worktree or self.base or self.branch)

    @property
    def directory(self) -> Path:
        return Path(self.cwd or "").expanduser()

    @property
    def placement(self) -> Placement | None:
        wanted = Placement(self.on, self.cpus, self.memory)
        return None if wanted == Placement() else wanted

    def is_here(self, host: HostDescription) -> bool:
        return not host.has_cluster or LOCAL in self.on

    def command_env(self, host: HostDescription) -> dict[str, str] | None:
        return with_variables(None, self.env, is_here=self.is_here(host)) if self.env else None

    def read_schema(self) -> str | None:
        """The host says whether it is a sound one."""
        if self.output_schema is None:
            return None
        named = f"The output schema {self.output_schema}"
        try:
            with open(os.path.expanduser(self.output_schema), "rb") as file:
                data = file.read(MAX_SCHEMA_CHARS + 1)
            if len(data) > MAX_SCHEMA_CHARS:
                raise UsageError(f"{named} is over {MAX_SCHEMA_CHARS // 1024} KiB. Shorten it.")
            text = json.dumps(
                json.loads(data), ensure_ascii=False, allow_nan=False, separators=(",", ":")
            )
            return text.encode().decode()  # which refuses half a character
        except OSError as error:
            raise UsageError(f"{named} cannot be read: {error.strerror}.") from error
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{named} is not JSON. Correct it: {error}.") from error


def from_flags(given: Mapping[str, Any]) -> TaskOptions:
    """Each flag has been checked by itself."""

    def plain(value: object) -> object:
        if isinstance(value, list | tuple):
            return tuple(map(plain, value))
        return str(value) if isinstance(value, str | Path) else value

    return TaskOptions(**{name: plain(value) for name, value in given.items()})  # type: ignore[arg-type]


def given_in(options: TaskOptions) -> dict[str, Any]:
    usual = asdict(TaskOptions())
    return {name: value for name, value in asdict(options).items() if value != usual[name]}


def checked(options: TaskOptions, target: Target, host: HostDescription) -> TaskOptions:
    """Refuses what does not go together, and makes a local repository's path whole."""
    try:
        msgspec.convert(options.on, Annotated[tuple[Label, ...], msgspec.Meta(max_length=16)])
    except msgspec.ValidationError as error:
        raise UsageError(
            "--on takes a node's name, LABEL or LABEL=VALUE, up to 16 times."
        ) from error
    if (options.into or options.squash) and not options.land:
        raise UsageError("--into and --squash need --land merge or --land pr.")
    if options.instructions is not None and not options.instructions.strip():
        raise UsageError("--instructions must not be blank.")
    options = replace(options, max_cost=options.usd)
    if options.repo is None:
        if options.ref is not None:
            raise UsageError("--ref needs --repo.")
        if options.is_here(host) and not (target.url or os.path.isdir(options.directory)):
            raise MoorageError(
                f"There is no directory {options.cwd}. Create it, or choose another --cwd."
            )
        return options
    if options.base or options.branch:
        raise UsageError("--base and --branch are for a worktree. With --repo, use --ref.")
    if options.cwd or options.worktree:
        raise UsageError("--repo makes a directory of its own, so it takes no --cwd or --worktree.")
    repo = os.path.abspath(options.repo) if os.path.exists(options.repo) else options.repo
    try:
        protocol.Repository(repo, options.ref)
    except ValueError as error:
        raise UsageError(f"{str(error)[0].upper()}{str(error)[1:]}.") from error
    return replace(options, repo=repo)


def sandbox_of(options: TaskOptions, target: Target, host: HostDescription) -> Sandbox | None:
    """None leaves it to the host, since not every agent has one."""
    widening = Widening(options.network, options.allow_host, tuple(map(Path, options.writable)))
    mode = options.sandbox or host.default_sandbox or ("workspace-write" if widening else None)
    if mode is None:
        return None
    return widening.of(Sandbox(config.SANDBOX_MODES[mode]), target, is_here=options.is_here(host))


def as_task(options: TaskOptions, target: Target, host: HostDescription) -> NewTask:
    """With a stand-in for its text, and with `after` as it was typed."""
    options = checked(options, target, host)
    if missing := next((p for p in options.image if not (target.url or os.path.isfile(p))), None):
        raise UsageError(f"There is no image {missing}.")
    plan = LandingPlan(options.land, options.into, None, options.squash) if options.land else None
    return NewTask(
        "-",
        cwd=None if options.repo else os.path.abspath(options.directory),
        images=tuple(ImageBlock(os.path.abspath(each)) for each in options.image),
        after=options.after,
        priority=options.priority or 0,
        timeout_seconds=options.timeout,
        agent=options.agent,
        model=options.model,
        effort=options.effort,
        approvals=options.approvals,
        headless=False if options.wait_for_person else None,
        sandbox=sandbox_of(options, target, host),
        confine_check=options.confine_check,
        goal=options.goal,
        budget=options.budget,
        check=options.check or None,
        land=plan,
        worktree=options.worktree,
        base=options.base,
        branch=options.branch,
        setup=options.setup,
        repository=protocol.Repository(options.repo, options.ref) if options.repo else None,
        placement=options.placement,
        max_cost=options.usd,
        fallbacks=_fallbacks(options.fallback),
        instructions=options.instructions,
        command_env=options.command_env(host),
        output_schema=options.read_schema(),
    )


def _fallbacks(given: Sequence[str]) -> tuple[Fallback, ...]:
    pairs = [each.strip().partition(":") for each in given]
    is_sound = all(0 < len(a) <= 256 and bool(c) <= len(m) <= 256 for a, c, m in pairs)
    if not is_sound or len(pairs) > MAX_FALLBACKS:
        example = "such as claude or claude:sonnet"
        raise UsageError(f"--fallback takes AGENT[:MODEL], {example}, up to {MAX_FALLBACKS} times.")
    return tuple(Fallback(agent, model or None) for agent, _, model in pairs)


def with_sessions_found(target: Target, tasks: Sequence[NewTask]) -> list[NewTask]:
    """Whatever in `after` is no name of these tasks stands for a session, by any of its names."""
    names = {task.name for task in tasks}
    outside = dict.fromkeys(each for task in tasks for each in task.after if each not in names)
    if not outside:
        return list(tasks)
    with reading(target) as source:
        ids = {name: find_session(source, name).session_id for name in outside}
    return [
        replace(task, after=tuple(ids.get(each, each) for each in task.after)) for task in tasks
    ]

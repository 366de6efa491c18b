"""The actors and jobs that do a session's other work: each is there while its effect is owed."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from moorage.actors.errors import LaunchError
from moorage.actors.guardian.reviewer import Reviewer
from moorage.actors.machine import workspaces
from moorage.actors.machine.site import HeldUpError
from moorage.actors.runtime.actor import Ref
from moorage.actors.runtime.checker import Checker
from moorage.actors.runtime.requests import Router
from moorage.actors.runtime.shared import Runtime
from moorage.actors.session.importer import Feed, Importer
from moorage.actors.task_tools.jobs import Caller, Job
from moorage.actors.task_tools.toolbox import Begin, CallOff, Toolbox
from moorage.events.decider.guardian.types import ReviewerEffect
from moorage.events.decider.imports.types import ReadTranscript
from moorage.events.decider.schema import FromHelper, State
from moorage.events.decider.tool_calls.types import RunTool, ToolReturned
from moorage.events.model import effects
from moorage.events.model.identity import Identity
from moorage.storage import queries
from moorage.storage.log import Loaded


class Helpers:
    def __init__(
        self,
        runtime: Runtime,
        key: str,
        route: Router,
        toolbox: Toolbox,
        report: Callable[[Feed | FromHelper], object],
        on_failure: Callable[[BaseException], object],
    ) -> None:
        self._runtime = runtime
        self._key = key
        self._route = route
        self._toolbox = toolbox
        self._report = report
        self._on_failure = on_failure
        self._importer: Importer | None = None
        self._checker: Checker | None = None
        self._reviewer: Ref[Any] | None = None
        self._reviews: tuple[ReviewerEffect, ...] = ()
        self._calls: set[str] = set()

    def keep(self, loaded: Loaded, owed: Sequence[effects.Effect]) -> None:
        state = loaded.state
        self._keep_importer(loaded, next((e for e in owed if isinstance(e, ReadTranscript)), None))
        self._keep_checker(state, next((e for e in owed if isinstance(e, effects.RunCheck)), None))
        self._keep_reviewer(state, tuple(e for e in owed if isinstance(e, ReviewerEffect)))
        self._keep_calls(state, [e for e in owed if isinstance(e, RunTool)])

    def leave(self) -> None:
        """A check goes on under its keeper, for the session's next actor."""
        if self._importer:
            self._importer.called_off.set()
        if self._checker:
            self._checker.called_off.set()
        if self._reviewer:
            self._reviewer.stop()

    def _keep_importer(self, loaded: Loaded, owed: ReadTranscript | None) -> None:
        if self._importer and self._importer.effect != owed:
            self._importer.called_off.set()
            self._importer = None
        if owed and self._importer is None:
            self._importer = Importer(self._runtime, loaded, owed, self._report)
            self._importer.launch()

    def _keep_checker(self, state: State, owed: effects.RunCheck | None) -> None:
        if self._checker and self._checker.effect != owed:
            self._checker.end()
            self._checker = None
        if owed and self._checker is None:
            self._checker = Checker(self._runtime, state.identity, owed, self._report)
            self._checker.launch()

    def _keep_reviewer(self, state: State, owed: tuple[ReviewerEffect, ...]) -> None:
        if self._reviewer and not (owed or state.guardian.reviews):
            self._reviewer.stop()
            self._reviewer = None
        elif owed and self._reviewer is None:
            own = Reviewer(self._runtime, self._key, self._route, self._report, self._on_failure)
            self._reviewer = own.launch()
        if self._reviewer and owed != self._reviews:
            self._reviewer.tell(owed)
        self._reviews = owed

    def _keep_calls(self, state: State, owed: list[RunTool]) -> None:
        keys = {call.id for call in owed}
        for key in self._calls - keys:
            self._toolbox.ref.tell(CallOff(f"{self._key} {key}"))
        for call in (call for call in owed if call.id not in self._calls):
            self._begin(state, call)
        self._calls = keys

    def _begin(self, state: State, call: RunTool) -> None:
        env = None
        with suppress(LaunchError):
            env = self._runtime.launcher.launch_env(state.identity, state.process.running)
        job = Job(Caller(state.identity, self._key, env), call.id, call.opened_at)
        self._toolbox.ref.tell(
            Begin(
                f"{self._key} {call.id}",
                job,
                call.tool,
                call.arguments,
                lambda result: self._report(ToolReturned(call.id, *result)),
            )
        )

    def clear_away(self, erased: Identity) -> None:
        """Its worktree or clone goes, unless that holds work or another session."""
        self._runtime.launcher.remember(erased.session_id, None)
        self._runtime.frames(self._key).remove()
        shutil.rmtree(self._runtime.folder.images / self._key, ignore_errors=True)
        with self._runtime.store.read() as txn:
            own = queries.own_files(txn, erased.session_id, erased.worktree, erased.clone)
        if any(own):
            with suppress(HeldUpError):
                self._runtime.machine(erased).do(
                    workspaces.remove, erased.settings, *own, discard=False
                )

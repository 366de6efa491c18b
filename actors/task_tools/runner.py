"""Hands a session's calls of the task tools to the toolbox."""

from __future__ import annotations

from contextlib import suppress

from moorage.actors.errors import LaunchError
from moorage.actors.runtime.actor import Ref
from moorage.actors.runtime.runners import Runner, Scene
from moorage.actors.task_tools.jobs import Caller, Job
from moorage.actors.task_tools.toolbox import Begin, CallOff, ToolboxMessage
from moorage.events.decider.tool_calls.types import RunTool, ToolReturned
from moorage.storage.log import Loaded


class ToolRunner(Runner[RunTool]):
    def __init__(self, toolbox: Ref[ToolboxMessage], scene: Scene) -> None:
        super().__init__(scene)
        self._toolbox = toolbox

    def start(self, loaded: Loaded, effect: RunTool) -> None:
        scene, state, env = self.scene, loaded.state, None
        with suppress(LaunchError):
            env = scene.runtime.launcher.launch_env(state.identity, state.process.running)
        job = Job(Caller(state.identity, scene.address, env), effect.id, effect.opened_at)

        def report(result: tuple[str, bool]) -> None:
            scene.report(ToolReturned(effect.id, *result))

        name = f"{scene.address} {effect.id}"
        self._toolbox.tell(Begin(name, job, effect.tool, effect.arguments, report))

    def call_off(self, effect: RunTool) -> None:
        self._toolbox.tell(CallOff(f"{self.scene.address} {effect.id}"))

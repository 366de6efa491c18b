"""The effect table: the runner of each sort of effect.

Timers are the actor's own, alarms the alarm actor's, and what goes to the agent the provider's.
"""

from __future__ import annotations

from functools import partial

from moorage.actors.guardian.reviewer import ReviewRunner
from moorage.actors.runtime.actor import Ref
from moorage.actors.runtime.commands import CommandRunner
from moorage.actors.runtime.runners import RunnerTable, TellRunner
from moorage.actors.session.answers import AnswerRunner
from moorage.actors.session.bisecting import ScratchRunner
from moorage.actors.session.branch import BranchRunner
from moorage.actors.session.checkpoints import CaptureRunner, RestoreRunner
from moorage.actors.session.deleting import ChildrenRunner, RemovalRunner
from moorage.actors.session.fallback import SuccessorRunner
from moorage.actors.session.goal_retries import RetryClock
from moorage.actors.session.importer import ImportRunner
from moorage.actors.session.landing import LandingRunner
from moorage.actors.session.planning import PlanRunner
from moorage.actors.session.pull_requests import PullRunner
from moorage.actors.session.retention import RetentionRunner
from moorage.actors.session.schedules import ScheduleRunner
from moorage.actors.session.setup import ProjectRunner
from moorage.actors.session.workspace import WorkspaceRunner
from moorage.actors.task_tools.runner import ToolRunner
from moorage.actors.task_tools.toolbox import ToolboxMessage
from moorage.events.decider.answers.types import JudgeAnswer
from moorage.events.decider.bisecting.types import WorkOnScratch
from moorage.events.decider.branch.types import HandOutBranch
from moorage.events.decider.checkpoints.types import TakeCapture
from moorage.events.decider.children.types import ListChildren
from moorage.events.decider.cleanup.types import RemoveFiles
from moorage.events.decider.fallback.types import FindSuccessor
from moorage.events.decider.goals.types import TimeRetry
from moorage.events.decider.guardian.types import ReviewerEffect
from moorage.events.decider.imports.types import ReadTranscript
from moorage.events.decider.landing.types import LandingEffect
from moorage.events.decider.planning.types import ReadPlan
from moorage.events.decider.pull_requests.types import PullEffect
from moorage.events.decider.retention.types import FreeFiles, SurveyFiles
from moorage.events.decider.rewinding.types import BringFiles
from moorage.events.decider.setup.types import ReadProject
from moorage.events.decider.tool_calls.types import RunTool
from moorage.events.decider.triggers.types import ReadCalendar, StartRun
from moorage.events.decider.workspace.types import PrepareWorkspace
from moorage.events.model import effects


def runners(toolbox: Ref[ToolboxMessage]) -> RunnerTable:
    return {
        effects.Tell: TellRunner,
        effects.Run: CommandRunner,
        PrepareWorkspace: WorkspaceRunner,
        TakeCapture: CaptureRunner,
        BringFiles: RestoreRunner,
        WorkOnScratch: ScratchRunner,
        ReadProject: ProjectRunner,
        ReadTranscript: ImportRunner,
        ReviewerEffect: ReviewRunner,
        RunTool: partial(ToolRunner, toolbox),
        FindSuccessor: SuccessorRunner,
        ReadPlan: PlanRunner,
        JudgeAnswer: AnswerRunner,
        TimeRetry: RetryClock,
        HandOutBranch: BranchRunner,
        SurveyFiles | FreeFiles: RetentionRunner,
        LandingEffect: LandingRunner,
        PullEffect: PullRunner,
        ListChildren: ChildrenRunner,
        RemoveFiles: RemovalRunner,
        ReadCalendar | StartRun: ScheduleRunner,
    }

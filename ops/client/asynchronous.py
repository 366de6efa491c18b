"""The client's calls, for asyncio."""

from __future__ import annotations

import asyncio
import os
import uuid
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from moorage.events.keys.levels import KeyLevel
from moorage.events.model import refusals
from moorage.events.model.answers import bare_json
from moorage.events.model.base import Nothing
from moorage.events.model.checkpoints import Bisection, Rewound
from moorage.events.model.conversation import OptionKey, Options, ProviderHandle
from moorage.events.model.goal import (
    ClearGoal,
    Goal,
    GoalChange,
    SetGoal,
    SetGoalBudget,
    SetGoalStatus,
)
from moorage.events.model.items import Block, ImageBlock, Item, Message, Question, TextBlock, Turn
from moorage.events.model.pages import Append, Cursor, Direction, Submission
from moorage.events.model.places import Placement
from moorage.events.model.projects import Project
from moorage.events.model.results import (
    Archived,
    Attached,
    CommandOutcome,
    Found,
    ImportReport,
    Responded,
)
from moorage.events.model.retention import Freed
from moorage.events.model.rule_reports import (
    RuleOffer,
    RulesAdded,
    RulesBacktest,
    RuleSuggestions,
    RuleTest,
)
from moorage.events.model.rules import Kind
from moorage.events.model.session import Activity, Segment, Session, Waiting
from moorage.events.model.settings import Configured, Settings, SettingsPatch
from moorage.events.text.wording import PLACEMENT, SETUP_ITEM, WITHDRAWN
from moorage.ops import protocol
from moorage.ops.client.backlog import BacklogCalls
from moorage.ops.client.errors import RefusedError
from moorage.ops.client.landing import LandingCalls
from moorage.ops.client.reports import ReportCalls
from moorage.ops.client.spending import SpendingCalls
from moorage.ops.client.transport import new_operation_id
from moorage.ops.client.triggers import TriggerCalls
from moorage.ops.client.writing import WritingCalls
from moorage.ops.errors import UsageError
from moorage.ops.protocol import SessionParams
from moorage.ops.protocol.retention import GC, GcParams

PAGE_ITEMS = 200
BISECTION_POLL_S = 0.2
STOP_PATIENCE_S = 70  # more than an agent is given to start
GROWING_ITEMS_KEPT = 1024  # more than a host will send appends for

RecordedItem = protocol.RecordedItem | Mapping[str, object]


@dataclass(frozen=True)
class Update:
    """Items as they now are, to be upserted by id. With `reset`, they replace all earlier ones.

    An id in `removed_item_ids` is that of a message which has got its lasting id in `items`.
    """

    items: tuple[Item, ...]
    submissions: tuple[Submission, ...]
    cursor: Cursor
    host_now: int
    reset: bool
    removed_item_ids: tuple[str, ...] = ()


@dataclass(frozen=True)
class Settled:
    """Why `wait` returned. `undelivered` is the latest message, if the agent did not take it.

    `failure` is the first since the session was last idle, which may be an earlier turn's.
    """

    session: Session
    turn: Turn | None
    waiting: tuple[Waiting, ...]
    undelivered: Submission | None
    failure: str | None = None

    @property
    def answer(self) -> str | None:
        """If the session has an output schema, the bare JSON, and only once that fits."""
        if not (self.turn and self.turn.final) or self.undelivered:
            return None
        if check := self.session.answer_check:
            return bare_json(self.turn.final.text) if check.state == "fits" else None
        return self.turn.final.text


class Client(BacklogCalls, LandingCalls, ReportCalls, SpendingCalls, TriggerCalls, WritingCalls):
    """Use it in `async with`. It finds the host in the data folder, unless `url` names another.

    When the connection is lost, calls wait up to `reconnect_seconds` for the host to come back.
    """

    async def create(
        self,
        cwd: str | os.PathLike[str] = ".",
        *,
        agent: str = "codex",
        settings: Settings | None = None,
        session_id: str | None = None,
        key: str | None = None,
        env: Mapping[str, str] | None = None,
        resume_from: ProviderHandle | None = None,
        worktree: bool = False,
        repo: str | None = None,
        ref: str | None = None,
        placement: Placement | None = None,
        base: str | None = None,
        branch: str | None = None,
        setup: str | None = None,
        output_schema: str | None = None,
    ) -> Session:
        """A second call with the same `key` returns the first one's session.

        With `repo`, it works in a new clone of that, and not in `cwd`. `base` and `branch` imply
        `worktree`. `setup` is run before the agent starts, in place of the project's command.
        `output_schema` is the text of a JSON Schema, which its final answers must fit.
        """
        if ref and not repo:
            raise UsageError("A ref needs a repository to be cloned.")
        fields: dict[str, object] = {"agent": agent, "placement": placement}
        if repo is None:
            fields["worktree"] = f"path:{os.path.abspath(cwd)}"
        else:
            fields["repository"] = {"url": repo} | ({"ref": ref} if ref else {})
        fields |= {"settings": settings and _as_sent(settings), "idempotencyKey": key}
        fields |= {"resumeFrom": resume_from and protocol.ResumeFrom(resume_from)}
        fields |= {"newWorktree": worktree or base is not None or branch is not None or None}
        fields |= {"base": base, "branch": branch, "setup": setup, "outputSchema": output_schema}
        made = await self._transport.mutate(
            protocol.CREATE,
            session_id or str(uuid.uuid4()),
            {**fields, "launchEnv": env and dict(env)},
        )
        return await self.describe(made.session_id)

    async def fork(
        self, session_id: str, *, worktree: bool = False, env: Mapping[str, str] | None = None
    ) -> Session:
        """A new session with this one's settings and completed turns.

        With `worktree`, it gets its own copy of the files.
        """
        fields = {
            "sourceSessionId": session_id,
            "newWorktree": worktree or None,
            "launchEnv": env and dict(env),
        }
        made = await self._transport.mutate(protocol.FORK, str(uuid.uuid4()), fields)
        return await self.describe(made.session_id)

    async def configure(
        self, session_id: str, patch: SettingsPatch, *, env: Mapping[str, str] | None = None
    ) -> Configured:
        fields = {"settings": patch, "launchEnv": env and dict(env)}
        return await self._transport.mutate(protocol.CONFIGURE, session_id, fields)

    async def move(self, session_id: str, cwd: str | os.PathLike[str]) -> None:
        """Its conversation goes on in that directory. No files are moved."""
        await self._transport.mutate(protocol.MOVE, session_id, {"cwd": os.path.abspath(cwd)})

    async def trust(self, directory: str | os.PathLike[str] = ".") -> Project:
        """Accepts the commands in the project's `moorage.toml` as they stand, and returns them."""
        return await self._call(protocol.TRUST, protocol.TrustParams(os.path.abspath(directory)))

    async def goal(self, session_id: str) -> Goal | None:
        return (await self._call(protocol.GOAL, SessionParams(session_id))).goal

    async def _change_goal(
        self, session_id: str, change: GoalChange, env: Mapping[str, str] | None = None
    ) -> Goal | None:
        fields = {"change": change, "launchEnv": env and dict(env)}
        return (await self._transport.mutate(protocol.THREAD_GOAL, session_id, fields)).goal

    async def set_goal(
        self,
        session_id: str,
        objective: str,
        *,
        budget: int | None = None,
        check: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Goal | None:
        """An unfinished goal keeps its budget and check, unless given. `check=""` removes it."""
        try:
            change = SetGoal(objective, UNSET if budget is None else budget)
        except ValueError as error:
            raise UsageError(f"{str(error).capitalize()}.") from error
        change = change if check is None else replace(change, check=check or None)
        return await self._change_goal(session_id, change, env)

    async def pause_goal(self, session_id: str) -> Goal | None:
        """No further turn starts, but a running one goes on."""
        return await self._change_goal(session_id, SetGoalStatus("paused"))

    async def resume_goal(
        self, session_id: str, *, env: Mapping[str, str] | None = None
    ) -> Goal | None:
        return await self._change_goal(session_id, SetGoalStatus("active"), env)

    async def set_goal_budget(self, session_id: str, budget: int | None) -> Goal | None:
        return await self._change_goal(session_id, SetGoalBudget(budget))

    async def clear_goal(self, session_id: str) -> None:
        await self._change_goal(session_id, ClearGoal())

    async def diff(
        self, session_id: str, *, turn: int | None = None, stat: bool = False, exact: bool = False
    ) -> protocol.Diff:
        """As text in `diff`. With `exact` it is in `patch` as bytes, and with `stat` in `files`."""
        if turn is None and not (stat or exact):
            return await self._call(protocol.DIFF, SessionParams(session_id))
        params = protocol.CompareParams(
            session_id, turn, "stat" if stat else "exact" if exact else "text"
        )
        return await self._call(protocol.COMPARE, params)

    async def checkpoints(self, session_id: str) -> tuple[protocol.Checkpoint, ...]:
        """Oldest first. Turn 0 is the start."""
        return (await self._call(protocol.CHECKPOINTS, SessionParams(session_id))).checkpoints

    async def rewind(
        self,
        session_id: str,
        to: int,
        *,
        in_place: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> Rewound:
        """To the files and conversation after that turn: in a new session, unless `in_place`."""
        if in_place:
            return await self._transport.mutate(protocol.REWIND_IN_PLACE, session_id, {"to": to})
        fields = {"sourceSessionId": session_id, "to": to, "launchEnv": env and dict(env)}
        return await self._transport.mutate(protocol.REWIND, str(uuid.uuid4()), fields)

    async def bisect(
        self,
        session_id: str,
        command: str,
        *,
        timeout_seconds: float | None = None,
        env: Mapping[str, str] | None = None,
        on_progress: Callable[[Bisection], object] = lambda now: None,
    ) -> Bisection:
        """Finds the first turn after which a shell command fails. It goes on if this call ends."""
        fields = {
            "command": command,
            "timeoutSeconds": timeout_seconds,
            "launchEnv": env and dict(env),
        }
        now = await self._transport.mutate(protocol.BISECT, session_id, fields)
        while now.doing:
            await asyncio.sleep(BISECTION_POLL_S)
            latest = await self.bisection(session_id)
            if latest is None or latest.id != now.id:
                raise RefusedError(
                    refusals.Refusal(refusals.CONFLICT, "Another bisection has begun.")
                )
            on_progress(now := latest)
        return now

    async def bisection(self, session_id: str) -> Bisection | None:
        """The session's latest, as it stands."""
        return (await self._call(protocol.BISECTION, SessionParams(session_id))).bisection

    async def stop_bisecting(self, session_id: str) -> None:
        await self._call(protocol.STOP_BISECTING, SessionParams(session_id))

    async def call_tool(
        self,
        tool: str,
        arguments: Mapping[str, object],
        cwd: str | os.PathLike[str],
        *,
        agent: str = "codex",
        settings: Settings | None = None,
        env: Mapping[str, str] | None = None,
    ) -> protocol.ToolResult:
        """One of the task tools, as if called by a session that `create` made of the rest."""
        fields = {"callId": new_operation_id(), "tool": tool, "arguments": dict(arguments)}
        fields |= {"agent": agent, "worktree": f"path:{os.path.abspath(cwd)}"}
        more = {"settings": _as_sent(settings or Settings()), "launchEnv": env and dict(env)}
        return await self._call(protocol.CALL_TOOL, fields | more)

    async def ensure(self, session_id: str) -> Attached:
        """Replaces the session's agent process with a new one, on the same conversation."""
        session = await self.describe(session_id)
        fields = {
            "location": session.location,
            "provider": session.provider,
            "agent": session.agent,
            "accountHome": session.account_home,
            "runtimeKind": session.runtime_kind,
            "providerHandle": session.provider_handle,
        }
        return await self._transport.mutate(protocol.ENSURE, session_id, fields)

    async def send(
        self,
        session_id: str,
        message: str | Sequence[Block],
        *,
        queue: bool = False,
        key: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Submission:
        blocks = [TextBlock(message)] if isinstance(message, str) else list(message)
        fields = {
            "body": {"kind": "message", "role": "user", "blocks": blocks},
            "delivery": "queue-if-active" if queue else None,
            "idempotencyKey": key,
            "launchEnv": env and dict(env),
        }
        return (await self._transport.mutate(protocol.SEND, session_id, fields)).submission

    async def respond(
        self, prompt: Waiting, option_id: str, *, reason: str | None = None
    ) -> Responded:
        """Answers an approval or a question. A denial's `reason` is told to the agent."""
        fields = {
            "itemId": prompt.item_id,
            "expectedRevision": prompt.revision,
            "optionId": option_id,
        }
        if isinstance(prompt.body, Question):
            return await self._transport.mutate(protocol.ANSWER, prompt.session_id, fields)
        return await self._transport.mutate(
            protocol.APPROVE, prompt.session_id, fields | {"reason": reason}
        )

    async def override_denial(self, session_id: str, item_id: str, *, revoke: bool = False) -> None:
        """Lets an action that the Guardian denied through once or, with `revoke`, no longer."""
        fields = {"itemId": item_id, "revoke": revoke or None}
        await self._transport.mutate(protocol.OVERRIDE, session_id, fields)

    async def review_code(
        self, session_id: str, *, env: Mapping[str, str] | None = None
    ) -> Submission:
        """Has the agent review its own branch, or else the uncommitted changes, in a turn."""
        fields = {"launchEnv": env and dict(env)}
        return (await self._transport.mutate(protocol.CODE_REVIEW, session_id, fields)).submission

    async def inject_items(self, session_id: str, items: Sequence[RecordedItem]) -> None:
        await self._transport.mutate(protocol.INJECT, session_id, {"items": list(items)})

    async def guardian_review(self, session_id: str) -> protocol.Assessed:
        """A verdict on the call that was recorded last. It is never run."""
        return await self._call(protocol.GUARDIAN_REVIEW, SessionParams(session_id))

    async def try_call(
        self,
        items: Sequence[RecordedItem],
        cwd: str | os.PathLike[str],
        *,
        agent: str = "codex",
        env: Mapping[str, str] | None = None,
    ) -> protocol.Tried:
        """A verdict on the last of `items`, with no session."""
        fields = {"items": list(items), "agent": agent, "worktree": f"path:{os.path.abspath(cwd)}"}
        return await self._call(protocol.TRIAL, fields | {"launchEnv": env and dict(env)})

    async def try_approval(
        self, session_id: str, item_id: str, *, env: Mapping[str, str] | None = None
    ) -> protocol.Tried:
        """What the Guardian would say today to a past approval."""
        approval = protocol.PastApproval(session_id, item_id)
        params = protocol.TrialParams(approval, launch_env=dict(env) if env else None)
        return await self._call(protocol.TRIAL, params)

    async def guardian_policy(self) -> str:
        return (await self._call(protocol.POLICY, Nothing())).policy

    async def guarded(self, short_id: str) -> tuple[Waiting, ...]:
        """The approvals of that id which the Guardian is reviewing, or has lately denied."""
        return (await self._call(protocol.GUARDED, protocol.GuardedParams(short_id))).approvals

    async def test_rules(
        self, text: str, cwd: str | os.PathLike[str] = ".", *, kind: Kind = "command"
    ) -> RuleTest:
        """What the approval rules decide if a session in `cwd` asks for that. Nothing runs."""
        params = protocol.RuleTestParams(text, os.path.abspath(cwd), kind)
        return await self._call(protocol.RULES_TEST, params)

    async def backtest_rules(
        self, toml: str | None = None, *, name: str = "rules.toml"
    ) -> RulesBacktest:
        """What the rules in force, or those in `toml`, would have done to past approvals."""
        return await self._call(protocol.RULES_BACKTEST, protocol.RulesBacktestParams(toml, name))

    async def suggest_rules(self) -> RuleSuggestions:
        return await self._call(protocol.RULES_SUGGEST, Nothing())

    async def offer_rules(self, prompt: Waiting) -> RuleOffer:
        """The rules that would allow such an approval in its project from now on."""
        params = protocol.RuleOfferParams(prompt.session_id, prompt.item_id)
        return await self._call(protocol.RULES_OFFER, params)

    async def add_rules(self, prompt: Waiting, offer: RuleOffer) -> RulesAdded:
        """Writes an offer to rules.toml. The approval itself still waits for `respond`."""
        params = protocol.AddRulesParams(prompt.session_id, prompt.item_id, offer.rules)
        return await self._call(protocol.RULES_ADD, params)

    async def interrupt(self, session_id: str, *, descendants: bool = False) -> str | None:
        """Pauses its goal, and stops its agent's sub-agents too.

        Returns the id of the turn that it asked to stop or, after that, whose sub-agents ran.
        """
        turn_id = await self._cancel(session_id)
        if turn_id is None and _pursues(await self.describe(session_id)):
            await self.pause_goal(session_id)
            turn_id = await self._cancel(session_id)
        if descendants:
            await self._interrupt_children(session_id.lower(), await self.sessions())
        return turn_id

    async def _cancel(self, session_id: str) -> str | None:
        turn = await self.turn(session_id)
        subagents = (await self.describe(session_id)).status.subagents
        if turn is None or not (turn.state == "running" or subagents):
            return None
        fields = {"turnId": turn.turn_id, "subagents": subagents or None}
        result = await self._transport.mutate(protocol.CANCEL, session_id, fields)
        return turn.turn_id if result.cancelled else None

    async def _interrupt_children(self, key: str, everyone: list[Session]) -> None:
        for child in everyone:
            if child.source == "task" and (child.parent_session_id or "").lower() == key:
                with suppress(RefusedError, TimeoutError):
                    await asyncio.wait_for(self._stop(child.session_id), STOP_PATIENCE_S)
                await self._interrupt_children(child.session_id.lower(), everyone)

    async def _stop(self, session_id: str) -> None:
        """A turn that is only now starting has no id to be cancelled by."""
        async with aclosing(self.changes(session_id)) as changes:
            async for change in changes:
                is_starting = any(each.pending_input for each in change.sessions)
                if await self.interrupt(session_id) or not is_starting:
                    return

    async def compact(self, session_id: str) -> CommandOutcome:
        return await self._transport.mutate(protocol.COMMAND, session_id, {"command": "compact"})

    async def clear(self, session_id: str) -> CommandOutcome:
        return await self._transport.mutate(protocol.COMMAND, session_id, {"command": "clear"})

    async def set_option(self, session_id: str, key: OptionKey, value: str) -> None:
        await self._transport.mutate(protocol.SET_OPTION, session_id, {"key": key, "value": value})

    async def transcripts(
        self,
        *,
        agent: str | None = None,
        conversation: str | None = None,
        limit: int = 40,
        env: Mapping[str, str] | None = None,
    ) -> protocol.Transcripts:
        """The conversations in the agents' homes, newest first, or those whose id starts so."""
        params = protocol.TranscriptsParams(agent, conversation, limit, dict(env) if env else None)
        return await self._call(protocol.TRANSCRIPTS, params)

    async def inspect_transcript(
        self, path: str | os.PathLike[str], *, agent: str | None = None
    ) -> protocol.Transcript:
        params = protocol.InspectParams(os.path.abspath(path), agent)
        return await self._call(protocol.INSPECT, params)

    async def import_transcript(
        self,
        transcript: protocol.Transcript,
        *,
        cwd: str | os.PathLike[str] | None = None,
        settings: Settings | None = None,
        env: Mapping[str, str] | None = None,
    ) -> ImportReport:
        """Into `transcript.session_id`. `cwd` and `settings` count only if that is new."""
        fields = {
            "agent": transcript.agent,
            "providerHandle": transcript.provider_handle,
            "worktree": f"path:{os.path.abspath(cwd or transcript.cwd or '.')}",
            "path": transcript.path,
            "settings": settings and _as_sent(settings),
            "launchEnv": env and dict(env),
        }
        return await self._transport.mutate(protocol.IMPORT, transcript.session_id, fields)

    async def import_progress(self, session_id: str) -> float | None:
        return (await self._call(protocol.IMPORT_PROGRESS, SessionParams(session_id))).share

    async def hand_off(self, session_id: str) -> protocol.HandedOff:
        """Stops the agent, and says how to resume its conversation in its own program."""
        return await self._call(protocol.HAND_OFF, SessionParams(session_id))

    async def pick_up(self, session_id: str) -> None:
        """Reads what was said since a handoff. A message would do so too."""
        await self._call(protocol.PICK_UP, SessionParams(session_id))

    async def rename(self, session_id: str, title: str) -> None:
        await self._call(protocol.SET_TITLE, protocol.SetTitleParams(session_id, title))

    async def close(self, session_id: str) -> None:
        await self._call(protocol.CLOSE, SessionParams(session_id))

    async def archive(self, session_id: str) -> Archived:
        """With all below it, but for forks that are at work."""
        return await self._call(protocol.ARCHIVE, SessionParams(session_id))

    async def unarchive(self, session_id: str) -> Archived:
        """With those that were archived along with it."""
        return await self._call(protocol.UNARCHIVE, SessionParams(session_id))

    async def delete(self, session_id: str, *, discard_changes: bool = False) -> None:
        await self._call(protocol.DELETE, protocol.DeleteParams(session_id, discard_changes))

    async def gc(self, older_than: str = "30d", *, dry_run: bool = False) -> tuple[Freed, ...]:
        """Frees the files of the sessions that have been archived for that long."""
        return (await self._call(GC, GcParams(older_than, dry_run))).sessions

    async def upload_image(self, session_id: str, data: bytes) -> ImageBlock:
        """Keeps it with the session, and returns a block to `send`."""
        return await self._call(protocol.UPLOAD_IMAGE, protocol.UploadParams(session_id, data))

    async def search(
        self,
        text: str,
        *,
        session_id: str | None = None,
        limit: int = 40,
        cursor: int | None = None,
    ) -> Found:
        return await self._call(
            protocol.SEARCH, protocol.SearchParams(text, session_id, limit, cursor)
        )

    async def add_key(self, name: str, level: KeyLevel) -> protocol.AddedKey:
        """The result has its token, which cannot be had again."""
        return await self._call(protocol.ADD_KEY, {"name": name, "level": level})

    async def keys(self) -> tuple[protocol.Key, ...]:
        return (await self._call(protocol.KEYS, Nothing())).keys

    async def revoke_key(self, name: str) -> None:
        await self._call(protocol.REVOKE_KEY, protocol.RevokeKeyParams(name))

    async def invite_browser(self, level: KeyLevel | None = None) -> protocol.Invitation:
        """A link that signs one browser in. With no `level`, it may do all but hand out access."""
        return await self._call(protocol.INVITE, protocol.InviteParams(level))

    async def browsers(self) -> tuple[protocol.Browser, ...]:
        return (await self._call(protocol.BROWSERS, Nothing())).browsers

    async def revoke_browser(self, browser_id: str) -> None:
        await self._call(protocol.REVOKE, protocol.RevokeParams(browser_id))

    async def stop_host(self, *, keep_agents: bool = False) -> None:
        """Not tried again on a lost connection, where it might stop the next host."""
        channel = await self._transport.channel()
        await channel.call(protocol.HOST_STOP, protocol.StopParams(keep_agents))

    async def describe(self, session_id: str) -> Session:
        return await self._call(protocol.DESCRIBE, SessionParams(session_id))

    async def options(self, session_id: str) -> Options:
        return await self._call(protocol.OPTIONS, SessionParams(session_id))

    async def activity(self, session_id: str) -> Activity:
        return await self._call(protocol.ACTIVITY, SessionParams(session_id))

    async def usage(self, session_id: str) -> protocol.UsageReport:
        return await self._call(protocol.USAGE, SessionParams(session_id))

    async def insights(self, session_id: str) -> tuple[Segment, ...]:
        return (await self._call(protocol.INSIGHTS, SessionParams(session_id))).segments

    async def turn(self, session_id: str) -> Turn | None:
        """The session's latest turn."""
        return (await self._call(protocol.TURN, SessionParams(session_id))).turn

    async def output(self, session_id: str, sequence: int) -> protocol.Output:
        """All that is kept of the output of the tool call with that `sequence`."""
        return await self._call(protocol.OUTPUT, protocol.OutputParams(session_id, sequence))

    async def approvals(self) -> tuple[Waiting, ...]:
        return (await self._call(protocol.APPROVALS, Nothing())).approvals

    async def find(self, name: str) -> protocol.Named:
        """The sessions whose id starts so, or which have that title."""
        return await self._call(protocol.FIND, protocol.FindParams(name))

    async def sessions(
        self, *, archived: bool = False, reviewers: bool = False, limit: int | None = None
    ) -> list[Session]:
        """Newest first. With `reviewers`, the Guardian's reviewers in place of the others."""
        found: list[Session] = []
        params = protocol.ListParams(archived, limit=PAGE_ITEMS)
        params = replace(params, source_kinds=("guardian",)) if reviewers else params
        while True:
            page = await self._call(protocol.LIST, params)
            found += page.sessions
            if page.next_cursor is None or (limit is not None and len(found) >= limit):
                return found[:limit]
            params = replace(params, cursor=page.next_cursor)

    async def history(
        self,
        session_id: str,
        direction: Direction = "tail",
        cursor: Cursor | None = None,
        limit: int = PAGE_ITEMS,
    ) -> protocol.History:
        return await self._call(
            protocol.HISTORY, protocol.HistoryParams(session_id, direction, cursor, limit)
        )

    async def items(self, session_id: str) -> list[Item]:
        """The whole journal, oldest first."""
        pages = [(await self.history(session_id)).page]
        while pages[-1].has_older:
            older = await self.history(session_id, "before", pages[-1].window.next_cursor)
            pages = [*pages, older.page] if older.ok else [older.page]
        return [item for page in reversed(pages) for item in page.items]

    async def follow(self, session_id: str, cursor: Cursor | None = None) -> AsyncGenerator[Update]:
        """The newest items, or those changed since `cursor`, then every change until it closes."""
        growing: dict[str, Item] = {}
        frames = self._transport.frames(
            protocol.SUBSCRIBE, lambda: protocol.SubscribeParams(session_id, cursor)
        )
        async with aclosing(frames):
            async for frame in frames:
                if isinstance(frame, protocol.BatchFrame):
                    batch = frame.batch
                    grown = (_grown(growing[each.item_id], each) for each in batch.appends)
                    items = tuple(sorted((*batch.items, *grown), key=lambda item: item.sequence))
                    now, removed = frame.host_now, batch.removed_item_ids
                    update = Update(items, batch.submissions, batch.cursor, now, False, removed)
                elif isinstance(frame, protocol.SnapshotFrame | protocol.ResetFrame):
                    page = frame.page
                    update = Update(
                        page.items, page.submissions, page.live_cursor, frame.host_now, reset=True
                    )
                else:
                    continue
                _remember(growing, update.items)
                cursor = update.cursor
                yield update

    async def changes(self, session_id: str | None = None) -> AsyncGenerator[protocol.HostFrame]:
        """Sessions as they change, or the one named, and what waits for a person."""
        frames = self._transport.frames(
            protocol.HOST_SUBSCRIBE, lambda: protocol.HostSubscribeParams(session_id)
        )
        async with aclosing(frames):
            async for frame in frames:
                if isinstance(frame, protocol.HostFrame):
                    yield frame

    async def wait(
        self, session_id: str, *, timeout_seconds: float | None = None, until_asked: bool = True
    ) -> Settled:
        """Until nothing runs, waits or is pursued or, with `until_asked`, a person is needed.

        It also returns at a cap that only a person can raise, which `session.halt` then names.
        """
        async with asyncio.timeout(timeout_seconds), aclosing(self.changes(session_id)) as changes:
            async for change in changes:
                if not change.sessions:
                    break
                session = change.sessions[0]
                waiting = tuple(each for each in change.approvals if until_asked and _blocks(each))
                restarting = session.status.type == "systemError" and session.pending_input
                goes_on = session.status.type == "active" or restarting or _pursues(session)
                if waiting or (session.halt.needs_person if session.halt else not goes_on):
                    latest = await self._call(protocol.TURN, SessionParams(session_id))
                    undelivered = await self._undelivered(session_id)
                    return Settled(session, latest.turn, waiting, undelivered, latest.failure)
        raise RefusedError(refusals.no_such_session(session_id))

    async def _undelivered(self, session_id: str) -> Submission | None:
        # A message that was not taken starts nothing, so only notices of a wait can follow it.
        page = (await self.history(session_id, limit=1)).page
        while page.has_older and any(
            getattr(each.body, "presentation", None) == PLACEMENT
            or each.item_id.startswith(SETUP_ITEM)
            for each in page.items
        ):
            page = (await self.history(session_id, "before", page.window.next_cursor, 1)).page
        submissions = (
            () if any(getattr(i.body, "origin", None) for i in page.items) else page.submissions
        )
        lost = (each for each in submissions if each.dispatch_state != "accepted")
        return next((each for each in lost if each.reason != WITHDRAWN), None)

    async def nodes(self) -> protocol.Nodes:
        return await self._call(protocol.NODES, Nothing())


def _blocks(prompt: Waiting) -> bool:
    return not isinstance(prompt.body, Question) or prompt.body.blocking


def _pursues(session: Session) -> bool:
    return session.goal is not None and bool(
        session.goal.status == "active" or session.goal.resumes_at
    )


def _as_sent(settings: Settings) -> dict[str, object]:
    """What the caller did not name is left to the host. Not every agent has a sandbox."""
    fields: dict[str, Any] = msgspec.to_builtins(settings)
    if settings.circuit_break_action == "default":
        del fields["circuitBreakAction"]
    # Unless they are used, so that a retry of what an older client sent is the same request.
    if settings.confine_checks is None:
        del fields["confineChecks"]
    for name in ("allowedHosts", "hideKeys"):
        if not fields["sandbox"][name]:
            del fields["sandbox"][name]
    if settings.sandbox is Settings().sandbox:
        del fields["sandbox"]
    return fields


def _grown(item: Item, append: Append) -> Item:
    assert isinstance(item.body, Message), "only messages grow"
    body = replace(item.body, blocks=(TextBlock(item.body.text + append.text),))
    return replace(item, revision=append.revision, body=body)


def _remember(growing: dict[str, Item], items: tuple[Item, ...]) -> None:
    for item in items:
        if isinstance(item.body, Message):
            growing.pop(item.item_id, None)
            growing[item.item_id] = item
    while len(growing) > GROWING_ITEMS_KEPT:
        del growing[next(iter(growing))]

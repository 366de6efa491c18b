"""Reading how a pull request stands, and what is new on it."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from urllib.parse import quote

from msgspec.structs import replace

from moorage.actors.machine.forge import programs, publishing, wire
from moorage.actors.machine.forge.api import Api, RefusedError
from moorage.actors.machine.forge.programs import ForgeError
from moorage.actors.machine.site import Site
from moorage.events.model.identity import Identity
from moorage.events.model.pull_requests import News, PullRequest, Remark, Source
from moorage.events.text.cutting import clip, cut
from moorage.events.text.wording import printable

MAX_COMMENTS, MAX_CHECKS, MAX_REMARK_BYTES = 50, 5, 6000
OTHER_CHECKS_AWAITED_S = 900  # so that the failures of one push reach the agent together
MAX_NEW_AUTHORS, ACCESS_KNOWN_S, MAX_AUTHORS_KNOWN = 20, 3600, 10_000

_FAILED = ("failure", "timed_out", "startup_failure", "error")
_LOG_TIME = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ")


def read(
    site: Site, identity: Identity, source: Source, pull: PullRequest, seen: Collection[str] | None
) -> News | None:
    """None if too many others are being read just now. With no `seen`, it reads no remarks."""
    api = Api(programs.of_user(site, identity), pull.host)
    with api.memory.pace.following() as has_turn:
        if not has_turn:
            return None
        found = api.get(f"repos/{pull.project}/pulls/{pull.number}", wire.Pull)
        if found.merged_at:
            _fetch_base(site, identity, api, source, found)
            return News("merged", found.merge_commit_sha, base=found.base.ref)
        if found.state != "open":
            return News("closed")
        if seen is None:
            return News("open")
        remarks = list(islice(_comments(api, pull, seen), MAX_COMMENTS))
        if found.mergeable is False and (key := f"conflict:{found.head.sha}") not in seen:
            target = _fetch_base(site, identity, api, source, found)
            remarks.append(Remark(key, "conflict", found.base.ref, target))
        failures = _checks(api, pull.project, found.head.sha, seen, bool(remarks))
    tidied = (replace(each, text=_tidy(api, each.text)) for each in (*failures, *remarks))
    return News("open", None, tuple(tidied))


def _tidy(api: Api, text: str) -> str:
    return cut(api.programs.redacted(printable(text)).strip(), MAX_REMARK_BYTES)


def _fetch_base(site: Site, identity: Identity, api: Api, source: Source, pull: wire.Pull) -> str:
    base, merged = pull.base.ref, pull.merged_at and pull.merge_commit_sha
    with publishing.connected(site, identity, api.programs, source, base) as (route, git):
        git.lend_login_of(api.host)
        target = git.fetch(route.origin, base)
        if merged and not git.has(merged, within=target):
            raise ForgeError(f"It is merged, but {base} does not have the commit {merged[:10]}.")
    return target


def _checks(
    api: Api, project: str, head: str, seen: Collection[str], is_urgent: bool
) -> list[Remark]:
    """The failures to tell of now."""
    path = f"repos/{project}/commits/{head}"
    runs, statuses = list[wire.CheckRun](), list[wire.Status]()
    with suppress(RefusedError):  # a token may be allowed only one of the two
        runs = [
            run
            for page in api.pages(f"{path}/check-runs", wire.CheckRuns)
            for run in page.check_runs
        ]
    with suppress(RefusedError):
        statuses = [
            each for page in api.pages(f"{path}/status", wire.Statuses) for each in page.statuses
        ]
    is_checking = any(run.status != "completed" for run in runs)
    is_checking |= any(each.state == "pending" for each in statuses)
    runs = [run for run in runs if run.conclusion in _FAILED and f"run:{run.id}" not in seen]
    statuses = [s for s in statuses if s.state in _FAILED and f"status:{s.id}" not in seen]
    ends = [*(run.completed_at for run in runs), *(each.updated_at for each in statuses)]
    if is_checking and not is_urgent and all(map(_is_recent, ends)):
        return []
    # One cause often fails a whole matrix, so the rest are only named.
    failures = [
        Remark(
            f"run:{run.id}",
            "check",
            clip(run.name, 200),
            _told_by(api, project, run) if at < MAX_CHECKS else "",
        )
        for at, run in enumerate(runs)
    ]
    for each in statuses:
        text = "\n".join(filter(None, (each.description, each.target_url)))
        failures.append(Remark(f"status:{each.id}", "check", clip(each.context, 200), text))
    return failures[:MAX_COMMENTS]


def _is_recent(moment: datetime | None) -> bool:
    return moment is not None and time.time() - moment.timestamp() < OTHER_CHECKS_AWAITED_S


def _told_by(api: Api, project: str, run: wire.CheckRun) -> str:
    output, log = run.output or wire.Output(), ""
    if run.app and run.app.slug == "github-actions":  # whose check runs have their jobs' ids
        with suppress(RefusedError):
            whole = api.request(f"repos/{project}/actions/jobs/{run.id}/logs").body
            # What follows the last error is the job's cleaning up.
            end = whole.find(b"\n", at) if (at := whole.rfind(b"##[error]")) >= 0 else -1
            tail = (whole[:end] if end >= 0 else whole)[-4 * MAX_REMARK_BYTES :]
            log = api.programs.redacted(_LOG_TIME.sub("", tail.decode(errors="replace")))
    parts = (
        run.html_url,
        output.title,
        output.summary,
        output.text,
        log[-MAX_REMARK_BYTES + 500 :],
    )
    return "\n".join(filter(None, parts))


def _comments(api: Api, pull: PullRequest, seen: Collection[str]) -> Iterator[Remark]:
    """Only of those who may write the repository."""

    def listed(kind: str, path: str) -> list[tuple[str, wire.Comment]]:
        pages = api.pages(f"repos/{pull.project}/{path}", list[wire.Comment])
        return [(f"{kind}:{each.id}", each) for page in pages for each in page]

    reviews = listed("review", f"pulls/{pull.number}/reviews")
    drafts = {review.id for _, review in reviews if review.state == "PENDING"}
    found = [each for each in reviews if each[1].state in ("CHANGES_REQUESTED", "COMMENTED")]
    found += listed("line", f"pulls/{pull.number}/comments")
    found += listed("comment", f"issues/{pull.number}/comments")
    new = [
        (key, each, each.user.login)
        for key, each in found
        if key not in seen and each.user and each.body and each.pull_request_review_id not in drafts
    ]
    # An association proves no access. It only keeps a crowd from being looked up before the team.
    likely = sorted(
        new, key=lambda e: e[1].author_association not in ("OWNER", "MEMBER", "COLLABORATOR")
    )
    writers = _writers(api, pull.project, [login for _, _, login in likely])
    for key, each, login in new:
        if login in writers:
            path = each.path and clip(each.path, 1000)
            yield Remark(
                key, "comment", login, each.body or "", path, each.line or each.original_line
            )


def _writers(api: Api, project: str, logins: list[str]) -> set[str]:
    """A yes is asked for each time, since access may have been taken away."""
    known, now, writers = api.memory.strangers, time.monotonic(), set[str]()
    unknown = [each for each in dict.fromkeys(logins) if known.get((project, each), 0) <= now]
    for login in unknown[:MAX_NEW_AUTHORS]:
        path = f"repos/{project}/collaborators/{quote(login, safe='')}/permission"
        try:
            level = api.get(path, wire.Permission).permission  # `maintain` reads as `write`
        except RefusedError as error:
            level = "none"
            if error.status not in (403, 404):
                raise
        if level in ("admin", "write"):
            writers.add(login)
        else:
            if len(known) >= MAX_AUTHORS_KNOWN:
                known.clear()
            known[project, login] = now + ACCESS_KNOWN_S
    return writers

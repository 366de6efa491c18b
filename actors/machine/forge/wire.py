"""The parts of GitHub's answers that are read."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

Sha = Annotated[str, Meta(pattern=r"^[0-9a-f]{40,64}\Z")]
Link = Annotated[str, Meta(pattern=r"^https?://[!-~]{1,500}\Z")]


class User(Struct):
    login: str


class End(Struct):
    ref: str
    sha: Sha


class Pull(Struct):
    """`mergeable` is None while GitHub works it out."""

    number: int
    html_url: Link
    state: str
    head: End
    base: End
    body: str | None = None
    merged_at: str | None = None
    merge_commit_sha: Sha | None = None
    mergeable: bool | None = None


class Output(Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class App(Struct):
    slug: str | None = None


class CheckRun(Struct):
    id: int
    name: str
    status: str
    conclusion: str | None = None
    completed_at: datetime | None = None
    html_url: str | None = None
    output: Output | None = None
    app: App | None = None


class CheckRuns(Struct):
    check_runs: list[CheckRun]


class Status(Struct):
    id: int
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None
    updated_at: datetime | None = None


class Statuses(Struct):
    statuses: list[Status]


class Comment(Struct):
    """On a line or in the conversation, or the text of a review, which alone has a `state`."""

    id: int
    user: User | None = None
    body: str | None = None
    author_association: str = "NONE"
    state: str | None = None
    pull_request_review_id: int | None = None
    path: str | None = None
    line: int | None = None
    original_line: int | None = None


class Permission(Struct):
    permission: str

"""Making the commit that would land a session's work."""

from __future__ import annotations

from moorage.actors.machine import git as gits
from moorage.actors.machine.git import Git, GitError
from moorage.actors.machine.landing import commits, guarded, targets, trees
from moorage.actors.machine.landing.repository import PATIENCE_S, has, opened
from moorage.actors.machine.site import Site
from moorage.events.decider.landing import words
from moorage.events.decider.landing.types import Ending, Merge, MergeWork, StepTaken
from moorage.events.model.checkpoints import Changes
from moorage.events.model.landing import SESSION_TRAILER, WORK_TRAILER

# An agent's commits are never first parents, so it cannot claim that some work has landed.
_LAST_LANDING = f"""
git log -1 --first-parent --no-show-signature --fixed-strings --grep="{SESSION_TRAILER}: $3" \\
    --format='%H %(trailers:key={WORK_TRAILER},valueonly)' "$1" "^$2" --
"""
_LINES = """
git diff-tree -r -M --numstat "$1" "$2" | awk '{ a += $1; b += $2 } END { printf "%d %d", a, b }'
"""


def merge(site: Site, effect: MergeWork) -> tuple[StepTaken, str]:
    """With the commit at which the branch stands. It reads that first, so nothing lands twice."""
    with opened(site, effect.home, effect.course.scratch.repository) as git:
        target = targets.look(site, effect.home, git, effect.course.into)
        return _merge(site, git, effect, target), target.head


def _merge(site: Site, git: Git, effect: MergeWork, target: targets.Target) -> StepTaken:
    home, course, head = effect.home, effect.course, target.head
    repository, work = course.scratch.repository, course.work
    last = git(_LAST_LANDING, head, work, home.session_id, timeout_s=PATIENCE_S).split()
    if last[1:] == [work]:
        return StepTaken(effect.id, Ending("landed", commit=last[0]))
    if target.busy:
        raise GitError(target.busy)
    if head == effect.broken:
        return StepTaken(effect.id, Ending("held", check_passed=False, broken=head))
    squashed = last[1] if len(last) == 2 and has(git, work, last[1]) else ""
    merged = trees.merge(git, repository, head, work, squashed)
    if merged.tree is None:
        return StepTaken(effect.id, words.conflict(course.into, head, merged.conflicts))
    if not (changed := guarded.changes(git, head, merged.tree)):
        return StepTaken(effect.id, Ending("unchanged", f"It changes nothing in {course.into}."))
    parents = (head,) if effect.squash else (head, work)
    text = commits.message(home, effect.title, f"{WORK_TRAILER}: {work}")
    written = commits.written(site, home, repository, merged.tree, parents, text)
    commit = git(commits.STORE, grants=gits.writing(repository), given=written)
    counted = map(int, git(_LINES, head, merged.tree, timeout_s=PATIENCE_S).split())
    made = Merge(
        head,
        commit,
        guarded.deleted_tests(changed),
        Changes(len(changed), next(counted), next(counted)),
    )
    if not effect.is_approved and (paths := guarded.protected(changed, course.protected)):
        return StepTaken(effect.id, words.protected(paths), merge=made)
    if course.check:
        targets.require_room(site, home, target, commit)
    return StepTaken(effect.id, merge=made)

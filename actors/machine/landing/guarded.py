"""The changes that a person should know of: those to protected files, and tests that go."""

from __future__ import annotations

from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from moorage.actors.machine.git import MAX_OUTPUT_BYTES, Git
from moorage.actors.machine.landing.repository import PATIENCE_S, StuckError, listed
from moorage.actors.machine.testing_files import MAX_TESTS_LISTED, is_test

# In the syntax of .gitignore. docs/landing.md lists them.
ALWAYS_PROTECTED = (
    *("/moorage.toml", "/.worktreeinclude", "/.github/workflows", "/.github/actions"),
    *("/.gitlab-ci.yml", "/.gitlab/ci", "/.circleci", "/.buildkite", "/.ci", "/.travis.yml"),
    *("/.gitea/workflows", "/.forgejo/workflows", "/.woodpecker", "/.woodpecker.yml"),
    *("/.drone.yml", "/azure-pipelines.yml", "/bitbucket-pipelines.yml", "Jenkinsfile"),
)

# A change's old path, and its new one if it has one.
Change = tuple[str, str | None]


def changes(git: Git, commit: str, tree: str) -> list[Change]:
    script = 'git diff-tree -r -z -M --name-status --ignore-submodules=none "$1" "$2"'
    said = git(script, commit, tree, timeout_s=PATIENCE_S)
    if len(said.encode(errors="surrogateescape")) >= MAX_OUTPUT_BYTES:
        limit = f"Their names take over {MAX_OUTPUT_BYTES // 2**20} MiB"
        raise StuckError(f"It changes too many files. {limit}. Should git ignore some?")
    found: list[Change] = []
    for status in (words := iter(listed(said))):
        path = next(words)
        found.append((path, next(words) if status[0] == "R" else None if status == "D" else path))
    return found


def protected(changed: Sequence[Change], patterns: Sequence[str]) -> list[str]:
    """In any case, since some file systems tell none apart. No `!` takes back a stated path."""
    lists = (ALWAYS_PROTECTED, patterns)
    specs = [GitIgnoreSpec.from_lines(map(str.lower, each)) for each in lists]
    paths = dict.fromkeys(path for change in changed for path in change if path)
    return [path for path in paths if any(spec.match_file(path.lower()) for spec in specs)]


def deleted_tests(changed: Sequence[Change]) -> tuple[str, ...]:
    gone = (old for old, new in changed if not (new and is_test(new)))
    return tuple(filter(is_test, gone))[:MAX_TESTS_LISTED]

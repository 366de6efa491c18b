"""A session's files in git: a worktree of its own, and what it has changed.

An agent may have written the repository's settings, so git runs none of the programs named there.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from moorage.actors.runs import LaunchError
from moorage.events.inputs import Identity
from moorage.events.shapes import Worktree

QUICK_S, CHECKOUT_S = 10, 55
MAX_DIFF_BYTES = 4 * 1024 * 1024

_DISARMED = {"core.fsmonitor": "false", "core.hooksPath": os.devnull, "core.quotePath": "false"}
_INHERITED = ("PATH", "HOME", "XDG_CONFIG_HOME", "TMPDIR")
_changing = threading.Lock()  # git's own locks make the second of two changes fail, not wait


class GitError(LaunchError):
    pass


class Git:
    def __init__(self, cwd: str, env: Mapping[str, str]) -> None:
        self._cwd = cwd
        self._env = {name: env[name] for name in _INHERITED if name in env}
        self._env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
        self._set(_DISARMED)
        listed = self.maybe(
            "config", "-z", "--show-scope", "--name-only", "--get-regexp", "^filter"
        )
        words = (listed or "").split("\0")
        own = (
            name
            for scope, name in zip(words[::2], words[1::2], strict=False)
            if scope in ("local", "worktree")
        )
        self._set(_DISARMED | {name: "false" if name.endswith("required") else "" for name in own})

    def _set(self, settings: Mapping[str, str]) -> None:
        self._env["GIT_CONFIG_COUNT"] = str(len(settings))
        for at, (name, value) in enumerate(settings.items()):
            self._env |= {f"GIT_CONFIG_KEY_{at}": name, f"GIT_CONFIG_VALUE_{at}": value}

    def __call__(self, *words: str, timeout_s: float = QUICK_S, given: str = "") -> str:
        """Its output, up to a little over `MAX_DIFF_BYTES`."""
        with tempfile.TemporaryFile() as output:
            try:
                done = subprocess.run(
                    ["git", "-C", self._cwd, *words],
                    env=self._env,
                    input=os.fsencode(given),
                    stdout=output,
                    stderr=subprocess.PIPE,
                    timeout=timeout_s,
                    check=False,
                )
            except (OSError, subprocess.TimeoutExpired) as error:
                raise GitError(f"git cannot be run: {error}") from error
            if done.returncode:
                said = done.stderr.decode(errors="replace").strip()[-300:]
                raise GitError(f"git {words[0]} failed: {said}")
            output.seek(0)
            return os.fsdecode(output.read(MAX_DIFF_BYTES + 1)).removesuffix("\n")

    def maybe(self, *words: str) -> str | None:
        with suppress(GitError):
            return self(*words)
        return None

    @contextmanager
    def own_index(self) -> Iterator[None]:
        """A copy, so that nothing is staged for the user."""
        index = os.path.join(self._cwd, self("rev-parse", "--git-path", "index"))
        with tempfile.TemporaryDirectory() as scratch:
            with suppress(FileNotFoundError):
                shutil.copy2(index, f"{scratch}/index")
            self._env["GIT_INDEX_FILE"] = f"{scratch}/index"
            try:
                yield
            finally:
                del self._env["GIT_INDEX_FILE"]


def is_repository(folder: Path) -> bool:
    """A sandbox may put an empty `.git` wherever it lets commands write."""
    return os.path.isfile(folder / ".git") or os.path.isfile(folder / ".git/HEAD")


def with_baseline(identity: Identity, env: Mapping[str, str]) -> Identity:
    """Its tracked files as they are now, so that earlier changes do not count as its own."""
    cwd, baseline = Path(identity.cwd), None
    if any(map(is_repository, (cwd, *cwd.parents))):
        git = Git(identity.cwd, env)
        with suppress(GitError), git.own_index():
            git("add", "--update")
            baseline = git("write-tree")
    return replace(identity, baseline=baseline)


def short_name(identity: Identity) -> str:
    return f"{identity.session_id[:8].lower().strip('-')}-{identity.epoch[:4]}"


def with_worktree(identity: Identity, root: Path, env: Mapping[str, str]) -> Identity:
    """Only plans it. It is made as the agent first starts."""
    git = Git(identity.cwd, env)
    if (top := git.maybe("rev-parse", "--show-toplevel")) is None:
        raise GitError(f"A worktree needs a git repository, and {identity.cwd} is in none.")
    if (start := git.maybe("rev-parse", "--verify", "HEAD")) is None:
        raise GitError(f"A worktree starts from a commit, and {top} has none yet.")
    name = short_name(identity)
    repository = os.path.realpath(os.path.join(identity.cwd, git("rev-parse", "--git-common-dir")))
    project = re.sub(r"[^\w.-]", "_", Path(repository.removesuffix("/.git")).name)
    path = root.resolve() / f"{project}-{name}"
    cwd = str(path / os.path.relpath(identity.cwd, top))
    location = replace(identity.location, workspace_id=cwd, workspace_kind="git-worktree")
    worktree = Worktree(str(path), f"moorage/{name}", repository, start)
    return replace(identity, cwd=cwd, location=location, worktree=worktree, baseline=start)


def make(worktree: Worktree, cwd: str, env: Mapping[str, str]) -> None:
    with _changing:
        if not os.path.exists(worktree.path):
            git = Git(worktree.repository, env)
            has_branch = git.maybe("rev-parse", "--verify", f"refs/heads/{worktree.branch}")
            how = [worktree.branch] if has_branch else ["-b", worktree.branch, worktree.start]
            git("worktree", "add", worktree.path, *how, timeout_s=CHECKOUT_S)
    with suppress(OSError):
        os.makedirs(cwd, exist_ok=True)  # git keeps no empty or ignored folder


def uncommitted(git: Git) -> str | None:
    if changed := git("status", "--porcelain", "--untracked-files=all").splitlines():
        several = f"{len(changed)} files, such as " * (len(changed) > 1)
        return f"uncommitted changes to {several}{changed[0][3:]}"
    return None


def unsaved(worktree: Worktree, env: Mapping[str, str]) -> str | None:
    """What would be lost with it, in words."""
    if not os.path.exists(worktree.path):
        return None
    git = Git(worktree.path, env)
    try:
        if changed := uncommitted(git):
            return changed
        is_kept = git("for-each-ref", "--count=1", "--contains", "HEAD")
    except GitError as error:
        return f"files whose state is unknown ({error})"
    return None if is_kept else "commits that are on no branch"


def remove(worktree: Worktree, env: Mapping[str, str], *, discard: bool = False) -> None:
    """Its branch stays if it has commits of its own."""
    with _changing:
        if discard or unsaved(worktree, env) is None:
            git = Git(worktree.repository, env)
            git.maybe("worktree", "remove", "--force", worktree.path)
            git.maybe("branch", "-d", worktree.branch)
            if git.maybe("rev-parse", f"refs/heads/{worktree.branch}") == worktree.start:
                git.maybe("branch", "-D", worktree.branch)


def diff(identity: Identity, since_ms: int, env: Mapping[str, str]) -> str | None:
    """From its baseline to its files, with new ones. None if they are in no repository."""
    git = Git(identity.cwd, env)
    if (top := git.maybe("rev-parse", "--show-toplevel")) is None:
        return None
    git, bases = Git(top, env), filter(None, (identity.baseline, "HEAD"))
    found = (git.maybe("rev-parse", "--verify", f"{each}^{{tree}}") for each in bases)
    base = next(filter(None, found), None) or git("hash-object", "-t", "tree", "--stdin")
    untracked = git("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]
    new = [name for name in untracked if _changed_ms(f"{top}/{name}") >= since_ms]
    with git.own_index():
        if new:
            listed = ("--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul")
            git("--literal-pathspecs", "add", *listed, given="\0".join(new))
        plain = ("--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=dirty")
        return git("diff", *plain, "--src-prefix=a/", "--dst-prefix=b/", base, timeout_s=CHECKOUT_S)


def _changed_ms(path: str) -> int:
    with suppress(OSError):
        if not path.endswith("/"):  # which is another repository
            return os.lstat(path).st_ctime_ns // 10**6
    return -1

"""Pushing and fetching, in a git folder made for the purpose.

That git has the user's credentials and the network, so it must read no settings or hooks that an
agent could have written. The folder borrows the repository's objects, and nothing else of it.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from moorage.actors.machine import git as gits
from moorage.actors.machine.forge.programs import Ended, ForgeError, Programs
from moorage.actors.machine.forge.remotes import Remote
from moorage.actors.machine.git import CHECKOUT_S, Access, Git
from moorage.actors.machine.sandbox import for_git
from moorage.actors.machine.sandbox.bubblewrap import SYSTEM_PATH
from moorage.actors.machine.sandbox.for_git import Grants

TIMEOUT_S = 600

_SETTINGS = (f"core.hooksPath={os.devnull}", "gc.auto=0", "maintenance.auto=false")
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
_PASSING = re.compile(
    r"could not resolve|connection (refused|reset|closed)|timed out|failed to connect|unreachable"
    r"|couldn't connect|error: (5\d\d|429)|early eof|stale info|cannot lock ref",
    re.IGNORECASE,
)
_PROTECTED = re.compile(r"GH006|GH013|protected branch|rule violation", re.IGNORECASE)
_UNKNOWN_USER = re.compile(
    r"authentication failed|could not read (username|password)|permission.*denied|error: 40[13]"
    r"|host key verification",
    re.IGNORECASE,
)
# $1 is a folder that has a pack if anything is new, $2 a ref, and $3 its commit.
_TAKE = """
for pack in "$1"/*.pack; do [ ! -f "$pack" ] || git index-pack --stdin < "$pack" >/dev/null; done
git update-ref -m fetch "$2" "$3"
"""


class Transfers:
    def __init__(self, programs: Programs, own: Git, repository: str, folder: Path) -> None:
        self._programs, self._own = programs, own
        self._repository, self._folder = repository, folder
        found = shutil.which("git", path=SYSTEM_PATH) or programs.find("git") or "git"
        self._command = [found, f"--git-dir={folder}", *(w for s in _SETTINGS for w in ("-c", s))]

    def lend_login_of(self, host: str) -> None:
        """gh's login is tried after the user's own helpers."""
        helper = f"!{shlex.quote(self._programs.find('gh') or 'gh')} auth git-credential"
        self._command += ["-c", f"credential.https://{host}.helper={helper}"]

    def _git(self, *words: str, given: str = "") -> Ended:
        return self._programs.run([*self._command, *words], TIMEOUT_S, given.encode())

    def _ask(self, remote: Remote, *words: str, given: str = "") -> str:
        if (ended := self._git(*words, given=given)).status:
            raise self._error(f"{remote.name} cannot be read", ended.errors)
        return ended.output.decode(errors="replace")

    def set_up(self, commit: str) -> None:
        self._git("init", "--quiet", "--bare", "--template=", *_format_of(commit))
        try:
            (self._folder / "objects/info/alternates").write_text(f"{self._repository}/objects\n")
            (self._folder / "lfs").mkdir()
            (self._folder / "lfs/objects").symlink_to(f"{self._repository}/lfs/objects")
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{self._repository}/shallow", self._folder / "shallow")
        except OSError as error:
            raise ForgeError(f"{self._folder} cannot be made: {error.strerror}.") from error
        # A fetch leaves out what this ref has, and need not ask the repository for its own.
        self._git("update-ref", "refs/heads/known", commit)
        self._command += ["-c", "core.alternateRefsCommand=true"]

    def default_branch(self, remote: Remote) -> str | None:
        listed = self._ask(remote, "ls-remote", "--symref", "--", remote.url, "HEAD")
        found = re.match(r"ref: refs/heads/(\S+)\tHEAD", listed)
        return found[1] if found else None

    def tip(self, remote: Remote, branch: str) -> str | None:
        ref = f"refs/heads/{branch}"
        lines = self._ask(remote, "ls-remote", "--", remote.url, ref).splitlines()
        return next((line.split()[0] for line in lines if line.endswith(f"\t{ref}")), None)

    def fetch(self, remote: Remote, branch: str) -> str:
        """Its commit, which the repository then has as a remote-tracking branch."""
        ref = f"refs/remotes/{remote.name}/{branch}"
        self._ask(remote, *_FETCH, "--", remote.url, f"+refs/heads/{branch}:{ref}")
        tip = self._ask(remote, "rev-parse", "--verify", ref).strip()
        # The repository's own git gets a copy, so that it cannot write the folder that pushes.
        handed = tempfile.mkdtemp(dir=self._folder.parent)
        packing = ("pack-objects", "--quiet", "--revs", "--local", "--non-empty", f"{handed}/new")
        self._ask(remote, *packing, given=f"{tip}\n^refs/heads/known\n")
        grants: Grants = {**gits.writing(self._repository), handed: "write"}
        with gits.changing:
            self._own(_TAKE, handed, ref, tip, grants=grants, timeout_s=CHECKOUT_S)
        return tip

    def has(self, commit: str, *, within: str) -> bool:
        return self._git("merge-base", "--is-ancestor", commit, within).status == 0

    def push(self, remote: Remote, branch: str, commit: str, replacing: str | None) -> None:
        """It goes through only if the branch there is still at `replacing`, or absent."""
        self._push_large_files(remote, commit)
        lease = f"--force-with-lease=refs/heads/{branch}:{replacing or ''}"
        options = ("--quiet", "--no-follow-tags", "--recurse-submodules=no", lease)
        ended = self._git("push", *options, "--", remote.url, f"{commit}:refs/heads/{branch}")
        if ended.status:
            raise self._error(f"{remote.name} rejected the push of {branch}", ended.errors)

    def _push_large_files(self, remote: Remote, commit: str) -> None:
        """Git LFS would do this in a hook."""
        if os.path.isdir(f"{self._repository}/lfs/objects") and self._programs.find("git-lfs"):
            named = ("-c", f"remote.{remote.name}.url={remote.url}")
            if (ended := self._git(*named, "lfs", "push", "--", remote.name, commit)).status:
                raise self._error(f"{remote.name} did not take the LFS files", ended.errors)

    def _error(self, what: str, errors: str) -> ForgeError:
        lines = (re.sub(r"^(remote|error|fatal): *", "", line) for line in errors.splitlines())
        kept = (line for line in lines if not line.startswith(("hint:", "To ", "failed to push")))
        told = f"{what}: {self._programs.shown(' '.join(kept))}."
        if _PROTECTED.search(errors):
            advice = "A rule there protects it. Have the rule allow this push, or push it yourself."
        elif _UNKNOWN_USER.search(errors):
            advice = "Let git on the host push there without a prompt, as `gh auth setup-git` does."
        elif _PASSING.search(errors):
            return ForgeError(told, passes=True)
        else:
            advice = "Mend that, and try again."
        return ForgeError(f"{told} {advice}")


def _format_of(commit: str) -> tuple[str]:
    return (f"--object-format={'sha256' if len(commit) == 64 else 'sha1'}",)


@contextmanager
def opened(
    programs: Programs, own: Git, repository: str, access: Access, commit: str
) -> Iterator[Transfers]:
    """`own` runs in the repository, which has `commit`."""
    with for_git.opened(access.private_folder, ()) as unused:  # for a folder that no agent reaches
        transfers = Transfers(programs, own, repository, unused.folder / "git")
        transfers.set_up(commit)
        yield transfers

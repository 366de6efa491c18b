"""Writing a commit with the user's identity and signature.

Signing needs the user's keys and agents, which no sandbox has. So this git is not confined, and
runs in an empty repository that only borrows the objects. It takes the name of a program from the
user's own settings alone, and never from a repository's.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from moorage.actors.machine.git import GitError
from moorage.actors.machine.launcher import beyond_reach
from moorage.actors.machine.sandbox import for_git
from moorage.actors.machine.sandbox.bubblewrap import SYSTEM_PATH
from moorage.actors.machine.site import Site
from moorage.events.model.identity import Identity
from moorage.events.model.landing import SESSION_TRAILER

TIMEOUT_S = 30
STORE = "git hash-object -t commit -w --stdin"

_WANTED = r"^((user|author|committer)\.(name|email)|user\.signingkey|commit\.gpgsign|gpg\..*)$"
_INHERITED = (
    *("HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"),
    *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "TZ"),
    *("GNUPGHOME", "SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS"),
)
_NOBODY = {"user.name": "Moorage", "user.email": "moorage@localhost"}


def message(identity: Identity, title: str, *trailers: str) -> str:
    return "\n".join((title, "", f"{SESSION_TRAILER}: {identity.session_id}", *trailers, ""))


def written(
    site: Site,
    identity: Identity,
    repository: str,
    tree: str,
    parents: Sequence[str],
    text: str,
    *,
    objects_in: str | None = None,
) -> str:
    """The commit as `STORE` takes it. `objects_in` is a git folder that borrows `repository`'s."""
    own = site.launcher.session_environment(identity)
    env = {name: own[name] for name in _INHERITED if name in own}
    env |= {"PATH": f"{SYSTEM_PATH}:{beyond_reach(own, identity)}".rstrip(":"), "LC_ALL": "C"}
    try:
        with for_git.opened(site.private_folder, ()) as box:
            settings = _settings(box.folder, env, repository)
            env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}
            env |= {"GIT_DIR": str(box.folder / "git"), "TMPDIR": str(box.scratch)}
            kind = "sha1" if len(tree) == 40 else "sha256"
            _git(box.folder, env, "init", "--bare", "--template=", f"--object-format={kind}")
            alternates = box.folder / "git/objects/info/alternates"
            alternates.write_bytes(os.fsencode(f"{objects_in or repository}/objects\n"))
            words = [word for pair in settings.items() for word in ("-c", "=".join(pair))]
            signs = settings.get("commit.gpgsign", "no").lower() not in ("no", "false", "off", "0")
            words += ["commit-tree", tree, *(f"-p{each}" for each in parents), *["-S"] * signs]
            commit = _git(box.folder, env, *words, given=text).strip()
            return _git(box.folder, env, "cat-file", "commit", commit)
    except subprocess.TimeoutExpired as error:
        advice = "If your signing key has a passphrase, unlock it."
        raise GitError(f"git took over {TIMEOUT_S} s to write a commit. {advice}") from error
    except OSError as error:
        raise GitError(f"git cannot write a commit: {error.strerror}.") from error


def _settings(folder: Path, env: Mapping[str, str], repository: str) -> dict[str, str]:
    words = (f"--git-dir={repository}", "config", "-z", "--show-scope", "--get-regexp", _WANTED)
    found, settings = _git(folder, env, *words, may_fail=True).split("\0"), dict(_NOBODY)
    for scope, entry in zip(found[::2], found[1::2], strict=False):
        name, has_value, value = entry.partition("\n")
        if scope in ("system", "global") or name == "gpg.format" or not name.startswith("gpg."):
            settings[name] = value if has_value else "true"
    return settings


def _git(
    folder: Path, env: Mapping[str, str], *words: str, given: str = "", may_fail: bool = False
) -> str:
    # Errors go to a file, since an agent that gpg starts would hold a pipe open.
    with tempfile.TemporaryFile() as errors:
        done = subprocess.run(
            [shutil.which("git", path=env["PATH"]) or "git", *words],
            cwd=folder,
            env=env,
            input=given.encode(errors="replace"),
            stdout=subprocess.PIPE,
            stderr=errors,
            timeout=TIMEOUT_S,
            start_new_session=True,  # so that nothing asks at the host's terminal
            check=False,
        )
        if done.returncode and not may_fail:
            errors.seek(0)
            raise GitError(f"git cannot write or sign a commit: {for_git.said(errors.read())}")
    return os.fsdecode(done.stdout)

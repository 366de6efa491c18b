"""A real repository, and a machine that makes worktrees of it."""

import subprocess
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from moorage.actors.machine import workspaces
from moorage.actors.machine.launcher import Agent, Launcher
from moorage.actors.machine.site import HeldUpError, Site
from moorage.actors.tuning import Tuning
from tests.support.host import PATH
from tests.support.rig import identity
from tests.support.waits import until


class Place:
    """A repository whose path has a space, and a machine that makes worktrees of it."""

    def __init__(self, root):
        self.root, self.work, self.count = root, root / "my shop", 0
        self.env = {"HOME": str(root), "PATH": PATH, "SHELL": "/bin/false"}
        self.tuning = Tuning()
        launcher = Launcher(lambda: {"codex": Agent("codex")}, self.env, lambda: self.tuning)
        self.site = Site(launcher, root / "data", root / "data/run", root / "the trees")
        self.start(self.work)

    def git(self, *words, cwd=None):
        who = ("-c", "user.name=A", "-c", "user.email=a@example.invalid")
        command = ["git", *who, "-c", "protocol.file.allow=always", *map(str, words)]
        return subprocess.check_output(command, cwd=cwd or self.work, env=self.env, text=True)

    def start(self, folder):
        folder.mkdir()
        self.git("init", "-q", "-b", "main", cwd=folder)
        self.commit({"notes.txt": "one\n"}, folder)

    def write(self, files, folder=None):
        for name, text in files.items():
            (path := (folder or self.work) / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def commit(self, files, folder=None):
        self.write(files, folder)
        self.git("add", "-A", cwd=folder)
        self.git("commit", "-qm", "More", cwd=folder)

    def plan(self, cwd=None, **named):
        self.count += 1
        own = replace(identity(), cwd=str(cwd or self.work), epoch=f"{self.count:04}")
        return workspaces.with_files(self.site, own, None, new_worktree=True, **named)

    def make(self, own):
        def is_made():
            with suppress(HeldUpError):
                self.notes = workspaces.make_worktree(self.site, own)
                return True

        until(is_made, "the checkout")
        return Path(own.worktree.path)

    def status(self, tree):
        return self.git("status", "--porcelain", "--ignore-submodules=none", cwd=tree)

    def lost(self, own):
        return workspaces.unsaved(self.site, own.settings, own.worktree, None)

"""The released commit, as `make agents` installs it from the repository's history."""

import os
import subprocess

import pytest

from tests.support.agents import TOOLS
from tests.support.host import MOORAGE
from tests.support.waits import PATIENCE_S

FOLDER = TOOLS / "released"
TODAY, RELEASED = MOORAGE, str(FOLDER / "bin/moorage")


def need():
    if not os.path.exists(RELEASED):
        missing = "the released commit, which `make agents` installs from a full git history"
        assert not os.environ.get("CI"), f"CI needs {missing}"
        pytest.skip(f"needs {missing}")


def run_python(script, *words, env):
    """Runs a file with the released package in place of today's, and returns its output."""
    done = subprocess.run(
        [FOLDER / "bin/python", "-I", script, *words],
        env=env,
        capture_output=True,
        text=True,
        timeout=3 * PATIENCE_S,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout

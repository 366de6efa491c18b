"""The `demo` agent: the real Codex, with a scripted model that lives as long as it does."""

from __future__ import annotations

import subprocess
import sys

from codex_cli_bin import bundled_codex_path

from moorage.ops.scripted import demo
from moorage.ops.scripted.model import ScriptedModel


def main() -> int:
    with ScriptedModel(demo.script) as model:
        settings = [part for setting in model.codex_settings() for part in ("-c", setting)]
        return subprocess.call([str(bundled_codex_path()), *sys.argv[1:], *settings])


if __name__ == "__main__":
    sys.exit(main())

"""Whose instructions a review is given, and who may review."""

import pytest
from msgspec.structs import replace

from moorage.actors.errors import LaunchError
from moorage.actors.guardian import policy
from moorage.actors.machine.launcher import Agent, Launcher
from moorage.actors.machine.site import Site
from moorage.actors.tuning import GuardianSettings
from moorage.events.model.places import AccountHome
from tests.support.rig import identity


@pytest.mark.parametrize(
    ("provider", "read"),
    [
        ("codex", [".local/share", "work"]),
        ("opencode", [".local/share", ".config/opencode", "work"]),
    ],
)
def test_instructions_come_from_the_folders_that_the_codec_names(tmp_path, provider, read):
    for name in (".local/share", ".config/opencode", "work"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "AGENTS.md").write_text(name)
    home = AccountHome("HOME", str(tmp_path / ".local/share"))
    own = replace(identity(), provider=provider, cwd=str(tmp_path / "work"), account_home=home)
    site = Site(Launcher(dict, {}), *[tmp_path / "data"] * 3)

    assert list(policy.redacted_instructions(site, own, None).values()) == read


def test_an_agent_that_cannot_review_is_refused_with_those_that_can():
    launcher = Launcher(lambda: {"gemini": Agent("acp")}, {})
    with pytest.raises(LaunchError, match='to "codex", "claude" or "opencode"'):
        policy.reviewing_agent(launcher, GuardianSettings(), "gemini")

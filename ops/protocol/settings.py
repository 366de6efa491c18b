"""A session's settings and options."""

from __future__ import annotations

from moorage.events.model.base import Environment
from moorage.events.model.conversation import OptionKey, Options
from moorage.events.model.results import OptionChosen
from moorage.events.model.settings import Configured, SettingsPatch
from moorage.ops.protocol.base import (
    MutationParams,
    MutationResult,
    Reference,
    SessionParams,
    session_method,
)


class SetOptionParams(MutationParams, frozen=True):
    key: OptionKey
    value: Reference


class ConfigureParams(MutationParams, frozen=True):
    settings: SettingsPatch
    launch_env: Environment | None = None


SET_OPTION = session_method("setOption", SetOptionParams, MutationResult[OptionChosen])
CONFIGURE = session_method("configure", ConfigureParams, MutationResult[Configured])
OPTIONS = session_method("options", SessionParams, Options)

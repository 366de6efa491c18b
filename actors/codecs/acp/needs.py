"""What each ACP agent that we know needs inside the host's sandbox. Its command tells which."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from moorage.actors.codecs import needs
from moorage.actors.codecs.codec import Launch
from moorage.actors.codecs.needs import Needs
from moorage.actors.codecs.opencode import needs as opencode

QWEN = re.compile(r"(^|/)@qwen-code/qwen-code\b|^/.*/qwen$")


def _in(home: str, *names: str) -> tuple[str, ...]:
    return tuple(f"{home}/{name}" for name in names)


def _gemini(env: Mapping[str, str]) -> Needs:
    home = needs.gemini_home(env)
    return Needs(
        hosts=(*needs.GOOGLE, *needs.hosts_in([env.get("GOOGLE_GEMINI_BASE_URL")])),
        homes=(home,),
        state=_in(home, "tmp"),
        logins=_in(home, "oauth_creds.json"),
        scratch=_in(home, "history"),
    )


def _qwen(env: Mapping[str, str]) -> Needs:
    home = needs.qwen_home(env)
    own = ("*.qwen.ai", "dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com")
    urls = [env.get("OPENAI_BASE_URL"), *needs.base_urls(env, f"{home}/settings.json")]
    return Needs(
        hosts=(*own, *needs.hosts_in(urls)),
        homes=(home,),
        state=_in(home, "projects", "todos"),
        logins=_in(home, "oauth_creds.json"),
        scratch=_in(home, "tmp", "debug"),
    )


def _claude(env: Mapping[str, str]) -> Needs:
    home = needs.claude_home(env)
    return Needs(
        hosts=(*needs.ANTHROPIC, *needs.hosts_in([env.get("ANTHROPIC_BASE_URL")])),
        homes=(home,),
        state=_in(home, "projects", "plans", "tasks"),
        logins=_in(home, ".credentials.json"),
        reads=("~/.claude.json",),
        scratch=_in(home, "shell-snapshots", "session-env", "sessions", "debug", "backups"),
    )


def _codex(env: Mapping[str, str]) -> Needs:
    home = needs.codex_home(env)
    return Needs(
        hosts=(*needs.OPENAI, *needs.hosts_in(needs.base_urls(env, f"{home}/config.toml"))),
        homes=(home,),
        state=_in(home, "sessions", "confined"),
        logins=_in(home, "auth.json"),
        scratch=_in(home, "shell_snapshots", "tmp", ".tmp", "log"),
        nests_a_sandbox=True,
        env={"CODEX_SQLITE_HOME": f"{home}/confined"},
    )


_KNOWN: tuple[tuple[re.Pattern[str], Callable[[Mapping[str, str]], Needs]], ...] = (
    (re.compile(r"(^|/)@google/gemini-cli\b|^/.*/gemini$"), _gemini),
    (QWEN, _qwen),
    (re.compile(r"(^|/)claude-agent-acp(@|/|$)"), _claude),
    (re.compile(r"(^|/)codex-acp(@|/|$)"), _codex),
    (re.compile(r"^/.*/opencode$|^opencode-ai\b"), lambda env: opencode.of(Launch((), env))),
)


def of(bare: Launch) -> Needs:
    known = (own(bare.env) for name, own in _KNOWN if any(map(name.search, bare.command)))
    return next(known, Needs())

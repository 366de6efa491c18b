"""What OpenCode needs inside the host's sandbox."""

from __future__ import annotations

from moorage.actors.codecs import needs
from moorage.actors.codecs.codec import Launch
from moorage.actors.codecs.needs import Needs
from moorage.actors.codecs.opencode.reviewer import CONFIG_VARIABLE

HOSTS = (
    *("opencode.ai", "models.dev", "openrouter.ai", "api.githubcopilot.com"),
    *(*needs.ANTHROPIC, *needs.OPENAI, *needs.GOOGLE),
)


def of(bare: Launch) -> Needs:
    env, data = bare.env, needs.opencode_home(bare.env)
    config = f"{env.get('XDG_CONFIG_HOME') or '~/.config'}/opencode"
    files = (f"{config}/{name}" for name in ("config.json", "opencode.json", "opencode.jsonc"))
    urls = needs.base_urls(env, *files, text=env.get(CONFIG_VARIABLE, ""))
    return Needs(
        hosts=(*HOSTS, *needs.hosts_in(urls)),
        homes=(config, f"{env.get('XDG_CACHE_HOME') or '~/.cache'}/opencode"),
        state=(data, f"{env.get('XDG_STATE_HOME') or '~/.local/state'}/opencode"),
        fixed=(f"{data}/bin",),
        scratch=(f"{data}/snapshot",),  # git repositories, whose settings can name programs
    )

"""Claude Code, through stream-JSON on its standard input and output."""

from __future__ import annotations

from moorage.actors.codecs import own_grants, programs
from moorage.actors.codecs.claude import dispatch, program, transcript
from moorage.actors.codecs.codec import Codec
from moorage.events.model.conversation import ClaudeHandle

CODEC = Codec(
    home_variable=program.HOME_VARIABLE,
    default_home=program.DEFAULT_HOME,
    locate=program.locate,
    launch=program.launch,
    examine=program.examine,
    owns=lambda handle, agent: isinstance(handle, ClaudeHandle),
    delta_name=dispatch.delta_name,
    step=dispatch.step,
    nesting_markers=(
        *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_EFFORT", "AI_AGENT", "CLAUDE_CODE_ENTRYPOINT"),
        *("CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_SESSION_ATTENDED", "CLAUDE_CODE_CHILD_*"),
        *("CLAUDE_CODE_MESSAGING_*", "CLAUDE_CODE_EXECPATH", "CLAUDE_CODE_SSE_PORT"),
        *("CLAUDE_CODE_STARTER_*", "CLAUDE_CODE_PERSONS_*"),
    ),
    why_no_sandbox=program.why_no_sandbox,
    sandbox_needs_programs=True,
    unhonoured=programs.only_codex_has,
    asks_for_all=True,
    with_home=program.with_home,
    own_grants=own_grants.of_claude,
    applies_own_grants=True,
    placeholders=(
        *(".bash_profile", ".bashrc", ".profile", ".zprofile", ".zshrc", ".ripgreprc"),
        *(".gitconfig", ".gitmodules", ".idea", ".vscode", ".mcp.json", ".claude/*"),
    ),
    transcripts=transcript.TRANSCRIPTS,
    forks_elsewhere=True,
)

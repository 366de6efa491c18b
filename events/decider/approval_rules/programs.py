"""What is known of programs by their names."""

from __future__ import annotations

import posixpath
import re


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SHELLS = _names("bash sh zsh dash ksh")
# They run the words that follow them.
RUNNERS = _names(
    "env sudo doas su time timeout nohup nice ionice stdbuf setsid xargs watch command builtin exec"
    " coproc noglob flock chroot strace parallel busybox ! { if then elif else while until do"
)
# They run their arguments as code, as in `read 'a[$(x)]'`, or change what a later command means.
UNREADABLE = _names(
    "eval let read mapfile readarray declare typeset local export readonly unset alias hash trap"
    " enable getopts compgen complete bind fc jobs wait [ [["
)
# With these options, so do these.
UNREADABLE_WITH = {"printf": ("-v",), "test": ("-v", "-R")}

# They run what is in the workspace: scripts, hooks, plug-ins or settings.
_RUN_CODE = (SHELLS | RUNNERS | UNREADABLE) | _names(
    "source . fish csh tcsh nu pwsh powershell python pypy ipython jupyter node nodejs deno bun tsx"
    " ts-node ruby irb perl php lua luajit java kotlin scala groovy julia R Rscript elixir erl"
    " osascript awk gawk mawk sed find fd rg sort tar less man vi vim nvim emacs gdb lldb sqlite"
    " psql mysql git gh glab hg jj svn pre-commit direnv mise make gmake cmake ctest ninja meson"
    " bazel bazelisk buck just task rake ant mvn gradle sbt lein mix rebar dune stack cabal ghc zig"
    " swift xcodebuild dotnet msbuild cc gcc g++ clang clang++ javac rustc rustup cargo go flutter"
    " dart npm npx pnpm pnpx yarn bunx corepack pip pipx pipenv uv uvx poetry pdm hatch rye pixi"
    " conda mamba micromamba gem bundle composer cpan brew apt apt-get dpkg dnf yum apk pacman nix"
    " nix-shell nix-build pytest py.test tox nox coverage mypy pylint flake8 sphinx-build mkdocs"
    " jest vitest mocha playwright cypress eslint prettier tsc vite webpack rollup next nx turbo"
    " rspec rails rubocop phpunit flask django-admin uvicorn gunicorn alembic docker docker-compose"
    " podman kubectl helm terraform tofu pulumi ansible ansible-playbook vagrant ssh crontab"
    " tclsh systemctl moorage codex claude opencode gemini qwen"
)
# Their arguments are the files that they change.
WRITERS = _names("touch mkdir rmdir rm cp mv ln tee install truncate chmod chown")
# With other arguments, the same leading words destroy something, or send it away.
_HARMFUL = WRITERS | _names(
    "dd shred mkfs mount kill pkill killall curl wget nc socat scp sftp rsync patch unzip uniq"
)
# Whatever their arguments, they only read and print.
READERS = _names(
    "ls cat head tail wc grep pwd cd echo which stat du df diff cmp cut tr nl basename dirname"
    " realpath readlink uname whoami id ps true false sleep jq sha256sum"
)

PACKAGE_MANAGERS = _names("npm pnpm bun yarn pip uv poetry pdm pipenv gem bundle cargo go")
FETCHING = _names("install i ci add sync lock update fetch download get mod")

_VERSION = re.compile(r"(?<=[a-z+])-?[0-9][0-9.]*$")


def name_of(program: str) -> str:
    return posixpath.basename(program)


def family(program: str) -> str:
    """`python3.12` is a `python`."""
    return _VERSION.sub("", name_of(program))


def runs_code(program: str) -> bool:
    is_the_machines = "/" not in program or posixpath.dirname(program) in ("/bin", "/usr/bin")
    return not is_the_machines or not _RUN_CODE.isdisjoint((name_of(program), family(program)))


def is_harmful(program: str) -> bool:
    return name_of(program) in _HARMFUL

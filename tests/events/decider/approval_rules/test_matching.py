"""Which rule answers a command, a path, a host or a tool."""

import os

import pytest

from moorage.actors.codecs import wants
from moorage.actors.machine import rule_checks
from moorage.events.decider.approval_rules import proposing, shell
from moorage.events.decider.approval_rules.matching import MAX_ARGUMENTS, Judge, Place
from moorage.events.decider.approval_rules.paths import Files
from moorage.events.model.rules import Wanted
from tests.support.rules import allow, ask, deny

FILES, HERE = Files("/home/me", "/home/me/data"), Place("/repo", "/repo")
RULES = (
    *map(allow, ("git", "ls", "cat", "echo", "eval", "env", "make test", "curl", "~/bin/x")),
    *(ask("git commit"), deny("git commit --amend"), deny("git push"), deny("rm")),
    *(deny(path="~/.ssh"), deny(host="*.bad.example")),
)


def decided(rules, wanted, place=HERE, files=FILES):
    ruling = Judge(rules, place, files).verdict(wanted).ruling
    return ruling and ruling.decision


@pytest.mark.parametrize(
    ("decision", "commands"),
    {
        "allow": [
            *("git status", "make test -j 2", "'make' \"test\"", "ls *.py | cat && (ls; ls) &"),
            *("/bin/bash -lc 'git log && ls'", """/usr/bin/zsh -c "sh -c 'ls'" """, "~/bin/x"),
            *("echo 'a; rm b' \"c | rm d\" # rm e", "ls 2>&1 | cat", "ls >/dev/null 2>/dev/null"),
            *("ls \\\n  -l", "ls é😀\nls", "git add *.py", 'cat "a$"', "git show HEAD~1"),
        ],
        "ask": [
            "git commit -m x",
            "ls && git commit",
            "git commit -m \"$(cat <<'E'\nrm it\nE\n)\"",
        ],
        "deny": [
            *(
                "git commit --amend",
                "git commit; rm x",
                "/bin/rm x",
                "'r'm x",
                "\\rm x",
                "r\\\nm x",
            ),
            *("echo $(rm x)", 'echo "`rm x`"', "A=1 rm x", "eval 'rm x'", "sudo -u me rm x"),
            *("ls | xargs -n1 rm", "find . -exec rm {} +", "./sh -ec 'git push'", "git >f push"),
            *("if ls; then rm x; fi", "rm x; 'unclosed", "ls\n\\rm x", "cat <<E\n$(rm x)\nE"),
            *("ls " + "a" * shell.MAX_CHARS + "; rm x", "env sh -c 'time rm x'"),
        ],
        None: [
            *("", "# ls", "make", "make testing", "make clean test", "./git status", "'~/bin/x'"),
            *("ls; make", "ls $(ls)", "ls `ls`", "ls $HOME", "cat <(ls)", "ls >f", "ls 2>>f"),
            *("cat <f", "cat <<E\na\nE", "A=1 ls", "eval ls", "env eval ls", "ls 'a", "ls &&"),
            *("/tmp/bash -c ls", "bash -c ls x", "for a in b; do ls; done", "ls\rx", "ls\0"),
            *("git -C . push", "git pu{s,}h", "git pus?", "cat ~/.ssh/id", "cat ../home/me/data/x"),
            *("curl https://a.bad.example/x", "ls " + "a" * shell.MAX_CHARS),
            "ls|" * shell.MAX_OPERATORS + "ls|ls",
            " ".join(["ls", *map(str, range(MAX_ARGUMENTS + 1))]),
            ";".join(f"ls {n}" for n in range(shell.MAX_COMMANDS + 1)),
            'sh -c "sh -c \'sh -c \\"sh -c ls\\"\'"',
        ],
    }.items(),
)
def test_a_command_is_allowed_if_all_of_it_is_and_denied_if_any(decision, commands):
    found = {text: decided(RULES, Wanted("/repo", text)) for text in commands}
    assert found == dict.fromkeys(commands, decision)


@pytest.mark.parametrize(
    "text",
    ["rm {\U00031840", "rm " + "<<a " * 600, f"rm <<{'a' * 1016}\n", "rm " + "$(" * 500],
    ids=["wide character", "many here-documents", "long here-document", "deep"],
)
def test_text_that_is_hard_on_the_parser_is_still_read(text):
    assert decided(RULES, Wanted("/repo", text)) == "deny"


def test_the_ruling_names_each_rule_that_it_took():
    verdict = Judge(RULES, HERE, FILES).verdict(Wanted("/repo", "ls; git log; ls -l"))
    assert verdict.ruling.rules == (allow("ls"), allow("git"))


def test_what_is_known_only_in_part_can_be_denied_but_not_allowed():
    assert decided(RULES, Wanted("/repo", "ls", partial=True)) is None
    assert decided(RULES, Wanted("/repo", "rm x", partial=True)) == "deny"
    assert wants.bounded(Wanted("/repo", "ls " + "a" * 70_000)).partial
    assert wants.bounded(Wanted("/repo", paths=tuple(map(str, range(300))))).partial


def test_paths_are_compared_after_dots_and_links(tmp_path):
    work, outside = tmp_path / "work", tmp_path / "outside"
    for folder in (work / "docs", outside / "deep", outside / "keys", tmp_path / "data"):
        folder.mkdir(parents=True)
    links = {"docs/out": outside / "deep", "docs/keys": outside / "keys", "docs/loop": "loop"}
    links |= {"../outside/in": work / "docs/a.md", "notes": outside, "../vault": outside / "keys"}
    links |= {"docs/data": tmp_path / "data", "docs/same": "a.md"}
    for name, target in links.items():
        os.symlink(target, work / name)
    rules = [allow(path=each) for each in ("docs/**", "notes/**", "*.txt", f"{tmp_path}/data")]
    rules += [deny(path=f"{tmp_path}/vault"), deny(path=".env"), ask(path="docs/*.lock")]
    expected = {
        "allow": ["docs/a.md", f"{work}/docs/new/.b", "x/../docs/a.md", "x/y.txt", "docs/same"],
        "ask": ["docs/a.lock"],
        "deny": ["docs/keys/id", f"{outside}/keys/id", "docs/.env", "/elsewhere/.env"],
        None: [
            *("docs/../a.md", "docs/out/a", "docs/out/../a", "docs/loop", "../outside/in", "docsx"),
            *("notes/a", "../a.txt", "a.txt/run", "docs/data/rules.toml", "~/a.txt", "docs/a\0"),
        ],
    }
    place, files = Place(str(work), str(work)), rule_checks.files(tmp_path / "data")

    def of(*paths):
        return decided(rules, Wanted(str(work), paths=paths), place, files)

    for decision, paths in expected.items():
        assert {path: of(path) for path in paths} == dict.fromkeys(paths, decision)
    assert (of("docs/a.md", "a.md"), of("docs/a.md", ".env"), of()) == (None, "deny", None)


def test_hosts_and_tools():
    rules = (allow(host="*.example.com"), deny(host="a.example.com:8080"), allow(tool="vault/r*"))

    def fetch(url, tool="WebFetch", category="generic"):
        return decided(rules, wants.of_call(category, tool, {"url": url}, "/repo"))

    assert fetch("https://A.example.com/x") == "allow"
    assert fetch("http://a.example.com:8080") == "deny"
    for url in ("https://example.com", "https://b.test\\@a.example.com", "https://a.example.com@b"):
        assert fetch(url) is None
    assert fetch("https://a.example.com", "vault/open", "mcp") is None
    assert fetch("", "vault/read", "mcp") == "allow"
    assert decided([allow(tool="*")], Wanted("/repo", "ls")) is None


@pytest.mark.parametrize(
    ("project", "place", "holds"),
    [
        ("/repo", Place("/repo/sub", "/repo/sub"), True),
        ("/repo", Place("/trees/1", "/repo"), True),
        ("/repo", Place("/repo2", "/repo2"), False),
        ("~/src/*", Place("/home/me/src/a", "/home/me/src/a"), True),
        ("https://example.com/a", Place("/clones/1", "https://example.com/a.git"), True),
        ("https://example.com/a", Place("/clones/1", "https://example.com/ab"), False),
    ],
)
def test_a_rule_of_a_project_holds_in_its_folders_worktrees_and_clones(project, place, holds):
    assert bool(decided([allow("ls", project=project)], Wanted(place.cwd, "ls"), place)) == holds


@pytest.mark.parametrize(
    ("wanted", "patterns"),
    [
        (Wanted("/repo", "bash -lc 'ls -l && npm run build -- -v'"), ["npm run build"]),
        (Wanted("/repo", "python -m pytest 'a b' | head -3"), ["python -m pytest 'a b'", "head"]),
        (Wanted("/repo", "touch a b c"), ["touch a b c"]),
        (Wanted("/repo", paths=("src/[id]/a.py", "Makefile")), ["./src/[[]id]/**", "./Makefile"]),
        (Wanted("/repo", paths=("/home/me/a", ".git/config")), ["/home/me/a", "./.git/config"]),
        (Wanted("/repo", host="example.com", port=443, tool="WebFetch"), ["example.com"]),
        (Wanted("/repo", tool="vault/open"), ["vault/open"]),
        (Wanted("/repo", "make >log"), []),
        (Wanted("/repo", "touch *.o"), []),
        (Wanted("/repo", "git commit"), []),
        (Wanted("/repo", "wget '[REDACTED]'"), []),
    ],
)
def test_an_offer_is_narrow_and_is_made_only_if_it_would_allow(wanted, patterns):
    offer = proposing.offer(wanted, RULES[:2] + RULES[-6:], HERE, FILES)
    assert [(rule.pattern, rule.project) for rule in offer.rules] == [
        (p, "/repo") for p in patterns
    ]
    assert bool(offer.why) != bool(patterns)


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        ("curl -s https://api.example.com:8443/v1", "--allow-host api.example.com:8443"),
        ("python3 -m pip install x", "--allow-host YOUR_PACKAGE_REGISTRY"),
        (
            "cp a '/srv/my out/b'; echo x > ~/notes/a",
            "--writable /home/me/notes --writable '/srv/my out'",
        ),
        ("touch ~/a ~/.ssh/a ~/data/x/a /etc/x/a /repo/x/a; npm test; echo https://a.test", ""),
    ],
)
def test_a_wider_sandbox_is_named_where_that_would_do(command, flags):
    said = "".join(proposing.alternatives(Wanted("/repo", command), HERE, FILES))
    assert said.partition("`")[2].removesuffix("`.") == flags

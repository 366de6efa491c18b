"""GitHub's REST API on loopback, over a real bare repository, for the real gh to talk to.

gh speaks plain HTTP to `github.localhost`, and takes this server for its proxy.
"""

import hashlib
import itertools
import json
import re
import subprocess
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.host import PATH, system_program

HOST, PROJECT, TOKEN = "github.localhost", "acme/shop", "dummy-token-of-the-tests"
URL = f"http://{HOST}/{PROJECT}.git"
WHO = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")


def git(folder, *words):
    command = ["git", *WHO, "-C", str(folder), *words]
    return subprocess.check_output(command, env={"PATH": PATH}, text=True).strip()


class GitHub:
    def __init__(self, root):
        system_program("gh")
        self.root, self.bare = root, root / "forge.git"
        git(root, "init", "-q", "--bare", "-b", "main", str(self.bare))
        self.pulls, self.runs, self.statuses, self.logs = [], [], [], {}
        self.lists = {"reviews": [], "comments": [], "issue": []}
        self.access = {"reviewer": "write", "reader": "read"}
        self.requests = []  # method, path and status
        self.refusals = []  # status, headers and message, for the next requests
        self.remaining = 5000
        self.after_opening = lambda: None
        self._ids = itertools.count(100)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self._server.handle_error = lambda *_: None  # of a gh that has gone

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def serve(self, work, home):
        """Makes it that repository's origin, signs in, and returns what gh needs to find it."""
        user = "[user]\nname = Test\nemail = test@example.invalid\n"
        (home / ".gitconfig").write_text(f'[url "{self.bare}"]\ninsteadOf = {URL}\n{user}')
        (home / ".config/gh").mkdir(parents=True, exist_ok=True)
        (home / ".config/gh/hosts.yml").write_text(f"{HOST}:\n  oauth_token: {TOKEN}\n  user: me\n")
        git(work, "remote", "add", "origin", URL)
        git(work, "push", "-q", str(self.bare), "main")
        proxy = f"http://127.0.0.1:{self._server.server_port}"
        return {"HTTP_PROXY": proxy, "NO_PROXY": "127.0.0.1,.invalid"}

    def tip(self, branch):
        return git(self.bare, "for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    def commit(self, branch, name, text="theirs\n"):
        """As someone else would push it."""
        clone = self.root / f"other-{next(self._ids)}"
        git(self.root, "clone", "-q", "-b", branch, str(self.bare), str(clone))
        (clone / name).write_text(text)
        for words in (("add", "."), ("commit", "-qm", name), ("push", "-q")):
            git(clone, *words)
        return self.tip(branch)

    def merge(self):
        """By squashing, so that no other repository has the commit."""
        pull = self.pulls[-1]
        tree = f"{pull['head']['ref']}^{{tree}}"
        commit = git(self.bare, "commit-tree", "-p", "main", "-m", "Squashed", tree)
        git(self.bare, "update-ref", "refs/heads/main", commit)
        pull["head"]["sha"] = self.tip(pull["head"]["ref"])
        pull.update(state="closed", merged_at=_now(), merge_commit_sha=commit)
        return commit

    def say(self, login, body, where="comments", **more):
        said = {"id": next(self._ids), "user": {"login": login}, "body": body}
        self.lists[where].append(said | {"author_association": "CONTRIBUTOR"} | more)
        return said["id"]

    def check(self, name, conclusion="failure", log=""):
        run = {"id": next(self._ids), "name": name, "conclusion": conclusion}
        run |= {"status": "completed" if conclusion else "in_progress", "completed_at": _now()}
        run |= {"head_sha": self.tip(self.pulls[-1]["head"]["ref"])}
        self.logs[run["id"]] = log
        self.runs.append(run | {"app": {"slug": "github-actions"}})
        return self.runs[-1]

    def _shown(self, pull):
        ends = {end: {"sha": self.tip(pull[end]["ref"])} | pull[end] for end in ("head", "base")}
        return pull | ends

    def _open(self, given):
        branch = given["head"].partition(":")[2]
        if not self.tip(branch):
            return 422, _invalid({"field": "head", "code": "invalid"})
        if any(each["state"] == "open" and each["head"]["ref"] == branch for each in self.pulls):
            return 422, _invalid({"message": f"A pull request already exists for {branch}."})
        number = len(self.pulls) + 1
        pull = given | {"number": number, "state": "open", "mergeable": True}
        pull |= {"head": {"ref": branch, "label": given["head"]}, "base": {"ref": given["base"]}}
        self.pulls.append(pull | {"html_url": f"http://{HOST}/{PROJECT}/pull/{number}"})
        self.after_opening()
        return 201, self._shown(self.pulls[-1])

    def answer(self, path, query, given):
        size, page = int(query.get("per_page", 30)), int(query.get("page", 1))

        def paged(items):
            return items[(page - 1) * size : page * size]

        match path.removeprefix(f"/repos/{PROJECT}/").split("/"):
            case ["pulls"] if given:
                return self._open(given)
            case ["pulls"]:
                own = [each for each in self.pulls[::-1] if each["head"]["label"] == query["head"]]
                own = [each for each in own if query.get("state", "open") in ("all", each["state"])]
                return 200, [self._shown(each) for each in paged(own)]
            case ["pulls", number]:
                return 200, self._shown(self.pulls[int(number) - 1])
            case ["pulls", _, name]:
                return 200, paged(self.lists[name])
            case ["issues", _, "comments"]:
                return 200, paged(self.lists["issue"])
            case ["commits", sha, "check-runs"]:
                return 200, {"check_runs": paged([r for r in self.runs if r["head_sha"] == sha])}
            case ["commits", _, "status"]:
                return 200, {"statuses": paged(self.statuses)}
            case ["actions", "jobs", job, "logs"]:
                return 200, re.sub(r"(?m)^(?=.)", "2026-01-01T00:00:00.0Z ", self.logs[int(job)])
            case ["collaborators", login, "permission"] if login in self.access:
                return 200, {"permission": self.access[login]}
        return 404, {"message": "Not Found"}


def _now():
    return datetime.now(UTC).isoformat(timespec="seconds")


def _invalid(error):
    return {"message": "Validation Failed", "errors": [error]}


def _handler(forge):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url, headers = urlsplit(self.path), {}
            given = self.rfile.read(int(self.headers.get("Content-Length") or 0))
            if url.hostname != f"api.{HOST}":
                return self.send_error(502)
            if self.headers.get("Authorization") != f"token {TOKEN}":
                status, value = 401, {"message": "Bad credentials"}
            elif forge.refusals:
                status, headers, message = forge.refusals.pop(0)
                value = {"message": message}
            else:
                asked = (unquote(url.path), dict(parse_qsl(url.query)), given and json.loads(given))
                status, value = forge.answer(*asked)
            is_text = isinstance(value, str)
            body = (value if is_text else json.dumps(value)).encode()
            etag = f'W/"{hashlib.sha256(body).hexdigest()}"'
            if status == 200 and self.headers.get("If-None-Match") == etag:
                status, body = 304, b""
            forge.remaining -= status != 304
            forge.requests.append((self.command, url.path, status))
            usual = {
                "Content-Type": "text/plain" if is_text else "application/json",
                "Content-Length": len(body),
                "ETag": etag,
                "X-RateLimit-Limit": 5000,
                "X-RateLimit-Remaining": forge.remaining,
                "X-RateLimit-Reset": int(datetime.now().timestamp()) + 1800,
            }
            self.send_response(status)
            for name, text in (usual | headers).items():
                self.send_header(name, str(text))
            self.end_headers()
            return self.wfile.write(body)

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    return Handler

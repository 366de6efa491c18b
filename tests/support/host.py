"""A real host process with the real Codex, in a throwaway home."""

import json
import os
import shutil
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from codex_cli_bin import bundled_codex_path
from prometheus_client.parser import text_string_to_metric_families

from moorage.actors.machine.runs import Run
from moorage.ops.client import BlockingClient, Message, Sandbox, Settings, Status
from tests.support.waits import PATIENCE_S, until
from tests.support.wire import STRUCTURED, Wire

MOORAGE = str(Path(sys.executable).with_name("moorage"))
CODEX = str(bundled_codex_path())
PATH = "/usr/bin:/bin"
READ_ONLY = Settings(sandbox=Sandbox("read-only"))
UNASKED = Settings(approval_policy="never")
UNSANDBOXED = Settings(sandbox=Sandbox("danger-full-access"))
# Dollars for a million tokens. With these, a host need not start a process to read the price list.
PRICE = {"input": 10, "cached_input": 1, "cache_write": 20, "output": 100}
MODELS = ("gpt-6.1-sol", "gpt-5.5", "claude-sonnet-5-6", "claude-opus-5-6", "qwen-vl-max")
MODELS += ("scripted/big", "scripted/small")


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def fetch(url, headers=()):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, headers=dict(headers))) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def system_program(name):
    found = shutil.which(name)
    assert found or not os.environ.get("CI"), f"{name} is not installed"
    return found or pytest.skip(f"needs {name}")


class Host:
    def __init__(self, root, codex_config, data=None):
        self.root, self.wrapper, self.program = root, [], MOORAGE
        self.data, self.home, self.work = data or root / "data", root / "home", root / "work"
        self.codex_home = self.home / ".codex"
        for folder in (self.data, self.codex_home, self.work):
            folder.mkdir(parents=True, exist_ok=True)
        (self.codex_home / "config.toml").write_text(codex_config)
        (self.home / ".profile").write_text(f"PATH={PATH}\n")  # or the login shell would add more
        assert not any(shutil.which(name, path=PATH) for name in ("claude", "opencode"))
        self.more_config = ""
        self.prices = dict.fromkeys(MODELS, PRICE)  # a test may change them, and then `configure`
        self.port = 0
        self.default_agent = "codex"
        self.env = {
            "HOME": str(self.home),
            "PATH": PATH,
            "SHELL": "/bin/sh",
            "LANG": "C.UTF-8",
            "MOORAGE_DATA": str(self.data),
        }
        self.process = None
        self._cleanup = ExitStack()
        self._client = None
        self.configure()

    def configure(self, text="", agent="", command=(CODEX,)):
        """The command is always named, so that no `codex` of this machine is ever found."""
        agents = f"[agents.codex]\ncommand = {json.dumps(command)}\n{agent}\n"
        prices = "".join(
            f'[prices."{model}"]\n' + "".join(f"{sort} = {usd}\n" for sort, usd in price.items())
            for model, price in self.prices.items()
            if self.program == MOORAGE and f'[prices."{model}"]' not in text + self.more_config
        )
        whole = f"port = 0\n{text}\n{prices}{agents}{self.more_config}"
        (self.data / "config.toml").write_text(whole)

    def start(self, settings=None):
        if settings is not None:
            self.configure(settings)
        self.spawn()
        return self.wait_until_ready()

    def spawn(self):
        with (self.root / "output").open("ab") as output:
            self.process = subprocess.Popen(
                [*self.wrapper, self.program, "serve", "--port", str(self.port)],
                env=self.env,
                stdout=output,
                stderr=output,
            )

    def wait_until_ready(self):
        def is_ready():
            assert self.process.poll() is None, self.output
            return self.endpoint.get("pid") == self.process.pid

        until(is_ready, "the host")
        return self

    def signal(self, number):
        self.process.send_signal(number)
        return self.process.wait(PATIENCE_S)

    def kill(self):
        self.signal(signal.SIGKILL)

    def keep_address(self):
        """For the next start, since a browser knows no other."""
        self.port = urlsplit(self.endpoint["url"]).port

    def stop(self):
        self.cli("stop")
        return self.process.wait(PATIENCE_S)

    @property
    def output(self):
        logs = (self.root / "output", self.data / "host.log")
        return "".join(log.read_text() for log in logs if log.exists())

    @property
    def endpoint(self):
        with suppress(FileNotFoundError):
            return json.loads((self.data / "endpoint.json").read_text())
        return {}

    @property
    def address(self):
        return urlsplit(self.endpoint["url"]).netloc

    def http(self, path, **headers):
        return fetch(f"http://{self.address}{path}", headers)[0]

    def metric(self, name, **labels):
        families = text_string_to_metric_families(fetch(f"http://{self.address}/metrics")[1])
        samples = (sample for family in families for sample in family.samples)
        return sum(
            sample.value
            for sample in samples
            if sample.name == f"moorage_{name}" and labels.items() <= sample.labels.items()
        )

    @property
    def client(self):
        if self._client is None:
            client = BlockingClient(self.data, client_id="tester", reconnect_seconds=PATIENCE_S)
            self._client = self._cleanup.enter_context(client)
        return self._client

    def raw_wire(self, **options):
        wire = Wire(self.endpoint["url"], close_timeout=0.1, **options)
        self._cleanup.enter_context(wire.socket)
        return wire

    def wire(self, capabilities=(STRUCTURED,), client_id="tester", **options):
        wire = self.raw_wire(**options)
        assert "result" in wire.initialize(self.endpoint["token"], capabilities, client_id)
        return wire

    def cli(self, *words, code=0, stdin="", env=None):
        done = subprocess.run(
            [self.program, *map(str, words)],
            env=self.env | (env or {}),
            cwd=self.work,
            input=stdin,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=2 * PATIENCE_S,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, (done.stdout, done.stderr)
        return done

    def cli_json(self, *words, **options):
        return json.loads(self.cli(*words, "--json", **options).stdout)

    def spawn_cli(self, *words, env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE} | options
        process = subprocess.Popen(
            [self.program, *words], env=self.env | (env or {}), cwd=self.work, text=True, **options
        )
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process

    def create(self, settings=None, **options):
        options.setdefault("agent", self.default_agent)
        return self.client.create(self.work, settings=settings, **options).session_id

    def settle(self, session_id):
        return self.client.wait(session_id, timeout_seconds=PATIENCE_S)

    def ask(self, session_id, text):
        self.client.send(session_id, text)
        return self.settle(session_id)

    def bodies(self, session_id, kind):
        return [item.body for item in self.client.items(session_id) if isinstance(item.body, kind)]

    def said(self, session_id, role="assistant"):
        return [body.text for body in self.bodies(session_id, Message) if body.role == role]

    def turns(self, session_id):
        return [s.turn_lifecycle for s in self.bodies(session_id, Status) if s.turn_lifecycle]

    def git(self, *words, cwd=None):
        who = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        command = ["git", *who, *words]
        return subprocess.check_output(command, cwd=cwd or self.work, env=self.env, text=True)

    def make_repository(self):
        (self.work / "notes.txt").write_text("one\n")
        for words in (("init", "-q", "-b", "main"), ("add", "."), ("commit", "-qm", "Start")):
            self.git(*words)

    def hold(self, script, session_id, prompt="hold"):
        """Starts a turn, and returns its gate once the first half of its answer is stored."""
        gate = script.held(prompt)
        self.client.send(session_id, prompt)
        until(lambda: self.said(session_id)[-1:] == ["first "], "streamed text")
        return gate

    def processes(self, named=""):
        """This host's keepers, agents and their commands: all work in its root folder."""
        found = []
        for process in map(self._process, psutil.pids()):
            with suppress(psutil.Error):
                ours = process and self.is_own(process.cwd())
                if ours and "MOORAGE_RUN" in process.environ() and is_running(process):
                    found += [process] if named in " ".join(process.cmdline()) else []
        return found

    def is_own(self, folder):
        return folder.startswith(f"{self.root}/")

    def give_agents(self, **env):
        self.env |= env

    @staticmethod
    def _process(pid):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(pid)

    def agent(self):
        """The agent's own process, which for one behind a relay is not its keeper's child."""
        (parent,) = self.processes("relay.py") or self.processes("keeper.py")
        return min(parent.children(), key=lambda child: (child.create_time(), child.pid))

    def agent_if_any(self):
        with suppress(ValueError, psutil.Error):
            found = self.agent()
            return None if found.name().startswith("python") else found
        return None

    def close(self):
        self._cleanup.close()
        if self.process:
            self.process.kill()
            self.process.wait()
        detached = self._process(self.endpoint.get("pid", 0) or 2**22)
        if detached and is_running(detached) and str(self.data) in detached.cmdline():
            detached.kill()
            until(lambda: not is_running(detached))
        for run in (self.data / "run").glob("*"):
            Run(run).end(None)

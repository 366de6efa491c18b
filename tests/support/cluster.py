"""A real Ray cluster on loopback, whose machines cannot see each other's files."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from moorage.actors.machine.runs import Run
from moorage.ops.bench.clustered import ray_command, ray_environment
from moorage.ops.client import Placement, Status
from tests.support.host import PATH, Host, is_running
from tests.support.waits import PATIENCE_S, until

NODES = {"a": {"gpu": "a100"}, "b": {}}
CPUS, MEMORY_MIB = 2, 8192


def blind_to(*folders):
    """The start of a command for which those folders are empty."""
    script = (
        'while [ "$1" != -- ]; do mount -t tmpfs none "$1" || exit; shift; done; shift; exec "$@"'
    )
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    return ["unshare", *as_root, "--mount", "sh", "-c", script, "blind", *map(str, folders), "--"]


def kill(processes):
    """As a power cut does: none sees another die."""
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.Error):
                process.send_signal(number)
    until(lambda: not any(map(is_running, processes)))


class Ray:
    def __init__(self):
        if not shutil.which("unshare") or subprocess.call([*blind_to(), "true"]):
            assert not os.environ.get("CI"), "mount namespaces cannot be made"
            pytest.skip("needs mount namespaces")
        self.root = Path(tempfile.mkdtemp(dir="/tmp")).resolve()  # short, for Ray's sockets
        self.hosts, self.nodes = self.root / "hosts", self.root / "nodes"
        for folder in (self.hosts, self.root / "home", *(self.nodes / name for name in NODES)):
            folder.mkdir(parents=True)
        self.env = ray_environment(self.root / "home", str(self.root))
        self.running, self.address = {}, None
        self.start_head()

    def data(self, node):
        return self.nodes / node / "data"

    def _start(self, name, **parameters):
        env = {"HOME": str(self.root / "home"), "PATH": PATH, "SHELL": "/bin/sh", "LANG": "C.UTF-8"}
        env |= self.env | {"MOORAGE_DATA": str(self.data(name)), "NODE": name}
        hidden = [self.hosts, *(self.nodes / other for other in NODES if other != name)]
        with (self.root / f"{name}.log").open("ab") as log:
            self.running[name] = subprocess.Popen(
                [*blind_to(*hidden), *ray_command(node_name=name, **parameters)],
                env=env,
                cwd="/",
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        address = self.running[name].stdout.readline().strip()
        assert address, (self.root / f"{name}.log").read_text()
        return address

    def start_head(self):
        (self.root / "home/.profile").write_text(f"PATH={PATH}\n")
        same = {"gcs_server_port": int(self.address.rpartition(":")[2])} if self.address else {}
        self.address = self._start("head", num_cpus=0, **same)

    def start(self, *names):
        for name in names or NODES:
            if name not in self.running:
                size = {"num_cpus": CPUS, "memory": MEMORY_MIB * 2**20}
                self._start(name, gcs_address=self.address, labels=NODES[name], **size)

    def processes(self, name):
        """Ray's own on that node, and its relays. A keeper is not among them."""
        first = psutil.Process(self.running[name].pid)
        return [first, *first.children(recursive=True)]

    def relays(self):
        found = []
        for process in (each for name in self.running for each in self.processes(name)):
            with suppress(psutil.Error):
                is_relay = is_running(process) and "Relay" in " ".join(process.cmdline())
                found += [process] * is_relay
        return found

    def kill(self, name):
        kill(self.processes(name))
        self.running.pop(name).communicate()

    def holds(self):
        """The actors and placement groups that Ray still has."""
        script = """
import json, sys, ray, ray._private.state as state
ray.init(sys.argv[1], logging_level="ERROR")
groups = [g["name"] for g in ray.util.placement_group_table().values() if g["state"] != "REMOVED"]
print(json.dumps(groups + [a["Name"] for a in state.actors().values() if a["State"] != "DEAD"]))
"""
        env = self.env | {"HOME": str(self.root / "home")}
        command = [sys.executable, "-c", script, self.address]
        listed = subprocess.check_output(command, env=env, cwd="/", timeout=PATIENCE_S)
        return json.loads(listed.splitlines()[-1])

    def close(self):
        for name in list(self.running):
            self.kill(name)
        shutil.rmtree(self.root, ignore_errors=True)


class ClusterHost(Host):
    """Its agents, their settings and their logins are on the nodes, and hidden from it."""

    def __init__(self, root, codex_config, ray):
        self.ray, self.cluster_config, self.node_env = ray, "", {}
        super().__init__(root, codex_config, Path(tempfile.mkdtemp(dir=ray.hosts)))
        self.env |= ray.env
        self.wrapper = blind_to(self.home, self.work, ray.nodes)

    def configure(self, text="", agent="", **more):
        super().configure(text, agent, **more)
        path = self.data / "config.toml"
        settings = tomllib.loads(path.read_text())
        tables = ""
        for name, own in settings["agents"].items():
            env = own.get("env", {}) | {"HOME": str(self.home)} | self.node_env
            pairs = ", ".join(f"{key} = {json.dumps(value)}" for key, value in env.items())
            tables += f"[agents.{name}]\ncommand = {json.dumps(own['command'])}\n"
            tables += f"env = {{ {pairs} }}\n"
            tables += f'asking_mode = "{own["asking_mode"]}"\n' if "asking_mode" in own else ""
        for node in NODES:
            self.ray.data(node).mkdir(exist_ok=True)
            (self.ray.data(node) / "config.toml").write_text(tables)
        named = "".join(f"[agents.{name}]\n" for name in settings["agents"] if name != "codex")
        codex = f"[agents.codex]\ncommand = {json.dumps(settings['agents']['codex']['command'])}\n"
        cluster = f'[cluster]\naddress = "{self.ray.address}"\n{self.cluster_config}\n'
        path.write_text(f"port = 0\n{text}\n{cluster}{codex}{named}")

    def give_agents(self, **env):
        self.node_env |= env
        self.configure()

    def is_own(self, folder):
        return super().is_own(folder) or folder.startswith(f"{self.ray.nodes}/")

    def on(self, node, named=""):
        def is_there(process):
            with suppress(psutil.Error):
                in_its_folder = process.cwd().startswith(f"{self.ray.data(node)}/")
                return in_its_folder or process.environ().get("NODE") == node
            return False

        return list(filter(is_there, self.processes(named)))

    def create_on(self, node, settings=None, **placement):
        return self.create(settings, placement=Placement((node,), **placement))

    def waits_for(self, session_id):
        delay = self.client.describe(session_id).status.waiting_for
        return delay and delay.text

    def node(self, name):
        return next((each for each in self.client.nodes().nodes if each.name == name), None)

    def notices(self, session_id):
        notes = self.bodies(session_id, Status)
        return [each.text for each in notes if each.presentation == "placement"]

    def runs(self):
        return list(self.ray.nodes.glob("*/data/hosts/*/*"))

    def close(self):
        try:
            self.ray.start()
            if (self.data / "cluster.used").exists():
                self.cli("stop")
        finally:
            super().close()
            for run in self.runs():
                Run(run).end(None)
                Run(run).remove()

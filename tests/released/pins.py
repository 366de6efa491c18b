"""What the release stores and offers, as files in pinned/.

After a release, set RELEASED in the Makefile, and run `make agents` and this module. At no other
time may those files change.
"""

import json
import re
import tempfile
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from moorage.ops.scripted.model import ScriptedModel
from moorage.ops.scripted.steps import HostTool
from tests.released import installed, surface
from tests.support.host import Host, fetch
from tests.support.model import Script

PINNED = Path(__file__).with_name("pinned")
# The values of these labels say what happened to be run, and are no promise.
OPEN_LABELS = ("version", "python", "method", "code")


def pinned(name):
    return json.loads((PINNED / f"{name}.json").read_text())


def protocol(docs):
    """Another test holds the published schema to the code."""
    return surface.protocol(json.loads((docs / "protocol.schema.json").read_text()))


def metrics(host, script, docs):
    """Some series appear only with a tool call or a refusal."""
    script.on("look", HostTool("get_goal"))
    host.cli("run", "look")
    host.wire().error("describe", sessionId="no-such-session")
    described = {}
    for family in text_string_to_metric_families(fetch(f"http://{host.address}/metrics")[1]):
        pairs = {pair for sample in family.samples for pair in sample.labels.items()}
        labels = {label: [] for label, _ in sorted(pairs) if label != "le"}
        for label, value in sorted(pairs):
            if label in labels and label not in OPEN_LABELS:
                labels[label].append(value)
        if family.name.startswith("moorage_"):
            described[family.name] = {"type": family.type, "labels": labels}
    # Only a host with Ray has these. The cluster's tests hold their names to that page.
    rows = re.findall(r"(?m)^\| `(moorage_\w+)` \|([^|]*)", (docs / "cluster.md").read_text())
    for name, cell in rows:
        labels = {label: [] for label in re.findall(r"\w+", cell)}
        described[name] = {"type": "gauge", "labels": labels}
    return described


def main():
    script, docs = Script(), installed.FOLDER / "docs"
    with tempfile.TemporaryDirectory() as root, ScriptedModel(script) as model:
        host = Host(Path(root).resolve(), model.codex_config())
        host.program = installed.RELEASED
        host.configure()
        found = json.loads(installed.run_python(surface.__file__, env=host.env))
        try:
            found |= {"protocol": protocol(docs), "metrics": metrics(host.start(), script, docs)}
        finally:
            host.close()
    for name, entries in found.items():
        tight = {"separators": (",", ":"), "ensure_ascii": False}
        lines = (json.dumps({key: value}, **tight)[1:-1] for key, value in entries.items())
        (PINNED / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()

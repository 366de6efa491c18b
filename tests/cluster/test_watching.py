"""A cluster in the console and the metrics."""

import json
import re
from pathlib import Path

from playwright.sync_api import expect

from tests.console.conftest import browser, visit  # noqa: F401
from tests.ops.test_deploy import DEPLOY, check
from tests.support.browser import go, press, serious_violations
from tests.support.host import fetch, system_program

DOCS = Path(__file__).parents[2] / "docs"


def documented(page):
    return set(re.findall(r"^\| `moorage_(\w+)", (DOCS / page).read_text(), re.MULTILINE))


def test_the_console_and_the_metrics_show_nodes_waits_and_losses(host, script, ray, visit):  # noqa: F811
    host.make_repository()
    page = visit().sign_in()
    page.get_by_label("Task").fill("Say hello")
    page.get_by_label("Folder", exact=True).fill(f"file://{host.work}")
    page.get_by_label("Run on").fill("gpu")
    press(page, "Start")
    expect(page.locator(".assistant")).to_have_text("done: Say hello")
    expect(page.locator("main .facts").first).to_contain_text("on a")
    (first,) = host.client.sessions()
    host.client.close(first.session_id)
    host.client.send(host.create_on("b", cpus=3), "Too large")
    go(page, "/")
    expect(page.locator(".tile", has_text="Too large")).to_contain_text("none is that large")
    expect(page.locator(".nodes .tile", has_text="gpu=a100")).to_contain_text("0 of 2 CPUs")

    text = fetch(f"http://{host.address}/metrics")[1]
    assert check(system_program("promtool"), "check", "metrics", input=text) == ""
    served = set(re.findall(r"# TYPE moorage_(\w+)", text))
    assert served - documented("operations.md") == documented("cluster.md")
    panel = json.loads((DEPLOY / "dashboard.json").read_text())["panels"][-1]
    assert set(re.findall(r"moorage_(\w+)", json.dumps(panel))) <= documented("cluster.md")

    ray.kill("a")
    expect(page.locator(".tile", has_text="Say hello").first).to_contain_text("Node lost")
    assert serious_violations(page) == []
    ray.start("a")
    expect(page.locator(".tile", has_text="Say hello").first).to_contain_text("At rest")

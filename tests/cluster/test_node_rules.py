"""Approval rules for a session whose files the host cannot see."""

from moorage.ops.client import Approval
from moorage.ops.scripted.steps import Patch
from tests.support.host import READ_ONLY
from tests.support.rules import allow, deny, write_rules


def test_links_are_followed_on_the_node(host, script, ray):
    own = ray.nodes / "a" / "ruled"
    for name in ("docs", "keys"):
        (own / name).mkdir(parents=True)
    (own / "docs/link").symlink_to(own / "keys")
    write_rules(host, allow(path=f"{own}/docs/**"), deny(path=f"{own}/keys/**"))
    names = ("docs/a", "docs/link/b", "c/d")
    script.on("go", *(Patch(f"*** Add File: {own / name}\n+one") for name in names))
    script.on("A rule of the user's…", Patch(f"*** Add File: {own / names[-1]}\n+one"))
    session = host.create_on("a", READ_ONLY)

    (prompt,) = host.ask(session, "go").waiting

    decisions = [each.ruling and each.ruling.decision for each in host.bodies(session, Approval)]
    assert decisions == ["allow", "deny", None]
    assert [each.pattern for each in host.client.offer_rules(prompt).rules] == [f"{own}/c/**"]

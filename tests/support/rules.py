"""Approval rules for tests."""

from moorage.events.model.rules import Rule
from moorage.events.text.rule_wording import as_toml


def allow(command=None, **more):
    return Rule("allow", command, **more)


def deny(command=None, **more):
    return Rule("deny", command, **more)


def ask(command=None, **more):
    return Rule("ask", command, **more)


def write_rules(host, *rules):
    (host.data / "rules.toml").write_text(as_toml(rules))
    return host

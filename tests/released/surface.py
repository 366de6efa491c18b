"""Describes, as JSON, what the installed Moorage stores and offers.

The released commit runs this file too, so it imports nothing from the tests.
"""

import importlib.util
import inspect
import json
from importlib.metadata import distribution

import msgspec
import typer

from moorage.ops import client

_SAYS_THE_SHAPE = {"$ref", "type", "enum", "anyOf", "required", "default"}


def records():
    """Of a session's log. The release has their type in another module."""
    is_released = importlib.util.find_spec("moorage.events.facts") is not None
    module = "moorage.events.facts" if is_released else "moorage.events.decider.schema"
    (record,), definitions = msgspec.json.schema_components(
        [importlib.import_module(module).Commit]
    )
    return outline(json.loads(json.dumps({"record": record} | definitions)))


def protocol(schema):
    methods = {
        f"{name} {part}": node
        for name, parts in schema["methods"].items()
        for part, node in parts.items()
    }
    notifications = {f"{name} notification": node for name, node in schema["notifications"].items()}
    return outline(methods | notifications | schema["$defs"])


def outline(named):
    """JSON Schemas without their prose and their bounds."""
    return {name: _outline(node) for name, node in named.items()}


def _outline(node):
    kept = {key: value for key, value in node.items() if key in _SAYS_THE_SHAPE}
    for key in ("anyOf", "prefixItems"):
        if key in node:
            kept[key] = list(map(_outline, node[key]))
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            kept[key] = _outline(node[key])
    if "properties" in node:
        kept["properties"] = outline(node["properties"])
    return kept


def commands():
    (script,) = distribution("moorage").entry_points.select(group="console_scripts")
    app = importlib.import_module(script.module).app
    return dict(_commands("moorage", typer.main.get_command(app)))


def _commands(name, command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    described = {f"argument {at}": _takes(each) for at, each in enumerate(arguments, 1)}
    for option in (each for each in command.params if each not in arguments):
        described |= dict.fromkeys((*option.opts, *option.secondary_opts), _takes(option))
    yield name, described
    for word, each in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", each)


def _takes(param):
    """What may be given, and whether it must be."""
    if getattr(param, "is_flag", False):
        return ["no value"]
    values = [str(getattr(each, "value", each)) for each in getattr(param.type, "choices", ())]
    several = ["several"] if param.multiple or param.nargs == -1 else []
    return [*(values or ["any value"]), *several, *(["required"] if param.required else [])]


def library():
    described = {}
    for name in client.__all__:
        kind = getattr(client, name)
        bases = [each.__name__ for each in kind.__mro__[1:] if each.__name__ in client.__all__]
        described[name] = {"is": bases}
        if not issubclass(kind, Exception):
            described[name]["params"] = _params(kind)
        for attribute, value in inspect.getmembers(kind):
            if attribute.startswith("_") or hasattr(Exception, attribute):
                continue
            if inspect.isfunction(value):
                described[f"{name}.{attribute}"] = {"is": [_sort(value)], "params": _params(value)}
            elif isinstance(value, property):
                described[f"{name}.{attribute}"] = {"is": ["attribute"]}
    return described


def _sort(function):
    if inspect.iscoroutinefunction(function):
        return "coroutine"
    return "async generator" if inspect.isasyncgenfunction(function) else "function"


def _params(function):
    described = {}
    for at, param in enumerate(inspect.signature(function).parameters.values()):
        described[param.name] = {} if param.kind is param.KEYWORD_ONLY else {"at": at}
        if param.default is not param.empty:
            is_plain = isinstance(param.default, str | int | float | None)
            described[param.name]["default"] = param.default if is_plain else "…"
    return described


if __name__ == "__main__":
    print(json.dumps({"records": records(), "commands": commands(), "client": library()}))

"""Each function yields the ways in which today's description breaks with the released one."""


def in_records(released, today):
    """Today must read what was stored. The names of the types are not stored, and may change."""
    return _Schemas(released, today, is_wire=False).compare("record")


def in_protocol(released, today):
    schemas = _Schemas(released, today, is_wire=True)
    for name in released:
        if name not in today:
            yield f"{name} is gone"
        elif " " in name:
            yield from schemas.compare(name, is_sent=not name.endswith(" params"))


class _Schemas:
    def __init__(self, released, today, *, is_wire):
        self._released, self._today, self._is_wire = released, today, is_wire
        self._seen = set()

    def compare(self, name, *, is_sent=False):
        """With `is_sent`, today writes the value and the release reads it."""
        return self._union(name, self._released[name], self._today[name], is_sent)

    def _union(self, path, old, new, is_sent):
        olds, news = _members(old, self._released), _members(new, self._today)
        if "anything" in (olds if is_sent else news):
            return
        for label, (old_name, member) in olds.items():
            if label not in news:
                yield f"{path} has lost {label}"
                continue
            new_name, successor = news[label]
            # An empty result can gain fields only by getting a name of its own.
            if self._is_wire and old_name not in (new_name, "Nothing"):
                yield f"{path} is now a {new_name}, not a {old_name}"
            if old_name is None or (key := (old_name, new_name, is_sent)) not in self._seen:
                self._seen |= {key} if old_name else set()
                yield from self._member(old_name or path, member, successor, is_sent)
        if is_sent:
            yield from (f"{path} has gained {label}" for label in news if label not in olds)

    def _member(self, path, old, new, is_sent):
        was, now = set(old.get("enum", ["any value"])), set(new.get("enum", ["any value"]))
        if "enum" in new:
            yield from (f"{path} has lost {value}" for value in sorted(was - now))
        if self._is_wire and "enum" in old:
            yield from (f"{path} has gained {value}" for value in sorted(now - was))
        for key in ("items", "additionalProperties"):
            yield from self._union(f"{path}[]", old.get(key, {}), new.get(key, {}), is_sent)
        parts = old.get("prefixItems", []), new.get("prefixItems", [])
        if len(parts[0]) != len(parts[1]):
            yield f"{path} has another length"
        for at, pair in enumerate(zip(*parts, strict=False)):
            yield from self._union(f"{path}[{at}]", *pair, is_sent)
        yield from self._fields(path, old, new, is_sent)

    def _fields(self, path, old, new, is_sent):
        fields = new.get("properties", {})
        for name, field in old.get("properties", {}).items():
            if name not in fields:
                yield f"{path}.{name} is gone"
                continue
            # A field at its default is left out, so the default is part of what the data says.
            if "default" in field and not _holds(
                fields[name].get("default", ...), field["default"]
            ):
                yield f"{path}.{name} has another default"
            yield from self._union(f"{path}.{name}", field, fields[name], is_sent)
        was, now = set(old.get("required", ())), set(new.get("required", ()))
        if is_sent:
            yield from (f"{path}.{name} may be left out" for name in (was - now) & set(fields))
        else:
            yield from (f"{path}.{name} is now required" for name in now - was)


def _members(node, definitions):
    """A union's members, each with its type's name, by what tells them apart in the data."""
    if "anyOf" in node:
        return {k: v for each in node["anyOf"] for k, v in _members(each, definitions).items()}
    name = node["$ref"].rpartition("/")[2] if "$ref" in node else None
    node = definitions[name] if name else node
    if "enum" in node:
        return {"string" if isinstance(node["enum"][0], str) else "integer": (name, node)}
    field, first = next(iter(node.get("properties", {}).items()), (None, {}))
    is_tagged = len(first.get("enum", ())) == 1 and field in node.get("required", ())
    label = f"{field}={first['enum'][0]}" if is_tagged else node.get("type", "anything")
    return {label: (name, node)}


def in_commands(released, today):
    for command, params in released.items():
        if command not in today:
            yield f"{command} is gone"
            continue
        for name in params.keys() - today[command].keys():
            yield f"{command} has lost {name}"
        for name, takes in today[command].items():
            took = set(params.get(name, ()))
            if "required" in takes and "required" not in took:
                yield f"{command} now needs {name}"
            for lost in took - {"required", *takes}:
                yield f"{command} {name} no longer takes {lost}"


def in_client(released, today):
    for name, old in released.items():
        if name not in today:
            yield f"{name} is gone"
            continue
        yield from (f"{name} is no {sort}" for sort in old["is"] if sort not in today[name]["is"])
        was, now = old.get("params", {}), today[name].get("params", {})
        for param, old_way in was.items():
            if param not in now or not old_way.items() <= now[param].items():
                yield f"{name} no longer takes {param} as {old_way}"
        for param, way in now.items():
            if param not in was and "default" not in way:
                yield f"{name} now needs {param}"


def in_metrics(released, today):
    for name, old in released.items():
        if (new := today.get(name)) is None:
            yield f"{name} is gone"
        elif (old["type"], old["labels"].keys()) != (new["type"], new["labels"].keys()):
            yield f"{name} is now a {new['type']} with the labels {sorted(new['labels'])}"
        else:
            for label, values in old["labels"].items():
                for value in set(values) - set(new["labels"][label]):
                    yield f"{name} has lost {label}={value}"


def _holds(new, old):
    """A default that is an object may gain fields, like any other."""
    if isinstance(old, dict) and isinstance(new, dict) and old:
        return all(name in new and _holds(new[name], value) for name, value in old.items())
    return new == old

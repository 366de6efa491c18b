"""Finding a package's modules, so that adding one edits no list."""

from __future__ import annotations

import importlib
import pkgutil
from types import ModuleType


def modules_in(package: str) -> list[ModuleType]:
    """Imports them, in the order of their names."""
    names = (each.name for each in pkgutil.iter_modules(importlib.import_module(package).__path__))
    return [importlib.import_module(f"{package}.{name}") for name in names if name != "__main__"]

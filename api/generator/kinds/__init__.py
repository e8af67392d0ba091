"""The kinds of parameter. Each module of this package adds its KINDS."""

import importlib
import pkgutil

from .common import Kind

__all__ = ["KINDS", "Kind"]

KINDS: dict[str, Kind] = {}
for _module in pkgutil.iter_modules(__path__):
    _added = importlib.import_module(f"{__name__}.{_module.name}").KINDS
    if _twice := sorted(KINDS.keys() & _added.keys()):
        raise ValueError(f"the kinds {_twice} are defined twice")
    KINDS |= _added

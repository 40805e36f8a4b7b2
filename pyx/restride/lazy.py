"""Public names that load on first use, which keeps `import restride` quick."""

import sys
from functools import partial
from importlib import import_module

_homes: dict[str, dict[str, str]] = {}  # by package, the module that defines each name


def offer(package: str, home: str, *names: str) -> None:
    """Have a package give out these names of the module `home`."""
    _homes.setdefault(package, {}).update(dict.fromkeys(names, home))
    hooks = {"__getattr__": partial(_load, package), "__dir__": partial(_list, package)}
    vars(sys.modules[package]).update(hooks)


def _load(package: str, name: str) -> object:
    if name not in _homes[package]:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    home = import_module(_homes[package][name])
    value = home if home.__name__ == f"{package}.{name}" else getattr(home, name)
    setattr(sys.modules[package], name, value)
    return value


def _list(package: str) -> list[str]:
    return sorted({*vars(sys.modules[package]), *_homes[package]})

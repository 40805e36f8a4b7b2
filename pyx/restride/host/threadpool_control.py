"""Shows the pool to threadpoolctl, if the program imports that, whether before or after restride.

threadpoolctl has no entry points: a library must call its `register`. So this watches for the
import, which spares every other program from loading it.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from restride.host.machine import MOST_THREADS

_WATCHED = "threadpoolctl"


def _register(threadpoolctl: Any) -> None:
    if not hasattr(threadpoolctl, "register"):  # before version 3.2
        return
    pool = sys.modules["restride.host.pool"]

    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "restride"
        filename_prefixes = ("pool.",)
        check_symbols = ("restride_pool",)

        def get_num_threads(self) -> int:
            return int(pool.get_num_threads())

        def set_num_threads(self, num_threads: int) -> None:
            # The limit is meant for every library at once, so it is not ours to refuse.
            pool.set_num_threads(min(max(num_threads, 1), MOST_THREADS))

        def get_version(self) -> str:
            return str(sys.modules["restride"].__version__)

    threadpoolctl.register(Controller)


class _Loader:
    """Stands in for threadpoolctl's loader until the module has run."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _register(module)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _WATCHED:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                spec.loader = spec.loader and _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


def show_to_threadpoolctl() -> None:
    if _WATCHED in sys.modules:
        _register(sys.modules[_WATCHED])
    else:
        sys.meta_path.insert(0, _Finder())

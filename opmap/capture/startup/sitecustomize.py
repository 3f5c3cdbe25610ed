"""Runs at the start of each Python under `opmap run`, and installs a compiler's hook once the compiler is imported.

That Python may be as old as 3.6 and has no opmap. Nothing here may change what the user's command does.
"""

import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

_OPMAP = Path(__file__).parents[2]
_ALIAS = "_opmap"  # the name under which the hooks and their kit are imported


def load(path: Path) -> "Any":
    """Import one of opmap's files. Empty stand-ins for its packages keep the rest of opmap from being imported."""
    *packages, module = path.with_suffix("").relative_to(_OPMAP).parts
    for depth in range(len(packages) + 1):
        package = ModuleType(".".join([_ALIAS, *packages[:depth]]))
        package.__path__ = [str(_OPMAP.joinpath(*packages[:depth]))]
        sys.modules.setdefault(package.__name__, package)
    return import_module(f"{package.__name__}.{module}")


class _Watcher:
    """An import finder that finds nothing itself, but learns when a watched module has finished loading."""

    def __init__(self) -> None:
        self._protocol = load(_OPMAP / "capture" / "protocol.py")
        self._root = Path(os.environ[self._protocol.VARIABLE])
        lines = os.fsdecode((self._root / self._protocol.HOOKS).read_bytes()).splitlines()
        self._hooks = {name: Path(path) for name, _, path in (line.partition(" ") for line in lines)}

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name not in self._hooks:
            return None
        finders = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec and spec.loader and hasattr(spec.loader, "exec_module"):
            execute = spec.loader.exec_module

            def execute_and_install(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name and name in self._hooks:  # one loader may serve many modules
                    self.install(name)

            spec.loader.exec_module = execute_and_install  # type: ignore[method-assign]
        return spec

    def install(self, name: str) -> None:
        path = self._hooks.pop(name)
        captures = load(_OPMAP / "capture" / "captures.py").Captures(self._root, name)
        with captures.guard():
            load(path).install(sys.modules[name], captures)

    def start(self) -> None:
        (self._root / self._protocol.STARTED).touch()
        sys.meta_path.insert(0, self)
        for name in [name for name in self._hooks if name in sys.modules]:  # imported by a .pth file
            self.install(name)


def _give_way() -> None:
    """Leave sys.path as it would be without opmap, and run the sitecustomize that this file shadows."""
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
    ours = sys.modules.pop(__name__)
    try:
        import_module(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


if __name__ == "sitecustomize":
    with suppress(KeyError, OSError):  # a process that has lost the variable, or outlived opmap
        _Watcher().start()
    _give_way()

"""Runs at the start of each Python under `opmap run`, and installs a compiler's hook once the compiler is imported.

That Python may be as old as 3.6 and has no opmap. Nothing here may change what the user's command does.
"""

import os
import sys
import time
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import count
from pathlib import Path
from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from importlib.machinery import ModuleSpec
    from typing import Any

# It names a folder that has the file HOOKS: a line a hook, with the watched module and the hook's path.
VARIABLE = "OPMAP_CAPTURES"
HOOKS, STARTED, PROBLEMS = "hooks", "started", "problems"
PROFILE = "OPMAP_PROFILE"  # set to 1 if a runtime's hook is to switch profiling on
PROCESS = "process-{}"  # a file with a process's working directory and arguments, separated by NUL
STAMP = ".stamp"
_LARGEST_COPY = 2**22


def stamp(path: Path) -> str:
    """Text that changes when the file does."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


class Captures:
    """Where one hook leaves what it saw, for its collector."""

    def __init__(self, root: Path, name: str) -> None:
        self._root, self._name, self._numbers = root, name, count(1)

    def new(self) -> Path:
        """A fresh folder for one partitioning. Names sort by time, across processes. Any thread may call it."""
        with suppress(OSError, AttributeError):  # the directory may be gone, and an embedded Python has no arguments
            words = "\0".join([str(Path.cwd()), *sys.argv])
            (self._root / PROCESS.format(os.getpid())).write_bytes(os.fsencode(words))
        folder = self._root / f"{time.time():020.6f}-{os.getpid()}-{next(self._numbers):06}@{self._name}"
        folder.mkdir()
        return folder

    def write(self, path: Path, content: "str | bytes") -> None:
        """Replace a file in one step, so that a crash leaves no half of it."""
        temporary = path.with_name(path.name + ".tmp")
        temporary.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        temporary.replace(path)

    def keep(self, original: Path, copy: Path) -> None:
        """Keep a file of the command's for the collector. A large one is linked, and `session.kept` sees a change."""
        for earlier in (copy, copy.with_suffix(STAMP)):
            with suppress(FileNotFoundError):
                earlier.unlink()
        if original.stat().st_size > _LARGEST_COPY:
            for link in (os.link, os.symlink):
                with suppress(OSError):
                    link(str(original.resolve()), str(copy))
                    return self.write(copy.with_suffix(STAMP), stamp(original))
        return self.write(copy, original.read_bytes())

    @contextmanager
    def guard(self) -> "Iterator[None]":
        """Turn an exception of the hook's own into a warning, which opmap shows when the command has ended."""
        try:
            yield
        except Exception as error:
            cause = str(error).strip().rpartition("\n")[2]
            with suppress(OSError), (self._root / PROBLEMS).open("a", encoding="utf-8", errors="replace") as stream:
                stream.write(f"could not follow {self._name}: {type(error).__name__}: {cause}\n")


class _Watcher:
    """An import finder that finds nothing itself, but learns when a watched module has finished loading."""

    def __init__(self, root: Path) -> None:
        lines = os.fsdecode((root / HOOKS).read_bytes()).splitlines()
        self._root = root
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
        path, captures = self._hooks.pop(name), Captures(self._root, name)
        with captures.guard():
            # A stand-in for the hook's package, through which it can import its siblings without the rest of opmap.
            package = ModuleType(f"_opmap_{path.parent.name}")
            package.__path__ = [str(path.parent)]
            sys.modules.setdefault(package.__name__, package)
            import_module(f"{package.__name__}.{path.stem}").install(sys.modules[name], captures)

    def start(self) -> None:
        (self._root / STARTED).touch()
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
        _Watcher(Path(os.environ[VARIABLE])).start()
    _give_way()

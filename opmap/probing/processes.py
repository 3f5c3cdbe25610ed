"""Tasks in parallel processes, so that a crash or a hang costs only its own task."""

import os
import pickle
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NamedTuple

from opmap.errors import OpmapError
from opmap.running.session import confine, ending, new_process, signals_held

# It gets a folder of its own. It may yield a result early, to stand if it gets no further.
Task = Callable[[Path], Iterator[Any]]

LOG = "compiler.log"  # in that folder: its standard output and standard error
_RESULT = "result"
_MOST_WORKERS = 8


class Ending(NamedTuple):
    result: Any  # the last that the task yielded, or None
    failure: str | None = None  # how it failed, to follow a program's name
    is_crash: bool = False  # or a hang; not an error that it raised


class _Child(NamedTuple):
    number: int
    process: BaseProcess
    folder: Path
    deadline: float


def run_apart(tasks: Iterable[Task], workspace: Path, timeout: float, on_end: Callable[[], None]) -> list[Ending]:
    """Each task's ending, in the tasks' order. `timeout` is in seconds, for each."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    waiting = enumerate(tasks)
    running: list[_Child] = []
    endings: dict[int, Ending] = {}
    try:
        while True:
            while len(running) < min(cores, _MOST_WORKERS) and (following := next(waiting, None)):
                folder = Path(tempfile.mkdtemp(dir=workspace))
                process = new_process(_work, following[1], folder)
                with signals_held():
                    process.start()
                    running.append(_Child(following[0], process, folder, time.monotonic() + timeout))
            if not running:
                return [endings[number] for number in sorted(endings)]
            wait([child.process.sentinel for child in running], max(running[0].deadline - time.monotonic(), 0))
            for child in [each for each in running if not each.process.is_alive() or each.deadline <= time.monotonic()]:
                running.remove(child)
                endings[child.number] = _collect(child, timeout)
                on_end()
    finally:
        for child in running:
            child.process.kill()
            child.process.join()


@contextmanager
def silenced() -> Iterator[None]:
    """Discard what native code prints in this process."""
    with ExitStack() as stack, Path(os.devnull).open("wb") as nowhere:
        for stream in (1, 2):
            with suppress(OSError):  # it may be closed
                stack.callback(os.close, kept := os.dup(stream))
                stack.callback(os.dup2, kept, stream)
                os.dup2(nowhere.fileno(), stream)
        yield


def _collect(child: _Child, timeout: float) -> Ending:
    is_late = child.process.is_alive()
    child.process.kill()  # native code does not stop for anything less
    child.process.join()
    file, code = child.folder / _RESULT, child.process.exitcode or 0
    found: Ending = pickle.loads(file.read_bytes()) if file.exists() else Ending(None)
    child.process.close()
    shutil.rmtree(child.folder, ignore_errors=True)
    if is_late or code:
        return Ending(found.result, f"took more than {timeout:g} s" if is_late else ending(code), is_crash=True)
    return found


def _work(task: Task, folder: Path) -> None:
    """The child process."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    confine(folder / LOG, folder)
    result = None
    try:
        for result in task(folder):
            _leave(folder, Ending(result))
    except Exception as error:
        cause = str(error) if isinstance(error, OpmapError) else f"{type(error).__name__}: {error}"
        _leave(folder, Ending(result, f"failed ({' '.join(cause.split())})"))


def _leave(folder: Path, found: Ending) -> None:
    """In one step, as the process may be killed at any time."""
    (folder / "draft").write_bytes(pickle.dumps(found))
    (folder / "draft").replace(folder / _RESULT)

"""A pool of child processes that run tasks in parallel, so that a crash or a hang costs only its own task."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import wait
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from opmap import locking
from opmap.errors import OpmapError
from opmap.memory_maps import unmap
from opmap.running.children import Child, Connection, can_fork, confine
from opmap.wording import ending

if TYPE_CHECKING:
    from typing_extensions import Self

# A picklable generator function, which gets a folder of its own. It may yield a result early, to stand if it gets no
# further. It shares its process with earlier tasks, so it must reset any state of a compiler that bears on its result.
Task = Callable[[Path], Iterator[Any]]

LOG = "compiler.log"  # in that folder: its standard output and standard error
_MOST_WORKERS = 8
_STARTUP_SECONDS = 600  # for a worker to start Python and load a compiler; it counts against no task


class Ending(NamedTuple):
    result: Any  # the last that the task yielded, or None
    failure: str | None = None  # how it failed, to follow a program's name
    is_crash: bool = False  # or a hang; not an error that it raised


class _Message(NamedTuple):
    """From a worker. The first says that it is ready, and the others how far a task has come."""

    ending: Ending
    is_idle: bool


@dataclass
class _Assignment:
    number: int  # the task's position in its batch
    task: Task
    folder: Path
    result: Any = None


@dataclass
class _Worker:
    child: Child
    deadline: float
    is_ready: bool = False
    is_used: bool = False  # whether it has finished a task
    assignment: _Assignment | None = None


class Workers:
    """Processes that stay alive from task to task and from batch to batch. Use them in a `with` statement.

    `prepare` is picklable, and loads what all tasks need. The tasks' folders are made in `workspace`.
    """

    def __init__(self, workspace: Path, prepare: Callable[[], object] | None = None, most: int = _MOST_WORKERS) -> None:
        self._workspace, self._prepare = workspace, prepare
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        self._size = min(cores, most)
        self._workers: list[_Worker] = []
        self._confirmed: set[str] = set()  # errors and timeouts that a task has had in an unused worker
        if prepare and can_fork():
            with _silenced():
                prepare()  # once, for all workers to inherit

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def warm_up(self) -> None:
        """Where a worker must start Python and load the compiler, let it begin now, beside the caller's own work."""
        while len(self._workers) < self._size and not can_fork():
            self._start_worker()

    def close(self) -> None:
        while self._workers:
            self._workers.pop().child.stop()

    def run(self, tasks: Iterable[Task], timeout: float, on_end: Callable[[], None] = lambda: None) -> list[Ending]:
        """Run a batch, and return each task's ending in the tasks' order. `timeout` is in seconds, for each."""
        waiting = enumerate(tasks)
        endings: dict[int, Ending] = {}
        try:
            while busy := self._assign(waiting, timeout):
                first_deadline = min(worker.deadline for worker in busy)
                with locking.waiting():
                    wait([worker.child.connection for worker in busy], max(first_deadline - time.monotonic(), 0))
                for worker in busy:
                    if ended := self._attend(worker, timeout):
                        endings[ended[0]] = ended[1]
                        on_end()
        except BaseException:
            self.close()
            raise
        return [endings[number] for number in sorted(endings)]

    def _assign(self, waiting: Iterator[tuple[int, Task]], timeout: float) -> list[_Worker]:
        """Give a task to each idle worker while there are any. Returns the workers that have one."""
        while sum(bool(each.assignment) for each in self._workers) < self._size and (following := next(waiting, None)):
            while len(self._workers) < self._size:  # all at once, so that they load in parallel
                self._start_worker()
            idle = max((each for each in self._workers if not each.assignment), key=lambda each: each.is_ready)
            self._give(idle, *following, timeout)
        return [worker for worker in self._workers if worker.assignment]

    def _start_worker(self) -> _Worker:
        self._workers.append(_Worker(Child(_serve, self._prepare, self._workspace), 0))
        return self._workers[-1]

    def _give(self, worker: _Worker, number: int, task: Task, timeout: float) -> None:
        worker.assignment = _Assignment(number, task, Path(tempfile.mkdtemp(dir=self._workspace)))
        worker.deadline = time.monotonic() + _STARTUP_SECONDS
        if worker.is_ready:
            _begin(worker, worker.assignment, timeout)

    def _attend(self, worker: _Worker, timeout: float) -> tuple[int, Ending] | None:
        """Take in a busy worker's news. Returns its task's number and ending, once that is known."""
        assignment = worker.assignment
        if not assignment or not (found := _receive(worker, assignment, timeout)):
            return None
        is_suspect = self._may_be_inherited(found, worker)
        worker.assignment, worker.is_used = None, True
        if found.is_crash or is_suspect:
            self._workers.remove(worker)
            worker.child.stop()
        shutil.rmtree(assignment.folder, ignore_errors=True)
        if is_suspect:
            self._give(self._start_worker(), assignment.number, assignment.task, timeout)
            return None
        # All crashes read alike, so each is confirmed anew.
        if found.failure and (not found.is_crash or worker.deadline <= time.monotonic()):
            self._confirmed.add(found.failure)
        return assignment.number, found

    def _may_be_inherited(self, found: Ending, worker: _Worker) -> bool:
        """Whether an earlier task may have caused a failure, so that it must be confirmed in an unused worker."""
        return worker.is_used and found.failure is not None and found.failure not in self._confirmed


def _begin(worker: _Worker, assignment: _Assignment, timeout: float) -> None:
    worker.deadline = time.monotonic() + timeout
    with suppress(OSError):  # it has died, which the next read finds
        worker.child.connection.send((assignment.task, assignment.folder))


def _receive(worker: _Worker, assignment: _Assignment, timeout: float) -> Ending | None:
    """Read what a worker has sent. Returns None while its task goes on."""
    try:
        while worker.child.connection.poll():
            message: _Message = worker.child.connection.recv()
            if not worker.is_ready:
                worker.is_ready = True
                _begin(worker, assignment, timeout)
            elif message.is_idle:
                return message.ending._replace(result=assignment.result)
            else:
                assignment.result = message.ending.result
    except (EOFError, OSError):
        return Ending(assignment.result, ending(worker.child.wait()), is_crash=True)
    if worker.deadline <= time.monotonic():
        allowed = timeout if worker.is_ready else _STARTUP_SECONDS
        return Ending(assignment.result, f"took more than {allowed:g} s", is_crash=True)
    return None


def _serve(parent: Connection, prepare: Callable[[], object] | None, workspace: Path) -> None:
    """A worker's process. It ends when its parent does."""
    confine(Path(os.devnull), workspace)
    with suppress(Exception):  # the first task meets the same error, and reports it
        if prepare:
            prepare()
    failure = None
    while True:
        parent.send(_Message(Ending(None, failure), is_idle=True))
        task, folder = parent.recv()
        confine(folder / LOG, folder)
        failure = _perform(task, folder, parent)
        confine(Path(os.devnull), workspace)  # Windows cannot delete a file that is open
        unmap(folder)


def _perform(task: Task, folder: Path, parent: Connection) -> str | None:
    """Send each of a task's results to the parent. Returns how it failed, if it did."""
    try:
        for result in task(folder):
            parent.send(_Message(Ending(result), is_idle=False))
    except Exception as error:
        cause = str(error) if isinstance(error, OpmapError) else f"{type(error).__name__}: {error}"
        return f"failed ({' '.join(cause.split())})"
    return None


@contextmanager
def _silenced() -> Iterator[None]:
    """Discard what native code prints in this process, which has no other thread."""
    with ExitStack() as stack, Path(os.devnull).open("wb") as nowhere:
        for stream in (1, 2):
            with suppress(OSError):  # it may be closed
                stack.callback(os.close, kept := os.dup(stream))
                stack.callback(os.dup2, kept, stream)
                os.dup2(nowhere.fileno(), stream)
        yield

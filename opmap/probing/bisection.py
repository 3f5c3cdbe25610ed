"""Narrowing a failed build to the smallest subgraph that fails in the same way. It knows no format or compiler."""

import re
import tempfile
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, cast

from opmap import formats
from opmap.compilers.protocols import Builder, given_sizes
from opmap.errors import BuildError
from opmap.formats.operation import Variants
from opmap.formats.subgraphs import Subgraphs
from opmap.graph import Node
from opmap.progress import SILENT, Progress
from opmap.running.building import run_job
from opmap.running.children import trust_native_threads
from opmap.running.job import Job
from opmap.running.workers import Workers

# What differs between two builds with one cause: names in quotes, paths and numbers.
_SPECIFICS = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\S*[/\\]\S*|0x[0-9a-fA-F]+|\d+""")
_FIRST_PREFIX, _GROWTH = 8, 4  # small subgraphs build quickly, and a repeated layer fails in its first copy
_LEAST_BUILDS, _BUILDS_PER_DOUBLING = 16, 4  # the bound on the builds that thin out a subgraph


class Culprit(NamedTuple):
    """A subgraph on which the build fails as it does on the whole model."""

    operators: list[Node]  # of the source's main function, in order, without those that fold to constants
    builds: int
    is_minimal: bool  # whether leaving out any one operator ends the failure; not if the search reached its bound


def find_culprit(
    builder: Builder, job: Job, failure: BuildError, progress: Progress = SILENT, timeout: float = 600
) -> Culprit | None:
    """Narrow the failure that `run_job(builder, job)` ended with. `timeout` is in seconds, for each build.

    Returns None if no operator is the cause, as with a wrong option, or if no subgraph fails in the same way.
    """
    with Bisection(builder, job, failure, progress, timeout) as bisection:
        return bisection.run()


@dataclass(frozen=True)
class _Setup:
    """All that a child process needs."""

    builder: type[Builder]
    job: Job

    @property
    def variants(self) -> Variants:
        return cast(Variants, import_module(f"opmap.formats.{formats.recognise(self.job.source()).name}.variants"))


_Sizes = tuple[tuple[str, int], ...]  # those that the build gives to symbolic dimensions


@lru_cache(maxsize=1)  # a forked worker inherits these two results
def _sizes(setup: _Setup) -> _Sizes:
    return tuple(given_sizes(setup.builder(), setup.job).items())


@lru_cache(maxsize=1)
def _open(setup: _Setup, sizes: _Sizes) -> Subgraphs[Any]:
    return setup.variants.open_subgraphs(setup.job.source(), setup.job.model, dict(sizes))


def _load(setup: _Setup) -> Subgraphs[Any]:
    """Load the compiler and the model, in a worker."""
    return _open(setup, _sizes(setup))


def _tell_sizes(setup: _Setup, folder: Path) -> Iterator[_Sizes]:
    yield _sizes(setup)


class Bisection:
    """Use it in a `with` statement. The arguments are those of `find_culprit`."""

    def __init__(self, builder: Builder, job: Job, failure: BuildError, progress: Progress, timeout: float) -> None:
        self._setup = _Setup(type(builder), job.changed(wants_report=False))
        self._failure, self._progress, self._timeout = _signature(failure, job), progress, timeout
        self._workers = Workers(Path(job.workspace), partial(_load, self._setup), most=1)
        (sizes,) = self._workers.run([partial(_tell_sizes, self._setup)], timeout)  # keeps the compiler out of here
        self.subgraphs = _open(self._setup, sizes.result or ())
        self._found: list[int] = []
        self._verdicts: dict[frozenset[int], bool] = {}

    def __enter__(self) -> "Bisection":
        return self

    def __exit__(self, *error: object) -> None:
        self._workers.close()
        _open.cache_clear()
        _sizes.cache_clear()

    def run(self) -> Culprit | None:
        self._progress.announce("Narrowing the failure by bisection")
        found, is_minimal = smallest_failing(self.subgraphs.running, self._fails, self.subgraphs.nearest_first)
        if not found or (len(found) == 1 and self._fails([])):  # then any model would fail
            return None
        running = set(self.subgraphs.running)
        operators = [self.subgraphs.operators[at] for at in self.subgraphs.complete(found) if at in running]
        self._found = found
        return Culprit(operators, len(self._verdicts), is_minimal)

    def reproducer(self, name: str, made_up: bool) -> list[Path]:
        """The files of the subgraph that `run` found, the model first; none if it does not fail when written so."""
        path = Path(tempfile.mkdtemp(dir=self._setup.job.workspace), name)
        is_same = self._build(self._found, made_up, path)
        return sorted(path.parent.iterdir()) if is_same else []

    def _fails(self, positions: Sequence[int]) -> bool:
        key = frozenset(self.subgraphs.complete(positions))
        if key not in self._verdicts:
            self._verdicts[key] = self._build(positions)
        return self._verdicts[key]

    def _build(self, positions: Sequence[int], made_up: bool = False, path: Path | None = None) -> bool:
        """Whether a subgraph fails as the model does. Any other failure may be an artefact of the cut."""
        task = partial(_build, self._setup, positions, made_up, path)
        (ended,) = self._workers.run([task], self._timeout, self._progress.count_trial)
        return bool(ended.result == self._failure)


def _build(setup: _Setup, positions: Sequence[int], made_up: bool, path: Path | None, folder: Path) -> Iterator[str]:
    """Yield the signature of a subgraph's failure, if it fails."""
    trust_native_threads()  # this worker only cuts and forks, and a fresh Python would load the compiler each time
    path = path or folder / f"subgraph{setup.variants.SUFFIX}"
    _load(setup).write(positions, path, made_up)
    job = setup.job.changed(model=str(path), workspace=tempfile.mkdtemp(dir=folder))
    if isinstance(error := run_job(setup.builder(), job).error, BuildError):
        yield _signature(error, job)


def _signature(error: BuildError, job: Job) -> str:
    """What a failure has in common with others of the same cause. An exit without a message has it in the log."""
    last_line = error.log.strip().rpartition("\n")[2] if error.status == 1 and not error.is_explained else ""
    text = f"{str(error).splitlines()[0]} {last_line}".replace(job.model, "").replace(job.model_name, "")
    return " ".join([str(error.status), *re.findall(r"\w+", _SPECIFICS.sub("", text))])


Fails = Callable[[Sequence[int]], bool]


def smallest_failing(
    operators: Sequence[int], fails: Fails, nearest_first: Callable[[Sequence[int], int], list[int]]
) -> tuple[list[int], bool]:
    """Some of the operators that fail together, or none; and whether each of them is shown to be needed.

    The shortest failing prefix ends in an operator that is needed. Its neighbours are then added, nearest first,
    until the failure is back, and those that are not needed are dropped. Each step has logarithmically many builds.
    """
    if not (prefix := _shortest_prefix(operators, fails, _FIRST_PREFIX)):
        return [], False
    neighbourhood = _shortest_prefix(nearest_first(prefix, prefix[-1]), fails, 1)
    bound = _LEAST_BUILDS + _BUILDS_PER_DOUBLING * len(operators).bit_length()
    return _thinned(neighbourhood, fails, bound)


def _shortest_prefix(operators: Sequence[int], fails: Fails, length: int) -> list[int]:
    """Exponential search from this length, then bisection. Empty if not even all the operators fail."""
    passing, failing = 0, min(length, len(operators))
    while not fails(operators[:failing]):
        if failing == len(operators):
            return []
        passing, failing = failing, min(failing * _GROWTH, len(operators))
    shortest = bisect_left(range(failing), True, passing + 1, key=lambda length: fails(operators[:length]))
    return list(operators[:shortest])


def _thinned(operators: list[int], fails: Fails, bound: int) -> tuple[list[int], bool]:
    """Delta debugging: drop ever shorter runs of operators while the failure stays, in at most `bound` builds."""
    kept, size = sorted(operators), max(len(operators) // 4, 1)
    while len(kept) > 1:
        before = kept
        for start in range(0, len(before), size):
            if (bound := bound - 1) < 0:
                return kept, False
            dropped = set(before[start : start + size])
            if (rest := [each for each in kept if each not in dropped]) and fails(rest):
                kept = rest
        if size == 1 and kept == before:
            break
        size = max(min(size // 2, len(kept) // 4), 1)
    return kept, True

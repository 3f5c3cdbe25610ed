"""Calling a format's editor in a worker process, which keeps its crashes and its memory out of ours."""

import gc
import tempfile
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

from opmap.compilers.protocols import Builder, ProbingBuilder, given_sizes
from opmap.errors import OpmapError
from opmap.formats.editing import Anchors, Applied, Rewrite, Sizes
from opmap.inputs import open_input
from opmap.reports.proofs import Comparison
from opmap.running.job import Job
from opmap.running.workers import Task, Workers

_TIMEOUT = 3600  # seconds, for one call of the editor


class EditError(OpmapError):
    """The editor raised an error, crashed or hung."""

    def __init__(self, model_name: str, ending: str) -> None:
        super().__init__(f"{model_name}: editing the model {ending}")
        self.ending = ending


class RemoteEditor:
    """The `Editor` of `formats/editing.py`, for one job's model. It names the drafts. Call `close` to stop it."""

    def __init__(self, format_name: str, builder: Builder, job: Job) -> None:
        self._format, self._builder, self._job, self._numbers = format_name, type(builder), job, count()
        self._workers = Workers(Path(job.workspace), partial(_load, format_name, type(builder), job), most=1)
        self._folder = Path(tempfile.mkdtemp(dir=job.workspace))
        self.sizes: Sizes = {}  # known after `start`

    def warm_up(self) -> None:
        self._workers.warm_up()

    def close(self) -> None:
        self._workers.close()

    def start(self) -> tuple[Path, Anchors]:
        self.sizes = self.run(partial(_sizes, self._builder, self._job))
        path = self._new_path()
        return path, self.call("start", Path(self._job.model), path)

    def propose(self, draft: Path, wanted: Collection[str]) -> list[Rewrite]:
        return list(self.call("propose", draft, wanted, self.sizes))

    def apply(self, draft: Path, rewrites: Sequence[Rewrite]) -> tuple[Path, Anchors, list[Applied]]:
        path = self._new_path()
        anchors, results = self.call("apply", draft, rewrites, path, self.sizes)
        return path, anchors, results

    def compare(self, first: Path, draft: Path, rewritten: Collection[str]) -> Comparison:
        found: Comparison = self.call("compare", first, draft, rewritten, self.sizes)
        return found

    def save(self, draft: Path, output: Path) -> list[str]:
        return list(self.call("save", Path(self._job.model), draft, output, self.sizes))

    def cut(self, draft: Path, kept: Anchors) -> tuple[Path, Anchors]:
        """A model of some of a draft's operators, and the anchors which those have in it."""
        path = self._new_path()
        return path, self.run(partial(_cut, self._format, draft, kept, path, self.sizes))

    def call(self, function: str, *arguments: object) -> Any:
        return self.run(partial(_edit, self._format, function, arguments))

    def _new_path(self) -> Path:
        return self._folder / f"draft{next(self._numbers)}.{self._format}"

    def run(self, task: Task) -> Any:
        (ended,) = self._workers.run([task], _TIMEOUT)
        if ended.failure:
            raise EditError(self._job.model_name, ended.failure)
        return ended.result


def _editor(format_name: str) -> Any:
    return import_module(f"opmap.formats.{format_name}.fixing.editor")


def _load(format_name: str, kind: type[Builder], job: Job) -> None:
    """Where builds are forked, they inherit all this. Importing it takes longer than building a small model."""
    _editor(format_name)
    import_module("opmap.analysis")
    if isinstance(builder := kind(), ProbingBuilder):
        builder.prober(job)


def _edit(format_name: str, function: str, arguments: tuple[object, ...], folder: Path) -> Iterator[object]:
    result = getattr(_editor(format_name), function)(*arguments)
    gc.collect()  # a graph has cycles, and may hold the weights
    yield result


def _sizes(kind: type[Builder], job: Job, folder: Path) -> Iterator[dict[str, int]]:
    yield given_sizes(kind(), job)


def _cut(format_name: str, draft: Path, kept: Anchors, path: Path, sizes: Sizes, folder: Path) -> Iterator[Anchors]:
    subgraphs = import_module(f"opmap.formats.{format_name}.variants").open_subgraphs(open_input(draft), draft, sizes)
    places = {at: (node.function, node.id) for at, node in subgraphs.operators.items()}
    positions = [at for at in subgraphs.running if places[at] in kept]
    subgraphs.write(positions, path)
    members = [places[at] for at in subgraphs.complete(positions)]
    yield {(place[0], str(number)): kept[place] for number, place in enumerate(members) if place in kept}

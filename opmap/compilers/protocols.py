"""What a compiler can do for opmap. Its class inherits each protocol that it implements.

Every protocol says "not mine" in one way: its first method returns False. The others are called only after a True.
A package's `__init__.py` is imported by every command, so its methods import what they need when they are called.
"""

from __future__ import annotations

import inspect
from abc import abstractmethod
from collections.abc import Mapping as ReadOnlyDict
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from opmap.graph import Graph
    from opmap.inputs import Input
    from opmap.mapping import Mapping
    from opmap.reports.model import Report
    from opmap.running.captured import Captured
    from opmap.running.job import Job


@runtime_checkable
class Compiler(Protocol):
    title: str
    formats: tuple[str, ...]  # of the graphs that it partitions
    finding_codes: tuple[str, ...] = ()  # of its own findings
    quotes_others: bool = False  # its files may hold other compilers' messages, so their claims to those do not count


@runtime_checkable
class Matcher(Compiler, Protocol):
    """For `opmap report SOURCE PARTITIONED`."""

    @abstractmethod
    def wrote(self, partitioned: Graph) -> bool: ...

    @abstractmethod
    def match(self, source: Graph, partitioned: Graph) -> Mapping:
        """An operator that is left out is unknown, which is better than a guess."""


@runtime_checkable
class Predictor(Compiler, Protocol):
    """For `opmap report SOURCE FILE`, where the file is no graph, but says what the compiler supports."""

    @abstractmethod
    def predicts_from(self, given: Input) -> bool: ...

    @abstractmethod
    def predict(self, source: Graph, given: Input) -> Mapping: ...


@runtime_checkable
class Placer(Compiler, Protocol):
    """For `opmap report MODEL`, where the model itself or its logs and profiles tell the placements."""

    placement_record: str | None = None  # for messages: such a file, and how to get it

    @abstractmethod
    def can_place(self, model: Graph, files: list[Input]) -> bool: ...

    @abstractmethod
    def place(self, model: Graph, files: list[Input]) -> Mapping:
        """Raises NoPlacementsError if its files turn out to lack them, as a log that is not verbose does."""


@runtime_checkable
class RecordReader(Compiler, Protocol):
    """For `--log`."""

    @abstractmethod
    def is_record(self, given: Input, mapping: Mapping) -> bool:
        """Whether the compiler wrote the file. The mapping settles a log that several programs printed into."""

    @abstractmethod
    def read_records(self, files: list[Input], mapping: Mapping) -> None:
        """Add to the mapping. Inside `mapping.record.side_file()`, an unreadable file becomes a warning."""


@runtime_checkable
class ProfileReader(Compiler, Protocol):
    """For `--profile`."""

    profile_title: str  # for messages

    @abstractmethod
    def is_profile(self, given: Input) -> bool: ...

    @abstractmethod
    def read_profile(self, given: Input, mapping: Mapping) -> None:
        """Store its times with `record_times`. All records have been read by then."""


@runtime_checkable
class ListingReader(Compiler, Protocol):
    """For `opmap diff`, which takes the compiler's own printout of its placements in place of a report."""

    listing_format: str  # of the report that is read from it
    listing_limits: str  # a clause on what it cannot tell

    @abstractmethod
    def is_listing(self, given: Input) -> bool: ...

    @abstractmethod
    def read_listing(self, given: Input) -> Report: ...


@runtime_checkable
class Builder(Compiler, Protocol):
    """For `opmap compile`."""

    model_formats: tuple[str, ...]  # of the models that it compiles
    known_targets: str  # for messages
    shared_targets: tuple[str, ...] = ()  # names that it leaves to another installed compiler which knows them too
    module: str  # what must be importable
    install: str  # the command that installs it
    suffix: str  # after the model's stem, the artifact's default name
    mark: bytes | None = None  # a pattern that its artifacts hold and a source model does not; see `replacing`

    @abstractmethod
    def has_target(self, target: str) -> bool: ...

    @abstractmethod
    def build(self, job: Job) -> None:
        """Runs in a child process; see `running/job.py`. The artifact must not depend on `job.wants_report`."""


@runtime_checkable
class SplitBuilder(Builder, Protocol):
    """A builder whose child only runs the compiler, while opmap's own process does all the work on graphs.

    Vela needs this to meet its speed goal: importing networkx takes as long as compiling a small model.
    """

    @abstractmethod
    def check(self, job: Job) -> None:
        """Runs beside `build`, and ends it by raising."""

    @abstractmethod
    def finish(self, job: Job) -> None:
        """Runs after `build`, if that succeeded."""


class Prober(Protocol):
    """A loaded compiler that judges small models. Making one must start no thread."""

    is_host: bool  # whether the target is the host itself

    @property
    def sizes(self) -> ReadOnlyDict[str, int]:
        """Those that the job's options give to symbolic dimensions."""

    def refusal(self, job: Job) -> str | None:
        """None if the compiler's record shows the job's one operator offloaded; otherwise its reason, if any.

        One process makes many calls, so first reset any state that the compiler keeps from one model to the next.
        """


@runtime_checkable
class ProbingBuilder(Builder, Protocol):
    """For `opmap probe`. The model's format needs a `variants` package."""

    @abstractmethod
    def prober(self, job: Job) -> Prober: ...


@runtime_checkable
class MemoryTuner(Builder, Protocol):
    """For `opmap fix --max-memory`."""

    @abstractmethod
    def memory_options(self, sizes: ReadOnlyDict[str, int]) -> list[tuple[str, ...]]:
        """Sets of options that may bring the pools within these sizes. Each is tried after the user's own."""


@runtime_checkable
class Watcher(Compiler, Protocol):
    """For `opmap run`. The package's `hook.py` is loaded into the user's Python once that imports one of `modules`."""

    modules: tuple[str, ...]
    is_runtime: bool = False  # it partitions when an application loads a model, which a build may do only to check one

    @abstractmethod
    def collect(self, captured: Captured) -> Mapping:
        """Runs in opmap's Python. Raises an OpmapError that names the model if the build failed."""


def hook_file(watcher: Watcher) -> Path:
    return Path(inspect.getfile(type(watcher))).with_name("hook.py")


def given_sizes(builder: Builder, job: Job) -> dict[str, int]:
    """The sizes that a job's options give to symbolic dimensions. This loads the compiler, so call it in a worker."""
    return dict(builder.prober(job).sizes) if isinstance(builder, ProbingBuilder) else {}

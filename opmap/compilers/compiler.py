"""The record that describes a compiler. docs/architecture.md explains each part."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from opmap.deferred import Deferred
from opmap.inputs import Input
from opmap.reports.model import Report

if TYPE_CHECKING:
    from opmap.graph import Graph
    from opmap.mapping import Mapping
    from opmap.running.job import Job


class Driver(NamedTuple):
    """How `opmap compile` runs a compiler."""

    build: Callable[[Job], None]
    formats: tuple[str, ...]  # of the models that it compiles
    targets: str  # a regular expression for the whole of --target; `build` checks the details
    known: str  # the same, for people
    module: str  # what must be importable
    install: str  # the command that installs it
    suffix: str  # after the model's stem, the artifact's default name
    mark: bytes | None = None  # a pattern that its artifacts hold and a source model does not; see `replacing`
    prober: Deferred | None = None  # the class through which `opmap probe` asks it about single operators
    # Steps that run in opmap's own process. If they do all the work on graphs, `build` need not wait for networkx.
    check: Callable[[Job], None] | None = None  # beside `build`, which it ends by failing
    finish: Callable[[Job], None] | None = None  # after `build`, if that succeeded


class Hook(NamedTuple):
    """How `opmap run` watches a compiler.

    The package's `hook.py` is loaded into the user's Python once that has imported one of `modules`. In ours, `collect`
    then turns each `Captured` build into a mapping, or raises an OpmapError that names the model.
    """

    modules: tuple[str, ...]
    collect: Deferred
    is_runtime: bool = False  # it partitions when an application loads a model, which a build may do only to check one

    @property
    def file(self) -> Path:
        return Path(__file__).parent / self.collect.package.rpartition(".")[2] / "hook.py"


class Listing(NamedTuple):
    """A compiler's own printout of its placements, which `opmap diff` takes in place of a report."""

    format: str  # of the report that is read from it
    read: Callable[[Input], Report | None]  # None for any other file
    limits: str  # a clause on what it cannot tell


class Compiler(NamedTuple):
    """All that the rest of opmap knows of a compiler. A part that it does not support is left out."""

    title: str
    format: str  # of the graphs that it partitions
    match: Callable[[Graph, Graph], Mapping] | None = None
    wrote: Callable[[Graph], bool] = lambda partitioned: True  # the first compiler that says so does the matching
    # Adds to a mapping what the compiler's own side files record, and returns the other files.
    read_records: Callable[[Mapping, list[Input]], list[Input] | None] | None = None
    predict: Callable[[Graph, Input], Mapping] | None = None  # from a second file that is no graph
    # Fills `Mapping.measurements`, after all records have been read. False if the profile is not this compiler's.
    read_profile: Callable[[Mapping, Input], bool] | None = None
    # From one graph and the side files, of which there may be none. None if they are not this compiler's.
    # It raises NoPlacementsError for a file of its own that lacks the placements, such as a log that is not verbose.
    map_alone: Callable[[Graph, list[Input]], Mapping | None] | None = None
    placement_record: str | None = None  # for messages: a side file that `map_alone` reads, and how to get it
    finding_codes: tuple[str, ...] = ()  # of its own findings
    listing: Listing | None = None
    driver: Driver | None = None
    hook: Hook | None = None

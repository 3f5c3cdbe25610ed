"""The many-to-many relation between two graphs. It lives outside both."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from opmap.errors import OpmapError, OtherBuildError
from opmap.graph import Evidence, Node, Placement, Step, TensorType
from opmap.reports.model import Build, Estimate, Finding, RefusalKind, Report

if TYPE_CHECKING:
    from opmap.graph import Graph

# The notes on an operator that was removed for one of these reasons.
DEAD, FOLDED = "its result is not used", "folded into a constant"


@dataclass(slots=True)
class Match:
    """What became of one source operator. No placements means that it was removed."""

    evidence: Evidence
    placements: tuple[Placement, ...] = ()
    counterparts: tuple[Node, ...] = ()  # in the partitioned graph
    folded_into: Node | None = None  # in the source graph
    note: str | None = None
    mostly_host: bool = False  # it was split, and the parts that do its work are on the host

    @classmethod
    def onto(cls, evidence: Evidence, *counterparts: Node) -> "Match":
        """The match that takes its placements from its counterparts."""
        return cls(evidence, tuple(dict.fromkeys([node.placement for node in counterparts])), counterparts)


class Refusal(NamedTuple):
    """A compiler's reason for leaving an operator, in its own words. Its reader gives the class."""

    text: str
    kind: RefusalKind = "other"

    @classmethod
    def classify(cls, text: str, wording: "Wording") -> "Refusal":
        """Give a reason the first class whose pattern occurs in it, ignoring case."""
        return cls(text, next((kind for kind, words in wording.items() if re.search(words, text, re.I)), "other"))


Wording = dict[RefusalKind, str]  # for each class, a regular expression of one compiler's words for it


class Measurement(NamedTuple):
    """The time of one kernel or region for one inference; see `reports.model.Timing`."""

    name: str
    target: str
    microseconds: float | None
    members: tuple[Node, ...]  # source operators
    ticks: float | None = None


class Mismatch(NamedTuple):
    """A place where the two files contradict each other. Whoever finds it also drops the matches that it refutes."""

    cause: str  # a clause, such as "dilation is [3, 3] in the source and [1, 1] in the compiled model"
    operators: tuple[Node, ...] = ()  # in the source; none if only the partitioned graph has the operator


@dataclass
class Mapping:
    """A source operator that `matches` lacks is unknown. Compilers add their own records to the other fields."""

    source: "Graph"
    partitioned: "Graph"
    matches: dict[Node, Match] = field(default_factory=dict)
    inserted: list[Node] = field(default_factory=list)  # partitioned operators that the source has nothing for
    twins: dict[Node, Node] = field(default_factory=dict)  # source values to partitioned ones of the very same type
    stored_as: dict[Node, str] = field(default_factory=dict)  # the dtype in which a source value leaves its place
    bound: set[Node] = field(default_factory=set)  # source inputs that the compiler made constants
    reasons: dict[Node, Refusal] = field(default_factory=dict)  # by source operator
    knock_ons: dict[Node, str] = field(default_factory=dict)  # consequences of a documented rule of the compiler
    hints: dict[Node, str] = field(default_factory=dict)  # opmap's own advice, in place of a hint by comparison
    # By the name of a row of `reports.figures.FIGURES`, then by source operator.
    figures: defaultdict[str, dict[Node, float]] = field(default_factory=lambda: defaultdict(dict))
    region_cycles: dict[str, int] = field(default_factory=dict)
    trails: dict[Node, list[Step]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # about the whole report, such as unattributed reasons
    warnings: list[str] = field(default_factory=list)
    mismatches: list[Mismatch] = field(default_factory=list)
    build: Build = field(default_factory=Build)
    estimate: Estimate | None = None
    memory: dict[str, int] = field(default_factory=dict)
    measurements: list[Measurement] = field(default_factory=list)
    runs: int | None = None  # behind the measurements
    profiled_types: dict[Node, TensorType] | None = (
        None  # of source values as they ran; only MACs are counted from them
    )
    preferred: list[str] = field(default_factory=list)  # back ends in the order that the user asked for, if known
    host: str | None = None  # what runs the operators that are not offloaded
    launcher: str | None = None  # the processor that launches the host's kernels, where a compiler names one
    fix_sizes: str | None = None  # how to fix one symbolic size, with `{name}` in it, if the compiler has a flag for it
    meant_for_host: bool = False  # whether the build is known to have asked for no offloading
    integer_only: bool = False  # whether the target runs no floating-point operator
    can_probe: bool = False  # whether `opmap probe` can ask this compiler; its matcher says so
    # The compiler's own findings, from a report that still has one operator for each of `source.operators`.
    findings: Callable[["Mapping", Report], list[Finding]] = field(default=lambda mapping, report: [])

    def refuted(self) -> set[Node]:
        """The source operators that a mismatch names."""
        return {node for mismatch in self.mismatches for node in mismatch.operators}

    @contextmanager
    def side_file(self) -> Iterator[None]:
        """Around reading one: if it cannot be read, the report goes without it. One of another build is refused."""
        try:
            yield
        except OtherBuildError:
            raise
        except OpmapError as error:
            self.leave_out(error)

    def leave_out(self, error: OpmapError) -> None:
        """Warn of a side file that cannot be used."""
        self.warnings.append(f"{error}; the report is made without it")

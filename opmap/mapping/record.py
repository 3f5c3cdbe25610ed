"""What was measured or recorded of one build."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from opmap.errors import OpmapError, OtherBuildError
from opmap.graph import Node, TensorType
from opmap.mapping.arena import Arena, Overrun
from opmap.reports.model import Build, Estimate, RefusalKind, Weights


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


@dataclass
class BuildRecord:
    """A compiler fills this from its logs, summaries and profiles. Nodes are those of the source graph."""

    reasons: dict[Node, Refusal] = field(default_factory=dict)  # by source operator
    knock_ons: dict[Node, str] = field(default_factory=dict)  # consequences of a documented rule of the compiler
    hints: dict[Node, str] = field(default_factory=dict)  # opmap's own advice, in place of a hint by comparison
    # By the name of a row of `reports.figures.FIGURES`, then by source operator.
    figures: defaultdict[str, dict[Node, float]] = field(default_factory=lambda: defaultdict(dict))
    region_cycles: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # about the whole report, such as unattributed reasons
    warnings: list[str] = field(default_factory=list)
    build: Build = field(default_factory=Build)
    estimate: Estimate | None = None
    memory: dict[str, int] = field(default_factory=dict)
    arenas: dict[str, Arena] = field(default_factory=dict)  # by pool
    overrun: Overrun | None = None
    traffic: dict[str, int] = field(default_factory=dict)
    weights: Weights | None = None
    measurements: list[Measurement] = field(default_factory=list)
    runs: int | None = None  # behind the measurements
    # The types of source values as they ran. Only MACs are counted from them.
    profiled_types: dict[Node, TensorType] | None = None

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

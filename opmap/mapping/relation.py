"""The many-to-many relation between two graphs. It lives outside both."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from opmap.graph import Evidence, Node, Placement, Step
from opmap.mapping.record import BuildRecord
from opmap.mapping.traits import Traits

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


class Mismatch(NamedTuple):
    """A place where the two files contradict each other. Whoever finds it also drops the matches that it refutes."""

    cause: str  # a clause, such as "dilation is [3, 3] in the source and [1, 1] in the compiled model"
    operators: tuple[Node, ...] = ()  # in the source; none if only the partitioned graph has the operator


@dataclass
class Mapping:
    """A source operator that `matches` lacks is unknown."""

    source: "Graph"
    partitioned: "Graph"
    matches: dict[Node, Match] = field(default_factory=dict)
    inserted: list[Node] = field(default_factory=list)  # partitioned operators that the source has nothing for
    twins: dict[Node, Node] = field(default_factory=dict)  # source values to partitioned ones of the very same type
    stored_as: dict[Node, str] = field(default_factory=dict)  # the dtype in which a source value leaves its place
    bound: set[Node] = field(default_factory=set)  # source inputs that the compiler made constants
    trails: dict[Node, list[Step]] = field(default_factory=dict)
    mismatches: list[Mismatch] = field(default_factory=list)
    record: BuildRecord = field(default_factory=BuildRecord)
    traits: Traits = field(default_factory=Traits)

    def replace_with(self, better: "Mapping") -> None:
        """Become a mapping of the same source from better evidence, keeping the host's name and the warnings."""
        better.traits.host = self.traits.host
        better.record.warnings = list(dict.fromkeys([*self.record.warnings, *better.record.warnings]))
        vars(self).update(vars(better))

    def refuted(self) -> set[Node]:
        """The source operators that a mismatch names."""
        return {node for mismatch in self.mismatches for node in mismatch.operators}

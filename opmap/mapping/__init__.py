"""The result of matching: the relation between two graphs, the record of the build, and the target's traits."""

from opmap.mapping.arena import Arena, Buffer, Overrun
from opmap.mapping.record import BuildRecord, Measurement, Refusal, Wording
from opmap.mapping.relation import DEAD, FOLDED, Mapping, Match, Mismatch
from opmap.mapping.traits import Traits

__all__ = [
    "DEAD",
    "FOLDED",
    "Arena",
    "Buffer",
    "BuildRecord",
    "Mapping",
    "Match",
    "Measurement",
    "Mismatch",
    "Overrun",
    "Refusal",
    "Traits",
    "Wording",
]

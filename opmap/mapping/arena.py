"""A compiler's static memory plan for one pool: which bytes hold what, and when."""

from typing import NamedTuple

from opmap.graph import Node
from opmap.reports.model import PartKind


class Buffer(NamedTuple):
    """Bytes that are reserved from time `first` to time `last`, inclusive. Nodes are those of the source graph."""

    first: int
    last: int
    address: int
    size: int
    kind: PartKind
    # The source value that it holds. An operator that works in place adds its result, so there may be several.
    values: tuple[Node, ...] = ()
    owner: Node | None = None  # the operator whose scratch or weight buffer it is


class Arena(NamedTuple):
    buffers: list[Buffer]
    schedule: dict[int, list[Node]]  # the source operators that start at each time, and run until the next
    weights: int = 0  # the bytes of constants that lie in the same pool, outside the buffers
    host: int = 0  # the bytes that a runtime plans by itself, for the tensors outside the regions


class Overrun(NamedTuple):
    """A build that needs more of a pool than the compiler was told that it has."""

    pool: str
    used: int  # the bytes that the limit applies to
    limit: int
    option: str  # that sets the limit

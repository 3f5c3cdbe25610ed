"""The dataflow graph that every reader produces. It knows no file format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod
from typing import TYPE_CHECKING, Literal, NamedTuple

import msgspec

if TYPE_CHECKING:
    from opmap.graph.dataflow import Graph as Graph
else:

    def __getattr__(name: str) -> object:
        """`Graph` brings networkx with it, which a command that reads only saved reports does not need."""
        if name != "Graph":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from opmap.graph.dataflow import Graph

        return Graph


HOST = "host"

Evidence = Literal["tracked", "structure", "inferred", "boundary", "predicted"]
Kind = Literal[
    "operator",  # one call of a primitive operation
    "input",
    "constant",
    "projection",  # one result of its operand, which has several; `op` is the result's index
    "structure",  # control flow, or anything else that passes data on and is no operator
    "opaque",  # a region or kernel whose body the file does not show
]
LEAVES = ("input", "constant")  # the kinds that have no operands


class TensorType(NamedTuple):
    """`dtype` is spelled as in NumPy. A symbolic dimension is None, and so is the shape if the rank is unknown."""

    dtype: str
    shape: tuple[int | None, ...] | None

    @property
    def elements(self) -> int | None:
        if self.shape is None or None in self.shape:
            return None
        return prod(size or 0 for size in self.shape)


class Placement(msgspec.Struct, frozen=True, gc=False):
    """Where an operator runs. `group` numbers one call site of a composite or fused kernel, across the report."""

    target: str
    region: str | None
    composite: str | None
    group: int | None


ON_HOST = Placement(HOST, None, None, None)


class Step(msgspec.Struct, frozen=True):
    """What one compiler pass made of an operator."""

    compiler_pass: str
    became: tuple[str, ...]  # empty if the pass removed it


class KernelInfo(NamedTuple):
    """What a file tells of generated code that it calls."""

    label: str  # the part of its name that lists the operators in it
    reads: tuple[int, ...] = ()  # its operands' indices, as a depth-first walk from its results meets them
    parallel: bool = False  # whether it has loops for a CPU's threads
    device: str | None = None  # the kind of device that the code itself is marked for


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """A value and what computes it. Readers flatten tuples into `operands`, and inline each call site."""

    kind: Kind
    op: str  # for an input its name; for a constant its literal text, or "" if the file does not show its value
    operands: list["Node"] = field(default_factory=list)
    attrs: Mapping[str, str] = field(default_factory=dict)  # values as text; shared between nodes, so never changed
    type: TensorType | None = None  # None if unknown, or if there are several results
    placement: Placement = ON_HOST
    function: str = ""
    id: str = ""
    line: int = -1  # index into Graph.lines. Inlined copies of one operator share it; no other operators do
    name: str | None = None  # the front end's layer name
    path: tuple[str, ...] = ()  # the modules around it, outermost first, if the file records more than `name` shows
    tensor: str | None = None  # what identifies the value, in formats that keep names through compilation
    symbols: tuple[str | None, ...] = ()  # by axis, the name of each symbolic dimension, if any has one
    location: str | None = None  # file and line in the model's own source code
    kernel: KernelInfo | None = None
    origins: tuple[str, ...] = ()  # each `tensor` that the compiler records it as made from, the latest first
    refusal: str | None = None  # why a partitioner left it, in the compiler's own words
    region_call: int = 0  # which call of its region it runs in, from 0, where that has several call sites

    def __repr__(self) -> str:
        return f"<{self.kind} {self.id} {self.op}>"

"""The dataflow graph that every reader produces. It knows no file format."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec
import networkx as nx

from opmap.graph.rules import Rules

if TYPE_CHECKING:

    class _DiGraph(nx.DiGraph["Node"]):  # networkx's stubs leave out the tables that its subclasses fill
        _node: dict["Node", Any]
        _succ: dict["Node", dict["Node", Any]]
        _pred: dict["Node", dict["Node", Any]]
else:
    _DiGraph = nx.DiGraph

_NO_DATA: Mapping[str, object] = MappingProxyType({})  # shared by all nodes and edges; a `Node` holds its own data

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


class Kernel(NamedTuple):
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
    kernel: Kernel | None = None
    origins: tuple[str, ...] = ()  # each `tensor` that the compiler records it as made from, the latest first
    refusal: str | None = None  # why a partitioner left it, in the compiler's own words
    region_call: int = 0  # which call of its region it runs in, from 0, where that has several call sites

    def __repr__(self) -> str:
        return f"<{self.kind} {self.id} {self.op}>"


class Graph(_DiGraph):
    """One module or model, with an edge from each value to its users. Nodes are in topological order.

    networkx has one unordered edge for `add(x, x)`; operand order and repeats are in `Node.operands`.
    """

    def __init__(self, format: str = "", origin: str = "", rules: Rules | None = None) -> None:
        super().__init__()
        self.format, self.rules = format, rules or Rules()
        self.origin = origin  # the file's name, for messages only
        self.inputs: dict[str, list[Node]] = {}  # by entry function
        self.outputs: dict[str, list[Node]] = {}
        self.lines: list[str] = []  # the program as text, one statement a line, without comments
        self.glue: dict[int, str] = {}  # lines to list that are no operators, each to its function
        self.calls: dict[str, int] = {}  # how often a function runs in one inference, if not once
        self.call_sites: dict[int, tuple[int, ...]] = {}  # by group, the lines that call it, outermost first
        self.host: str | None = None  # the device that is the host, if the graph names devices
        self.graph_names: dict[str, str] = {}  # the file's own name for each function, if it differs
        self.opsets: dict[str, int] = {}  # the version of each operator set that it imports
        self.overridable: set[Node] = set()  # constants that a caller may replace, so that none is folded

    def add(self, node: Node) -> Node:
        """Add a node after its operands. This fills networkx's adjacency in a third of the time of `add_edge`."""
        users = self._succ
        self._node[node], users[node], self._pred[node] = _NO_DATA, {}, dict.fromkeys(node.operands, _NO_DATA)
        for operand in node.operands:
            users[operand][node] = _NO_DATA
        return node

    def users(self, value: Node) -> Collection[Node]:
        """The nodes that have a value as an operand, each once, in the graph's order."""
        return self._succ[value].keys()

    def results(self, call: Node) -> list[Node]:
        """The values of a call: its projections, or else itself."""
        return [user for user in self._succ[call] if user.kind == "projection"] or [call]

    def __reversed__(self) -> Iterator[Node]:
        return reversed(self._node)

    @cached_property
    def operators(self) -> list[Node]:
        return [node for node in self if node.kind == "operator"]

    @property
    def all_outputs(self) -> list[Node]:
        """Those of every entry function."""
        return [value for values in self.outputs.values() for value in values]

    @property
    def is_partitioned(self) -> bool:
        return any(node.placement != ON_HOST or node.kind == "opaque" for node in self)

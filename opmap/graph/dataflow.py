"""The graph itself. It stands apart because networkx takes longer to import than most commands take to run."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import networkx as nx

from opmap.graph import ON_HOST, Node
from opmap.graph.rules import Rules

if TYPE_CHECKING:

    class _DiGraph(nx.DiGraph[Node]):  # networkx's stubs leave out the tables that its subclasses fill
        _node: dict[Node, Any]
        _succ: dict[Node, dict[Node, Any]]
        _pred: dict[Node, dict[Node, Any]]
else:
    _DiGraph = nx.DiGraph

_NO_DATA: Mapping[str, object] = MappingProxyType({})  # shared by all nodes and edges; a `Node` holds its own data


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

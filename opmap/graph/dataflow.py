"""The graph itself. It stands apart because networkx takes longer to import than most commands take to run."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, partial
from operator import attrgetter, contains
from typing import TYPE_CHECKING, Any, TypeVar, cast

import networkx as nx

from opmap.graph import ON_HOST, Node
from opmap.graph.analyses import post_order
from opmap.graph.rules import Rules

if TYPE_CHECKING:
    _DiGraph = nx.DiGraph[Node]
else:
    _DiGraph = nx.DiGraph

_G = TypeVar("_G", bound="Graph")


class Graph(_DiGraph):
    """One module or model, with an edge from each value to its users. Nodes are in topological order.

    networkx has one unordered edge for `add(x, x)`; operand order and repeats are in `Node.operands`.
    A graph that was read from a file is frozen. Its copies, subgraphs and reversals share its nodes and its fields,
    and leave `Node.operands` as it is. A subclass's constructor must work without arguments, as networkx calls it so.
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
        """Add a node after its operands, with an edge from each."""
        if node.operands:
            self.add_edges_from([(operand, node) for operand in node.operands])
        else:
            self.add_node(node)
        return node

    def freeze(self: _G) -> _G:
        """Forbid changes to the nodes and edges, which would make `operators` and any mapping stale."""
        nx.freeze(self)
        return self

    def users(self, value: Node) -> Collection[Node]:
        """The nodes that have a value as an operand, each once, in the graph's order."""
        return self.succ[value]

    def results(self, call: Node) -> list[Node]:
        """The values of a call: its projections, or else itself."""
        return [user for user in self.successors(call) if user.kind == "projection"] or [call]

    def __reversed__(self) -> Iterator[Node]:
        return reversed(list(self))

    @cached_property
    def operators(self) -> list[Node]:
        """The operator nodes in order. The list is cached, so ask for it only once the graph is complete."""
        return [node for node in self if node.kind == "operator"]

    @property
    def all_outputs(self) -> list[Node]:
        """The outputs of every entry function."""
        return [value for values in self.outputs.values() for value in values]

    @property
    def is_partitioned(self) -> bool:
        return any(node.placement != ON_HOST or node.kind == "opaque" for node in self)

    def copy(self: _G, as_view: bool = False) -> _G:
        return self._with_fields(super().copy(as_view))

    def subgraph(self: _G, nodes: Iterable[Node] | Node | None) -> _G:
        """A view of some nodes, in the graph's order. networkx's own lists a small selection in arbitrary order."""
        return self._with_fields(nx.subgraph_view(self, filter_node=partial(contains, set(self.nbunch_iter(nodes)))))

    def reverse(self: _G, copy: bool = True) -> _G:
        return self._with_fields(super().reverse(copy))

    def _with_fields(self: _G, derived: Any) -> _G:
        """Give this graph's fields to one that networkx derived from it, which has only their defaults."""
        vars(derived).update(self._fields())
        return cast(_G, derived)

    def _fields(self) -> dict[str, Any]:
        """The attributes that this class and its subclasses add, without networkx's own and without caches."""
        return {
            name: value
            for name, value in vars(self).items()
            if not (name.startswith("_") or name in ("graph", "frozen") or hasattr(type(self), name))
        }

    def __getstate__(self) -> dict[str, Any]:
        """For `pickle` and `deepcopy`, which recurse into a node's operands unless they have met those before.

        The state therefore begins with every node that the graph refers to, each after its operands.
        """
        return {
            "operands_first": post_order([*self, *self.all_outputs], attrgetter("operands")),
            "nodes": list(self.nodes(data=True)),
            "edges": list(self.edges(data=True)),
            "graph": self.graph,
            "fields": self._fields(),
            "frozen": nx.is_frozen(self),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Graph.__init__(self)
        self.add_nodes_from(state["nodes"])
        self.add_edges_from(state["edges"])
        self.graph.update(state["graph"])
        vars(self).update(state["fields"])
        if state["frozen"]:
            self.freeze()

"""What benchmark_model's operator profile says of a model: where each node ran, and how long it took.

Its rows are the nodes on the host and the delegates' regions. XNNPACK lists its own kernels in place of its regions.
"""

import re
from collections import defaultdict

from opmap.compilers.litert import benchmark_table
from opmap.compilers.litert.benchmark_table import Row
from opmap.compilers.litert.delegates import Regions, on_nodes, target_name
from opmap.compilers.litert.hook import DEFAULT, DELEGATE
from opmap.compilers.litert.nodes import FIRST, check_node, other_model, subgraphs
from opmap.formats.tflite.schema import BUILTINS
from opmap.graph import HOST, ON_HOST, Graph, Node, Placement
from opmap.graph.analyses import live_values
from opmap.inputs import Input
from opmap.matching.mapping import Mapping, Measurement
from opmap.matching.members import kernel_members, region_members
from opmap.matching.regions import settle_regions
from opmap.wording import shorten

_ON_XNNPACK = Placement(DEFAULT, None, None, None)
# XNNPACK's kernels, and the operators that each get one of them. It may turn one kind of product into another.
_KINDS = {
    "Convolution|Deconvolution|(Dynamic )?Fully Connected|Batch Matrix Multiply": (
        "BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV"
    ),
    "Add": "ADD",
    "Average Pooling": "AVERAGE_POOL_2D",
    "Divide": "DIV",
    "HardSwish": "HARD_SWISH",
    "Max Pooling": "MAX_POOL_2D",
    "Mean": "MEAN",
    "Multiply": "MUL",
    "Resize Bilinear": "RESIZE_BILINEAR",
    "Sigmoid": "LOGISTIC",
    "Softmax": "SOFTMAX",
    "Subtract": "SUB",
}


def to_mapping(source: Graph, given: Input) -> Mapping:
    """An operator that has no row of its own was delegated."""
    tables, numbering, places = benchmark_table.read(given).tables, Regions(), dict[Node, Placement]()
    for function, rows in tables.items():
        places.update(_Table(given, source, function, rows).placements(numbering))
    mapping = on_nodes(source, places)
    for match in mapping.matches.values():
        match.evidence = "tracked" if match.placements == (ON_HOST,) else "boundary"
    if len(tables) == 1:  # each region numbers its kernels from 0, and rows with one name are merged
        starts = [row for rows in tables.values() for row in rows if row.is_kernel and row.number == 0]
        # Another delegate changes the order of the nodes, and variables add to what each must wait for.
        is_greedy = all(match.placements[0].target in (HOST, DEFAULT) for match in mapping.matches.values())
        is_greedy &= all(node.op != "VAR_HANDLE" for node in source.operators)
        settle_regions(mapping, DEFAULT, sum(row.calls for row in starts), is_greedy)
    return mapping


def measure(mapping: Mapping, given: Input) -> None:
    """Only the subgraph that was invoked counts: the time of a call includes that of its callee."""
    profile = benchmark_table.read(given)
    table = _Table(given, mapping.partitioned, *next(iter(profile.tables.items())))
    members, held = kernel_members(mapping), {**_in_regions(mapping, table), **_in_kernels(mapping, table)}
    for at, node in table.listed.items():
        placement = _placement(mapping, node) or ON_HOST
        if placement != node.placement:
            raise given.other_build(
                f"is of another run: it has {node.op} %{node.id} on the host, not on {placement.target}"
            )
        held[at] = placement.target, members[node]
    mapping.runs, mapping.measurements = profile.runs, []
    for at, row in enumerate(table.rows):
        target, nodes = held.get(at) or (DEFAULT if row.is_kernel else target_name(row.op), [])
        mapping.measurements.append(Measurement(row.name, target, row.microseconds, tuple(nodes)))


class _Table:
    """One subgraph's rows, checked against its nodes. A row is known by its place in the table."""

    def __init__(self, given: Input, graph: Graph, function: str, rows: list[Row]) -> None:
        self.given, self.graph, self.rows = given, graph, rows
        self.nodes = subgraphs(graph).get(function, [])
        self.has_names = function == FIRST  # the tool takes names from the first subgraph, whichever a node is in
        self.named = defaultdict[str | None, list[Node]](list)  # by the name of the first result
        for node in self.nodes:
            self.named[node.name].append(node)
        self.knows_all_names = all(node.name and graph.results(node) == [node] for node in self.nodes)
        self.listed: dict[int, Node] = {}  # the rows that are the model's own nodes
        self.regions: dict[int, Row] = {}
        ops = BUILTINS.union(node.op for node in self.nodes) - {DELEGATE}
        for at, row in enumerate(rows):
            op = row.op if row.op in ops else row.op.partition("/")[0]  # a kernel may add a description
            if row.is_kernel:
                continue
            if op in ops or (row.number is not None and row.number < len(self.nodes)):
                self.listed[at] = self._node(row, op)
            else:
                self.regions[at] = row
        if len(self.listed) == len(rows) and (absent := set(self.nodes) - set(self.listed.values())):
            node = min(absent, key=lambda node: int(node.id))
            raise other_model(given, graph, f"it has no delegate, and no row for {node.op} %{node.id}")

    def _names(self, row: Row) -> list[str]:
        """A tab stands for a comma in CSV."""
        return re.split(r"[,\t] ", row.outputs) if row.outputs and self.has_names else []

    def _node(self, row: Row, op: str) -> Node:
        names = self._names(row)
        found = (
            self.named[names[0] if names else None] if row.number is None else self.nodes[row.number : row.number + 1]
        )
        if len(found) == 1:
            check_node(self.given, self.graph, found[0], op)
        if len(found) != 1 or (names and found[0].name and not found[0].name.startswith(names[0])):
            raise other_model(self.given, self.graph, f"the model has no {op} that is {shorten(row.name)}")
        return found[0]

    def placements(self, numbering: Regions) -> dict[Node, Placement]:
        places = dict.fromkeys(self.listed.values(), ON_HOST)
        regions = {at: numbering.add(row.op) for at, row in self.regions.items()}
        kernels = [at for at, row in enumerate(self.rows) if row.is_kernel]
        last = {at: self._last_members(row) for at, row in self.regions.items()}
        targets = {placement.target for placement in regions.values()} | ({DEFAULT} if kernels else set())
        needed: set[Node] = set()
        for at, placement in regions.items() if all(last.values()) else ():
            found = live_values(last[at], lambda node: () if node in places or node in needed else node.operands)
            members = [node for node in found - needed if node.kind == "operator" and node not in places]
            # After XNNPACK has run, what a region needs from it looks like the region's own.
            places.update(dict.fromkeys(last[at] if kernels and kernels[0] < at else members, placement))
            needed.update(found)
        rest = [node for node in self.nodes if node not in places]
        if len(targets) == 1:
            only = next(iter(regions.values())) if len(regions) == 1 else Placement(min(targets), None, None, None)
            places.update(dict.fromkeys(rest, only))
        elif kernels and all(last.values()):
            places.update({node: _ON_XNNPACK for node in rest if node not in needed})
        return places

    def _last_members(self, row: Row) -> list[Node]:
        """The nodes that write a region's results, if names tell them all."""
        names = self._names(row)
        if self.knows_all_names and (absent := [name for name in names if not self.named[name]]):
            raise other_model(self.given, self.graph, f"the model has no tensor '{shorten(absent[0])}'")
        return [self.named[name][0] for name in names] if all(len(self.named[name]) == 1 for name in names) else []


def _placement(mapping: Mapping, node: Node) -> Placement | None:
    """Of a node of the model that ran."""
    if mapping.partitioned is not mapping.source:
        return node.placement
    return mapping.matches[node].placements[0] if node in mapping.matches else None


def _in_regions(mapping: Mapping, table: _Table) -> dict[int, tuple[str, list[Node]]]:
    """The target and members of each region's row. A vendor's delegate runs a compiled model's own regions."""
    members, found = region_members(mapping), {}
    placements = [place for node in table.nodes if (place := _placement(mapping, node)) and place != ON_HOST]
    for target in {target_name(row.op) for row in table.regions.values()}:
        rows = [at for at, row in table.regions.items() if target_name(row.op) == target]
        regions = {place for place in placements if place.target == target or mapping.partitioned.is_partitioned}
        if len(regions) == len(rows) and all(place.region for place in regions):
            for at, place in zip(rows, sorted(regions, key=_number), strict=True):
                found[at] = place.target, members[place.region]
    return found


def _in_kernels(mapping: Mapping, table: _Table) -> dict[int, tuple[str, list[Node]]]:
    """XNNPACK keeps the order of a region's nodes, so they pair with its kernels of a kind if there are as many."""
    places = {node: place for node in table.nodes if (place := _placement(mapping, node)) and place.target == DEFAULT}
    found = {}
    for kernel, ops in _KINDS.items():
        rows = [at for at, row in enumerate(table.rows) if row.is_kernel and re.match(rf"({kernel}) \(", row.op)]
        nodes = sorted((node for node in places if node.op in ops.split()), key=lambda node: _number(places[node]))
        is_ordered = len(nodes) == 1 or all(places[node].region for node in nodes)
        if is_ordered and len(rows) == len(nodes) == sum(table.rows[at].calls for at in rows):
            found.update({at: (DEFAULT, [node]) for at, node in zip(rows, nodes, strict=True)})
    return found


def _number(placement: Placement) -> int:
    return int((placement.region or "0").rpartition("#")[2])

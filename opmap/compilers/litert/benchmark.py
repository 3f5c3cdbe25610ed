"""What benchmark_model's operator profile says of a model: where each node ran, and how long it took.

Its rows are the nodes on the host and the delegates' regions. XNNPACK and the GPU delegates list their own kernels.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from math import inf

from opmap.compilers.litert import benchmark_table, kernels
from opmap.compilers.litert.benchmark_table import Profile, Row
from opmap.compilers.litert.delegates import GPUS, Regions, is_flex, on_nodes, target_name
from opmap.compilers.litert.hook import DEFAULT, DELEGATE
from opmap.compilers.litert.nodes import FIRST, check_node, other_model, subgraphs
from opmap.formats.tflite.schema import BUILTINS
from opmap.graph import HOST, ON_HOST, Graph, Node, Placement
from opmap.graph.analyses import grouped, live_values
from opmap.inputs import Input
from opmap.mapping import Mapping, Measurement
from opmap.mapping.measurements import record_times
from opmap.matching.members import kernel_members, region_members
from opmap.matching.regions import settle_regions
from opmap.wording import count, shorten


def to_mapping(source: Graph, given: Input) -> Mapping:
    """An operator that has no row of its own was delegated."""
    profile, numbering = benchmark_table.read(given), Regions()
    tables = [_Table(given, source, profile, function) for function in profile.tables]
    mapping = on_nodes(source, {node: place for table in tables for node, place in table.placements(numbering).items()})
    for match in mapping.matches.values():
        match.evidence = "tracked" if match.placements == (ON_HOST,) else "boundary"
    if len(tables) == 1:
        # Another delegate changes the order of the nodes, and variables add to what each must wait for.
        is_greedy = tables[0].targets == {DEFAULT}
        is_greedy &= all(node.op != "VAR_HANDLE" and not is_flex(node) for node in source.operators)
        for target in tables[0].targets:
            settle_regions(mapping, target, tables[0].count_regions(target), is_greedy)
    if unplaced := sum(node not in mapping.matches for table in tables for node in table.nodes):
        mapping.record.notes.append(
            f"The profile does not show which delegate took {count(unplaced, 'operator')}; "
            "benchmark_model's runtime information does."
        )
    return mapping


def measure(mapping: Mapping, given: Input) -> None:
    """Only the subgraph that was invoked counts: the time of a call includes that of its callee."""
    profile = benchmark_table.read(given)
    table = _Table(given, mapping.partitioned, profile, next(iter(profile.tables)))
    members, held = kernel_members(mapping), {**_in_regions(mapping, table), **_in_kernels(mapping, table)}
    for at, nodes in {**{at: [node] for at, node in table.listed.items()}, **table.flex}.items():
        for node in nodes:
            if (placement := _placement(mapping, node) or ON_HOST) != node.placement:
                raise given.other_build(
                    f"is of another run: it has {node.op} %{node.id} on the host, not on {placement.target}"
                )
        held[at] = nodes[0].placement.target if nodes else HOST, [each for node in nodes for each in members[node]]
    # A region's row includes its kernels, and the time for which they were queued.
    itemised = {at for at, row in table.regions.items() if target_name(row.op) in table.kernels.values()}
    measurements = []
    for at, row in enumerate(table.rows):
        if at not in itemised:
            target, nodes = held.get(at) or (target_name(row.op), [])
            measurements.append(Measurement(row.name, target, row.microseconds, tuple(nodes)))
    total = profile.inference
    if total is None and itemised:
        inner = {target_name(table.rows[at].op) for at in itemised}
        outer = sum(row.microseconds for at, row in enumerate(table.rows) if table.kernels.get(at) not in inner)
        total = max(outer, sum(each.microseconds or 0 for each in measurements))
    record_times(mapping, given.name, measurements, profile.runs, total)


class _Table:
    """One subgraph's rows, checked against its nodes. A row is known by its place in the table."""

    def __init__(self, given: Input, graph: Graph, profile: Profile, function: str) -> None:
        self.given, self.graph, self.rows = given, graph, profile.tables[function]
        self.nodes = subgraphs(graph).get(function, [])
        self.has_names = function == FIRST  # the tool takes names from the first subgraph, whichever a node is in
        self.named = defaultdict[str | None, list[Node]](list)  # by the name of the first result
        for node in self.nodes:
            self.named[node.name].append(node)
        self.knows_all_names = all(node.name and graph.results(node) == [node] for node in self.nodes)
        self.listed: dict[int, Node] = {}  # the rows that are the model's own nodes
        self.regions: dict[int, Row] = {}
        self.flex: dict[int, list[Node]] = {}  # the rows of the Flex delegate, with their operators
        ops = BUILTINS.union(node.op for node in self.nodes) - {DELEGATE}
        for at, row in enumerate(self.rows):
            op = row.op if row.op in ops else row.op.partition("/")[0]  # a kernel may add a description
            if row.is_kernel:
                continue
            if op in ops or (row.number is not None and row.number < len(self.nodes)):
                self.listed[at] = self._node(row, op)
            elif target_name(op) == HOST:
                self.flex[at] = self._flex_members(row)
            else:
                self.regions[at] = row
        with_rows = {target_name(row.op) for row in self.regions.values()}
        self.kernels = kernels.kernel_targets(self.rows, with_rows & GPUS or profile.delegates - with_rows)
        self.targets = with_rows | set(self.kernels.values())
        self.on_host = {*self.listed.values(), *(filter(is_flex, self.nodes) if self.flex else ())}
        if not self.targets and (absent := set(self.nodes) - self.on_host):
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

    def _flex_members(self, row: Row) -> list[Node]:
        found = live_values(self._last_members(row), lambda node: node.operands if is_flex(node) else ())
        found -= {node for earlier in self.flex.values() for node in earlier}
        return sorted((node for node in found if node.kind == "operator" and is_flex(node)), key=lambda n: int(n.id))

    def count_regions(self, target: str) -> int:
        """Where only kernels are listed, each region numbers its own from 0, and rows with one name are merged."""
        starts = [self.rows[at] for at, owner in self.kernels.items() if owner == target and self.rows[at].number == 0]
        return sum(target_name(row.op) == target for row in self.regions.values()) or sum(row.calls for row in starts)

    def placements(self, numbering: Regions) -> dict[Node, Placement]:
        places = {node: ON_HOST for node in self.nodes if node in self.on_host}
        regions = {at: numbering.add(row.op) for at, row in self.regions.items()}
        last = {at: self._last_members(row) for at, row in self.regions.items()}
        only_kernels = self.targets - {placement.target for placement in regions.values()}
        first_kernel = min(
            (at for at, target in self.kernels.items() if target in only_kernels), default=len(self.rows)
        )
        needed: set[Node] = set()
        for at, placement in regions.items() if all(last.values()) else ():
            found = live_values(last[at], lambda node: () if node in places or node in needed else node.operands)
            members = [node for node in found - needed if node.kind == "operator" and node not in places]
            # Once a delegate that lists only kernels has run, what a region needs from it looks like its own.
            places.update(dict.fromkeys(last[at] if first_kernel < at else members, placement))
            needed.update(found)
        possible = self._possible_targets()
        by_target = grouped(regions.values(), lambda placement: placement.target)
        for node in [node for node in self.nodes if node not in places]:
            targets = possible[node] if len(self.targets) > 1 else self.targets
            if regions and all(last.values()) and only_kernels and node not in needed:
                targets = only_kernels & targets or only_kernels
            if len(targets) == 1:
                own = by_target.get(min(targets), [])
                places[node] = own[0] if len(own) == 1 else Placement(min(targets), None, None, None)
        return places

    def _possible_targets(self) -> dict[Node, set[str]]:
        """The delegates that ran after the host's nodes that a node needs, and before those that need it."""
        owners = {at: target_name(row.op) for at, row in self.regions.items()} | self.kernels
        first = {target: at for at, target in sorted(owners.items(), reverse=True)}
        last = {target: at for at, target in sorted(owners.items())}
        # A row that was called again may have run at any later time.
        last |= {target: len(self.rows) for at, target in owners.items() if self.rows[at].calls > 1}
        position = {node: at for at, node in self.listed.items()}

        def latest(nodes: Iterable[Node], others: Callable[[Node], Iterable[Node]], sign: int) -> dict[Node, float]:
            found: dict[Node, float] = {}
            for node in nodes:
                own = sign * position[node] if node in position else -inf
                found[node] = max([own, *(found[other] for other in others(node))])
            return found

        after = latest(self.graph, lambda node: node.operands, 1)
        before = latest(reversed(self.graph), self.graph.users, -1)
        return {
            node: {target for target in self.targets if last[target] > after[node] and first[target] < -before[node]}
            for node in self.nodes
        }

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
    """The target of each kernel's row, and its members where they are certain."""
    found = {}
    for target, positions in grouped(table.kernels, table.kernels.__getitem__).items():
        rows = {at: table.rows[at] for at in positions}
        places = {node: at for node in table.nodes if (at := _placement(mapping, node)) and at.target == target}
        members: dict[int, list[Node]] = {}
        if target == DEFAULT:
            nodes = sorted(places, key=lambda node: _number(places[node]))
            members = kernels.xnnpack_members(rows, nodes, all(place.region for place in places.values()))
        elif table.count_regions(target) == 1:
            members = kernels.gpu_members(rows, list(places))
        found.update({at: (target, members.get(at, [])) for at in rows})
    return found


def _number(placement: Placement) -> int:
    return int((placement.region or "0").rpartition("#")[2])

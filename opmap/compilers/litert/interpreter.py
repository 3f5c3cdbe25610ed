"""Which delegate took which node, from what the Python interpreter lists.

It lists the model's nodes and, after them, a node for each region, with the tensors that cross the region's boundary.
A region's members are the nodes between its inputs and its outputs.
"""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from opmap.compilers.litert.delegates import Regions, is_flex, on_nodes
from opmap.compilers.litert.hook import DEFAULT, DELEGATE
from opmap.compilers.litert.nodes import FIRST
from opmap.graph import ON_HOST, Graph, Placement
from opmap.mapping import Mapping, Match
from opmap.reports.model import Build
from opmap.wording import count


class RuntimeNode(Struct):
    """A tensor is its index, and -1 if it was left out."""

    name: str
    inputs: list[int]
    outputs: list[int]
    added_by: str  # a delegate or its library; empty for the model's own nodes


class Record(Struct):
    """What `hook.describe` gives."""

    nodes: list[RuntimeNode]
    outputs: list[int]
    package: str
    version: str


def to_mapping(source: Graph, record: Record) -> Mapping:
    mapping, found = on_nodes(source, {}), placements(record)
    # TensorFlow applies Flex unasked, as it does XNNPACK, so the record does not tell their regions apart.
    found.update({int(node.id): (ON_HOST,) for node in source.operators if node.function == FIRST and is_flex(node)})
    for node in source.operators:
        if node.function == FIRST and (places := found.get(int(node.id))):
            mapping.matches[node] = Match("boundary", places, (node,))
    if hidden := sum(node.function != FIRST for node in source.operators):
        mapping.record.notes.append(
            f"Python's interpreter shows only the first subgraph, which leaves {count(hidden, 'operator')} unknown; "
            "benchmark_model's runtime information has all."
        )
    version = record.version if record.package == "ai_edge_litert" else f"({record.package} {record.version})"
    targets = dict.fromkeys(place.target for places in found.values() for place in places if place != ON_HOST)
    mapping.record.build = Build(compiler=f"LiteRT {version}", target=",".join(targets) or None)
    mapping.traits.can_probe = targets.keys() <= {DEFAULT}
    return mapping


def placements(record: Record) -> dict[int, tuple[Placement, ...]]:
    """By the index of each of the model's nodes, where it runs, if that is certain."""
    walk = _Walk(record)
    walk.follow(record.outputs, ON_HOST)
    for placement, region in walk.regions.items():
        walk.follow(region.inputs, ON_HOST)
        walk.follow(region.outputs, placement)
    walk.place_unused()
    own = [index for index, node in enumerate(record.nodes) if not node.added_by]
    found = {index: [walk.places.get(part) for part in walk.parts(index)] for index in own}
    return {index: tuple(dict.fromkeys(filter(None, places))) for index, places in found.items() if all(places)}


class _Walk:
    def __init__(self, record: Record) -> None:
        numbering = Regions()
        regions = {numbering.add(node.added_by): node for node in record.nodes if node.name == DELEGATE}
        self.regions = {placement: node for placement, node in regions.items() if placement != ON_HOST}
        self.nodes = {index: node for index, node in enumerate(record.nodes) if node.name != DELEGATE}
        # The interpreter appends the body of a composite that it inlines, so the last writer is the one that runs.
        self.writers = {tensor: index for index, node in self.nodes.items() for tensor in node.outputs}
        self.exported = {tensor for region in self.regions.values() for tensor in region.outputs}
        self.importers: defaultdict[int, set[Placement]] = defaultdict(set)
        for placement, region in self.regions.items():
            for tensor in region.inputs:
                self.importers[tensor].add(placement)
        self.places: dict[int, Placement] = {}

    def follow(self, tensors: Iterable[int], placement: Placement) -> None:
        """Place the nodes that compute these tensors, back to where values enter from elsewhere."""
        pending = list(tensors)
        while pending:
            tensor = pending.pop()
            enters = tensor in self.exported if placement == ON_HOST else placement in self.importers[tensor]
            if not enters and tensor in self.writers and (index := self.writers[tensor]) not in self.places:
                self.places[index] = placement
                pending += self.nodes[index].inputs

    def place_unused(self) -> None:
        """A node that no result needs, such as ASSIGN_VARIABLE, can only be where all its inputs are at hand."""
        possible: dict[int, set[Placement]] = {}
        for index, node in self.nodes.items():
            if index in self.places or self.parts(index) != [index]:
                continue
            options = [self._holders(tensor, possible) for tensor in node.inputs if tensor >= 0]
            # Only the interpreter can run a node without tensors, which is CALL_ONCE.
            anywhere = {ON_HOST, *self.regions} if node.outputs else {ON_HOST}
            possible[index] = set.intersection(*options) if options else anywhere
            if len(possible[index]) == 1:
                (self.places[index],) = possible[index]
                self.follow(node.inputs, self.places[index])

    def _holders(self, tensor: int, possible: dict[int, set[Placement]]) -> set[Placement]:
        writer = self.writers.get(tensor, -1)
        at_writer = {self.places[writer]} if writer in self.places else possible.get(writer, {ON_HOST})
        return at_writer | self.importers[tensor] | ({ON_HOST} if tensor in self.exported else set())

    def parts(self, index: int) -> list[int]:
        """The nodes that run for one of the model's: itself, or its inlined body."""
        node, found = self.nodes[index], dict[int, None]()
        pending = list(node.outputs)
        while pending:
            tensor = pending.pop()
            writer = self.writers.get(tensor, index)
            if tensor not in node.inputs and writer > index and self.nodes[writer].added_by and writer not in found:
                found[writer] = None
                pending += self.nodes[writer].inputs
        return list(found) or [index]

"""A model as a cut sees it: the operators of the main function, and the tensors that may pass between two files."""

from collections.abc import Collection, Mapping
from itertools import pairwise
from math import prod

from opmap.graph import Graph, Node
from opmap.graph.analyses import post_order, producer
from opmap.reports.model import Operator, Tensor
from opmap.reports.sizes import tensor_bytes

_NOMINAL_SIZE = 64  # of a symbolic dimension, and of the sum in a product of unknown size
_NOMINAL_SHAPE = (2**20,)  # of a tensor of unknown rank, which makes a poor input
_HANDLES = ("resource", "variant")  # types that mean something only inside one interpreter


class Units:
    """A unit is a live operator of the main function, with the operators in its bodies.

    Two kinds of operator are no units, since each part gets its own copy: those that compute constants, and
    dequantisations, without which a quantised operator would be a float one.
    """

    def __init__(self, source: Graph, placed: Mapping[Node, Operator], target: str, refused: Collection[Node]) -> None:
        self._source, self._placed, self._main = source, placed, next(iter(source.inputs))
        self._owners = _owners(source, self._main)
        self._accepted = _accepted(source, placed, target).difference(refused)
        self._refused = refused
        self.copied: set[Node] = set()
        self.readers: dict[Node, list[Node | None]] = {}  # by value; None is the model's caller
        self.fused: set[Node] = set()  # the values inside a fused kernel
        # By unit, in topological order: its neighbours that cannot be in a later part, and those not in an earlier.
        self.earlier: dict[Node, list[Node]] = {}
        self.later: dict[Node, list[Node]] = {}
        self._connect(*self._trace())

        self.offloaded = set(self.earlier)  # the units that the region may hold
        self.macs, self.elements = dict.fromkeys(self.earlier, 0), dict.fromkeys(self.earlier, 0)
        for node, unit in self._owners.items():
            if unit in self.macs and node not in self._accepted:
                self.offloaded.discard(unit)
            elif unit in self.macs and placed[node].status != "removed":
                self.macs[unit] += guess_macs(source, node, placed[node])
                self.elements[unit] += _elements(source, node)

    def maker(self, value: Node) -> Node | None:
        """None for an input of the model."""
        return self._owners.get(producer(value))

    def bytes(self, value: Node) -> int:
        dtype = value.type.dtype if value.type else None
        return tensor_bytes(Tensor("result", dtype=dtype, shape=_shape(value))) or prod(_shape(value))

    def _trace(self) -> tuple[dict[Node, list[Node]], list[Node]]:
        """The values that each unit reads, and those that the caller does, seen through the copied operators."""
        outputs = self._source.outputs[self._main]
        output_makers = set(map(producer, outputs))
        origins: dict[Node, list[Node]] = {}
        reads: dict[Node, list[Node]] = {}
        for node in self._source:
            read = [value for operand in node.operands for value in origins[operand]]
            if node.kind == "input":
                origins[node] = [node] if node.function == self._main else []
            elif node.kind == "projection" and read == node.operands:
                origins[node] = [node]
            elif node not in self._owners:
                origins[node] = read
            elif (copy_reads := self._reads_of_copy(node, read)) is not None:
                self.copied.add(node)
                origins[node] = copy_reads
                if node in output_makers:
                    reads[node] = copy_reads
            else:
                origins[node] = [node]
                reads.setdefault(self._owners[node], []).extend(read)
        return reads, outputs

    def _reads_of_copy(self, node: Node, read: list[Node]) -> list[Node] | None:
        """What a copy of an operator would read when the model runs. None if the operator is not to be copied."""
        rules, status = self._source.rules, self._placed[node].status
        if node.function != self._main or node.op in rules.random or node.op in rules.stateful or node in self._refused:
            return None
        if status == "host" and node.operands and not self._accepted.isdisjoint(self._users(node)):
            return None  # the accelerator takes its result, but not the operator
        role = rules.macs.role(node.op)
        if role == "shape-reader" and status == "removed":
            is_static = all(each.type and each.type.elements is not None for each in node.operands)
            return [] if is_static else None
        is_constant = not read and (node.operands or rules.macs.is_free(node.op))
        return read if is_constant or role == "dequantize" else None

    def _users(self, node: Node) -> list[Node]:
        return [user for result in self._source.results(node) for user in self._source.users(result)]

    def _connect(self, reads: dict[Node, list[Node]], outputs: list[Node]) -> None:
        has_state = any(node.type and node.type.dtype == "resource" for node in self._source)
        stateful = [unit for unit in reads if has_state and unit.op in self._source.rules.stateful]

        def makers(values: list[Node]) -> list[Node]:
            return [maker for maker in map(self.maker, values) if maker in reads]

        live = set(post_order([*makers(outputs), *stateful], lambda unit: makers(reads[unit])))
        self.earlier = {unit: [] for unit in reads if unit in live}
        self.later = {unit: [] for unit in self.earlier}
        for unit in self.earlier:
            for value in dict.fromkeys(reads[unit]):
                if (maker := self.maker(value)) is not unit:
                    self.readers.setdefault(value, []).append(unit)
                    if maker:
                        self._link(maker, value, unit)
        for value in outputs:
            self.readers.setdefault(value, []).append(None)
        for first, second in pairwise(stateful):
            self._order(first, second)
            self._order(second, first)

    def _order(self, first: Node, second: Node) -> None:
        self.earlier[second].append(first)
        self.later[first].append(second)

    def _link(self, maker: Node, value: Node, reader: Node) -> None:
        self._order(maker, reader)
        if not value.type or value.type.dtype in _HANDLES:  # no file can declare it as an input
            self._order(reader, maker)
        placements = self._placed[maker].placements
        if placements and placements[0].group is not None and placements == self._placed[reader].placements:
            self.fused.add(value)


def guess_macs(source: Graph, node: Node, operator: Operator) -> int:
    """An operator's MACs, or a guess for a convolution or product of unknown size."""
    if operator.macs is None and source.rules.macs.known(node.op):
        return _NOMINAL_SIZE * _elements(source, node)
    return operator.macs or 0


def _owners(source: Graph, main: str) -> dict[Node, Node]:
    """Each operator's unit. A reader puts an inlined body just before its caller, and other functions at the end."""
    owners: dict[Node, Node] = {}
    unit = None
    for node in reversed(source.operators):
        if unit := node if node.function == main else unit:
            owners[node] = unit
    return owners


def _accepted(source: Graph, placed: Mapping[Node, Operator], target: str) -> set[Node]:
    """The operators that ran wholly on the target, and those that were removed without the help of one that did not."""
    accepted = {node for node, each in placed.items() if {place.target for place in each.placements} == {target}}
    behind = [node for node in source.operators if node not in accepted and placed[node].status != "removed"]
    ids, calls = {(node.function, node.id) for node in behind}, {(node.op, *node.operands) for node in behind}
    for node, each in placed.items():
        is_merged = (node.function, each.folded_into) in ids or (node.op, *node.operands) in calls
        if each.status == "removed" and not is_merged:
            accepted.add(node)
    return accepted


def _elements(source: Graph, node: Node) -> int:
    values = (*node.operands[:1], *([node] if node.type else source.results(node)))
    return max([1, *[prod(_shape(value)) for value in values if value.type]])


def _shape(value: Node) -> tuple[int, ...]:
    if not value.type or value.type.shape is None:
        return _NOMINAL_SHAPE
    return tuple([_NOMINAL_SIZE if size is None else size for size in value.type.shape])

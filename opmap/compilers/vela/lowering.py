"""One subgraph's operators as the steps that Regor schedules. Where it makes copies decides their order."""

from collections.abc import Container
from dataclasses import dataclass
from math import prod

from opmap.graph import Graph, Node
from opmap.graph.analyses import depth_first, post_order, producer
from opmap.graph.vocabulary import name_set

VIEWS = name_set("EXPAND_DIMS RESHAPE SQUEEZE")  # vanish, unless their operand has to be copied
SLICES = name_set("SLICE SPLIT SPLIT_V STRIDED_SLICE UNPACK")  # a copy for each result that is not read in place
JOINS = name_set("CONCATENATION PACK")  # a copy for each operand that is not written in place
STAGED = name_set("SQUARED_DIFFERENCE")  # prepare each operand by itself
ELEMENTWISE = name_set("ABS ADD MAXIMUM MINIMUM MUL SUB")  # one command, which can read and write a part of any rank
WINDOWS = name_set("AVERAGE_POOL_2D CONV_2D DEPTHWISE_CONV_2D MAX_POOL_2D")
# One command, which can read and write a part of up to three dimensions.
SIMPLE = WINDOWS | name_set("EXP HARD_SWISH LEAKY_RELU LOGISTIC QUANTIZE RELU RELU6 RELU_N1_TO_1 RSQRT TANH")
_NO_PART_READ = SLICES | name_set("GATHER SCATTER_ND TILE TRANSPOSE")
_NO_PART_WRITTEN = _NO_PART_READ | JOINS | name_set("MIRROR_PAD PAD PADV2 REVERSE_V2")


@dataclass(slots=True, eq=False)
class Step:
    """An operator, or a part of one. It runs after its needs, and of those the last runs first."""

    operator: Node
    needs: list["Step"]
    runs: bool  # whether it leaves a command in a region
    is_sure: bool = True  # of `runs`; whether a part is copied can depend on more than the files show
    first: int = 0  # bounds on its region's number
    last: int = 0


@dataclass(slots=True)
class _Buffer:
    """The memory that a value shares with its views."""

    users: dict[Node, None]
    shape: tuple[int, ...]
    is_output: bool
    host_reads: bool
    is_copy: bool = False


class Lowering:
    """`guess` settles all that the files leave open one way; `has_guessed` tells whether anything was.

    `in_place` says whether producers write the parts of a join in place, as they do from Vela 5.1.
    """

    def __init__(self, source: Graph, on_host: Container[Node], in_place: bool, guess: bool) -> None:
        self.source, self.on_host, self._in_place, self._guess = source, on_host, in_place, guess
        self.has_guessed = False
        self.written: dict[Node, Step] = {}  # by value
        self._read: dict[Node, Step] = {}  # the same, after any copy
        self._copies: dict[Node, list[Node]] = {}  # a value to the views for whose sake it is copied
        self._viewed: dict[Node, Node] = {}
        self._buffers: dict[Node, _Buffer] = {}
        self._outputs: set[Node] = set()

    def order(self, operators: list[Node], outputs: list[Node], is_reversed: bool) -> list[Step]:
        """The steps that the outputs need, in order of execution. `is_reversed` applies to the parts of joins."""
        self._outputs = set(outputs)
        if views := {node for node in operators if node.op in VIEWS and node.operands and node not in self.on_host}:
            for node, is_done in depth_first(outputs[::-1], lambda node: node.operands[::-1]):
                if node in views and not is_done:
                    self._remove(node)
        for operator in operators:
            self._lower(operator, is_reversed)
        roots = [self.written[value] for value in outputs if value in self.written]
        return post_order(roots[::-1], lambda step: step.needs[::-1])

    def is_private(self, value: Node) -> bool:
        """Whether only one operator reads a value's memory."""
        buffer = self._buffer(value)
        return len(buffer.users) == 1 and not buffer.is_output

    def _doubt(self) -> bool:
        self.has_guessed = True
        return self._guess

    def _root(self, value: Node) -> Node:
        path = []
        while value in self._viewed:
            path.append(value)
            value = self._viewed[value]
        self._viewed.update(dict.fromkeys(path, value))
        return value

    def _buffer(self, value: Node) -> _Buffer:
        value = self._root(value)
        if value not in self._buffers:
            users = dict.fromkeys(self.source.users(value))
            host_reads = any(user in self.on_host for user in users)
            self._buffers[value] = _Buffer(users, _shape(value), value in self._outputs, host_reads)
        return self._buffers[value]

    def _is_given(self, value: Node) -> bool:
        """Whether a value comes from outside all regions."""
        return producer(value).kind != "operator" or producer(value) in self.on_host

    def _remove(self, view: Node) -> None:
        data = self._root(view.operands[0])
        before, after = self._buffer(data), self._buffer(view)
        is_fixed = before.is_output or (self._is_given(data) and not before.is_copy)
        is_shared = len(before.users) > 1 and before.shape != after.shape
        if is_shared or (is_fixed and (after.is_output or after.host_reads)):
            self._copies.setdefault(data, []).append(view)  # which all users of the operand then read
            before.is_copy, before.is_output = True, False
        before.users.pop(view, None)
        fewer, more = sorted((before.users, after.users), key=len)
        more.update(fewer)
        before.users, before.shape = more, after.shape
        before.is_output |= after.is_output
        before.host_reads |= after.host_reads
        self._viewed[view] = data

    def _lower(self, operator: Node, is_reversed: bool) -> None:
        op, results = operator.op, self.source.results(operator)
        for value in operator.operands:
            if value in self._copies and value not in self._read:
                self._read[value] = self._copied(value, [])
        needs = [self._read[value] for value in operator.operands if value in self._read]
        if operator in self.on_host or op in VIEWS:
            steps = [Step(operator, needs, False)] * len(results)
        elif op in SLICES:
            steps = [Step(operator, needs, *self._needs_copy_out(result)) for result in results]
        elif op in JOINS:
            parts = [self._part(operator, v, *self._needs_copy_in(v, operator)) for v in operator.operands]
            needs = [part for part in parts if part.runs] + [part for part in reversed(parts) if not part.runs]
            steps = [Step(operator, needs[::-1] if is_reversed else needs, False)] * len(results)
        else:
            data = [value for value in operator.operands if value.kind != "constant"]
            if op in STAGED or (len(data) > 1 and op not in ELEMENTWISE and self._doubt()):
                needs = [self._part(operator, value, True) for value in data]
            steps = [Step(operator, needs, True)] * len(results)
        for result, step in zip(results, steps, strict=True):
            self.written[result] = step
            self._read[result] = self._copied(result, [step]) if result in self._copies else step

    def _copied(self, value: Node, needs: list[Step]) -> Step:
        for view in self._copies[value]:
            needs = [Step(view, needs, True)]
        return needs[0]

    def _part(self, operator: Node, value: Node, runs: bool, is_sure: bool = True) -> Step:
        return Step(operator, [self._read[value]] if value in self._read else [], runs, is_sure)

    def _needs_copy_out(self, part: Node) -> tuple[bool, bool]:
        """Whether a slice's result is copied rather than read in place, and whether that is certain."""
        buffer = self._buffer(part)
        ops = {user.op for user in buffer.users}
        if buffer.is_output or buffer.host_reads:
            return True, not buffer.is_copy  # the copy that a view needs can read it in place
        if ops & _NO_PART_READ or _squeezed(buffer.shape) != _squeezed(_shape(part)):
            return True, False
        return not (ops <= SIMPLE | ELEMENTWISE | JOINS | STAGED or self._doubt()), False

    def _needs_copy_in(self, part: Node, join: Node) -> tuple[bool, bool]:
        """The same for a join's operand, which its producer may write in place."""
        op = producer(root := self._root(part)).op
        is_movable = self.is_private(root) and not (self._is_given(root) or self._buffer(root).is_copy)
        if not self._in_place or not is_movable or op in _NO_PART_WRITTEN:
            return True, True
        if op not in ELEMENTWISE | STAGED | SIMPLE:
            return not self._doubt(), False
        shape = list(_shape(part))
        if len(shape) < len(_shape(join)):  # it stacks its operands
            shape.insert(int(join.attrs.get("axis", "0")) % len(_shape(join)), 1)
        is_copied = shape != list(_shape(root)) or (op in SIMPLE and prod(shape[:-3]) != 1)
        return is_copied, is_copied


def _shape(value: Node) -> tuple[int, ...]:
    return tuple([size or 1 for size in (value.type and value.type.shape) or ()])


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]

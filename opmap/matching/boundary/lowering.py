"""One function's operators as the steps that a compiler schedules. Where it makes copies decides their order."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import TypeVar

from opmap.graph import Node
from opmap.graph.rules import ScheduleRules
from opmap.matching.boundary.anchors import Anchors, producer

_T = TypeVar("_T")


@dataclass(slots=True, eq=False)
class Step:
    """An operator, or a part of one. It runs after its needs, and of those the last runs first."""

    operator: Node
    needs: list["Step"]
    runs: bool  # whether it leaves a command in a region
    first: int = 0  # bounds on its region's number
    last: int = 0


@dataclass(slots=True)
class _Buffer:
    """The memory that a value shares with its views."""

    readers: dict[Node, None]
    shape: tuple[int, ...]
    is_output: bool
    host_reads: bool
    is_copy: bool = False


class Lowering:
    """`guess` settles all that the files leave open one way; `has_guessed` tells whether anything was."""

    def __init__(self, anchors: Anchors, rules: ScheduleRules, on_host: Container[Node], guess: bool) -> None:
        self.anchors, self.rules, self.on_host, self._guess = anchors, rules, on_host, guess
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
        views = {node for node in operators if node.op in self.rules.views and node not in self.on_host}
        if views:
            for node, is_done in depth_first(outputs, lambda node: node.operands):
                if node in views and node.operands and not is_done:
                    self._remove(node)
        for operator in operators:
            self._lower(operator, is_reversed)
        roots = [self.written[value] for value in outputs if value in self.written]
        return [step for step, is_done in depth_first(roots, lambda step: step.needs) if is_done]

    def is_private(self, value: Node) -> bool:
        """Whether only one operator reads a value's memory."""
        buffer = self._buffer(value)
        return len(buffer.readers) == 1 and not buffer.is_output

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
            readers = dict.fromkeys(self.anchors.consumers.get(value, ()))
            host_reads = any(reader in self.on_host for reader in readers)
            self._buffers[value] = _Buffer(readers, _shape(value), value in self._outputs, host_reads)
        return self._buffers[value]

    def _is_given(self, value: Node) -> bool:
        """Whether a value comes from outside all regions."""
        return producer(value).kind != "operator" or producer(value) in self.on_host

    def _remove(self, view: Node) -> None:
        data = self._root(view.operands[0])
        before, after = self._buffer(data), self._buffer(view)
        is_fixed = before.is_output or (self._is_given(data) and not before.is_copy)
        is_shared = len(before.readers) > 1 and before.shape != after.shape
        if is_shared or (is_fixed and (after.is_output or after.host_reads)):
            self._copies.setdefault(data, []).append(view)  # which all readers of the operand then read
            before.is_copy, before.is_output = True, False
        before.readers.pop(view, None)
        fewer, more = sorted((before.readers, after.readers), key=len)
        more.update(fewer)
        before.readers, before.shape = more, after.shape
        before.is_output |= after.is_output
        before.host_reads |= after.host_reads
        self._viewed[view] = data

    def _lower(self, operator: Node, is_reversed: bool) -> None:
        rules, op, results = self.rules, operator.op, self.anchors.results(operator)
        for value in operator.operands:
            if value in self._copies and value not in self._read:
                self._read[value] = self._copied(value, [])
        needs = [self._read[value] for value in operator.operands if value in self._read]
        if operator in self.on_host or op in rules.views:
            steps = [Step(operator, needs, False)] * len(results)
        elif op in rules.slices:
            steps = [Step(operator, needs, not self._is_read_in_place(result)) for result in results]
        elif op in rules.joins:
            parts = [self._part(operator, v, not self._is_written_in_place(v, operator)) for v in operator.operands]
            needs = [part for part in parts if part.runs] + [part for part in reversed(parts) if not part.runs]
            steps = [Step(operator, needs[::-1] if is_reversed else needs, False)] * len(results)
        else:
            data = [value for value in operator.operands if value.kind != "constant"]
            if op in rules.staged or (len(data) > 1 and op not in rules.elementwise and self._doubt()):
                needs = [self._part(operator, value, True) for value in data]
            steps = [Step(operator, needs, True)] * len(results)
        for result, step in zip(results, steps, strict=True):
            self.written[result] = step
            self._read[result] = self._copied(result, [step]) if result in self._copies else step

    def _copied(self, value: Node, needs: list[Step]) -> Step:
        for view in self._copies[value]:
            needs = [Step(view, needs, True)]
        return needs[0]

    def _part(self, operator: Node, value: Node, runs: bool) -> Step:
        return Step(operator, [self._read[value]] if value in self._read else [], runs)

    def _is_read_in_place(self, part: Node) -> bool:
        buffer, rules = self._buffer(part), self.rules
        if buffer.is_output or buffer.host_reads or _squeezed(buffer.shape) != _squeezed(_shape(part)):
            return False
        ops = {reader.op for reader in buffer.readers}
        if ops & rules.unsliced or ops & rules.slices:
            return False
        return not ops - rules.simple - rules.elementwise - rules.joins - rules.staged or self._doubt()

    def _is_written_in_place(self, part: Node, join: Node) -> bool:
        buffer, rules, root = self._buffer(part), self.rules, self._root(part)
        op = producer(root).op
        if not rules.in_place or self._is_given(root) or buffer.is_copy or not self.is_private(root):
            return False
        if op in rules.slices or op in rules.joins or op in rules.moves:
            return False
        if op not in rules.elementwise and op not in rules.staged and op not in rules.simple:
            return self._doubt()
        shape = list(_shape(part))
        if len(shape) < len(_shape(join)):  # it stacks its operands
            shape.insert(int(join.attrs.get("axis", "0")) % len(_shape(join)), 1)
        return shape == list(_shape(root)) and (op not in rules.simple or prod(shape[:-3]) == 1)


def depth_first(roots: Iterable[_T], needs: Callable[[_T], Sequence[_T]]) -> Iterator[tuple[_T, bool]]:
    """Each item as the walk enters it (False) and leaves it (True), from the last root and the last need."""
    seen: set[_T] = set()
    stack = [(item, False) for item in roots]
    while stack:
        item, is_done = stack.pop()
        if is_done:
            yield item, True
        elif item not in seen:
            seen.add(item)
            yield item, False
            stack.append((item, True))
            stack += [(need, False) for need in needs(item)]


def _shape(value: Node) -> tuple[int, ...]:
    return tuple([size or 1 for size in (value.type and value.type.shape) or ()])


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]

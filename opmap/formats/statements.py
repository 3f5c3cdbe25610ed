"""Graphs from lists of operators that name their input and output tensors, as TFLite and ONNX files do."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest

from opmap import limits
from opmap.graph import ON_HOST, Graph, Node, Placement, TensorType
from opmap.graph.analyses import post_order
from opmap.inputs import Input

ABSENT = "none"  # the text of an optional operand that was left out
LITERAL_ELEMENTS = 8  # a constant of up to so many integers is shown in full

_LONGEST_TEXT = 60


@dataclass(slots=True)
class Statement:
    """One operator as its file has it. A tensor is any key, and None if it was left out."""

    op: str
    inputs: Sequence[Hashable]
    outputs: Sequence[Hashable]
    attrs: Mapping[str, str]
    name: str | None
    placement: Placement = ON_HOST


class Builder:
    """Adds functions to a graph. `leaf` gives a new constant node with a tensor's type, identity and literal text."""

    def __init__(self, given: Input, graph: Graph, leaf: Callable[[Hashable], Node]) -> None:
        self.given, self.graph, self.leaf = given, graph, leaf
        self.values: dict[Hashable, Node] = {}
        self._listed: dict[str, list[Node]] = {}
        self._operators = 0

    def begin(self, function: str, inputs: Iterable[Hashable]) -> None:
        """Start a function, or another inlined copy of it."""
        self._listed.setdefault(function, [])
        nodes = self.graph.inputs[function] = []
        for key in inputs:
            node = self.values[key] = self.graph.add(self.leaf(key))
            node.kind, node.op, node.function = "input", node.name or f"input{len(nodes)}", function
            nodes.append(node)

    def end(self, function: str, outputs: Iterable[Hashable]) -> None:
        self.graph.outputs[function] = [self._value(key) for key in outputs]

    def order(self, function: str, statements: Sequence[Statement]) -> list[int]:
        """The statements' indices, writers before their users. Runtimes accept files that are not in that order."""
        self._operators += len(statements)
        if self._operators > limits.OPERATORS:
            raise self.given.error(f"more than the limit of {limits.OPERATORS:,} operators")
        outputs = [(key, index) for index, statement in enumerate(statements) for key in statement.outputs]
        writer = {key: index for key, index in reversed(outputs) if key is not None and key not in self.values}
        needs = [[w for key in s.inputs[::-1] if (w := writer.get(key, i)) != i] for i, s in enumerate(statements)]
        place = {index: at for at, index in enumerate(post_order(range(len(statements)), needs.__getitem__))}
        for index, at in place.items():
            if any(place[needed] > at for needed in needs[index]):
                raise self.given.error(f"operator {index} of graph {function} depends on its own result")
        return list(place)

    def add(self, function: str, index: int, statement: Statement) -> Node:
        node = Node(
            "operator" if statement.placement is ON_HOST else "opaque",
            statement.op,
            [self._value(key) for key in statement.inputs],
            statement.attrs,
            None,
            statement.placement,
            function,
            str(index),
            name=statement.name,
        )
        if self.graph.rules.macs.known(node.op):  # a product's bias is a weight, even if it is a single number
            for operand in node.operands[1:]:
                if operand.kind == "constant" and operand.op.startswith("[") and "," not in operand.op:
                    operand.op = ""
        self._listed[function].append(self.graph.add(node))
        for position, key in enumerate(statement.outputs):
            result = node
            if len(statement.outputs) > 1:
                result = self.graph.add(Node("projection", str(position), [node], function=function))
            if key is not None:
                leaf = self.leaf(key)
                result.type, result.tensor, result.symbols = leaf.type, leaf.tensor, leaf.symbols
                earlier = self.values.get(key)
                if earlier and node.kind == "opaque" and earlier.kind != "constant":  # each region writes a part
                    result = self.graph.add(Node("structure", "parts", [earlier, result], {}, leaf.type))
                    result.tensor = leaf.tensor
                self.values[key] = result
        return node

    def _value(self, key: Hashable) -> Node:
        if key not in self.values:
            self.values[key] = self.graph.add(Node("constant", ABSENT) if key is None else self.leaf(key))
        return self.values[key]

    def finish(self, is_default: Callable[[str, str], bool] = lambda name, value: False) -> Graph:
        """Write a line for each operator, once its types are known. Inlined copies share that of the first."""
        graph = self.graph
        shown: dict[int, list[str]] = {}
        for nodes in self._listed.values():
            lines: dict[str, int] = {}
            for node in sorted(nodes, key=lambda node: int(node.id)):
                node.line = lines.setdefault(node.id, len(graph.lines))
                if node.line < len(graph.lines):
                    continue
                if id(node.attrs) not in shown:
                    shown[id(node.attrs)] = [f"{k}={_cut(v)}" for k, v in node.attrs.items() if not is_default(k, v)]
                references = [_reference(operand, node.function) for operand in node.operands]
                arguments = ", ".join([*references, *shown[id(node.attrs)]])
                types = ", ".join([_type(each.type, each.symbols) for each in graph.results(node) if each.type])
                head = f"%{node.id}: {types}" if types else f"%{node.id}"
                graph.lines.append(f"{head} = {node.placement.region or node.op}({arguments})")
        return graph


def literal(numbers: Sequence[object], scalar: bool = False) -> str:
    text = ", ".join([f"{number:g}" if isinstance(number, float) else str(number) for number in numbers])
    return text if scalar and len(numbers) == 1 else f"[{text}]"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 3] + "..."


def _reference(node: Node, function: str) -> str:
    """An operator of another function, which a subgraph can read, is named with that function."""
    if node.kind == "structure":
        node = node.operands[-1]
    if node.kind == "projection":
        return f"{_reference(node.operands[0], function)}.{node.op}"
    if node.kind == "constant":
        return node.op or (_type(node.type) if node.type else "const")
    if node.kind == "input":
        return _cut(node.op)
    return f"%{node.id}" if node.function == function else f"{_cut(node.function)}:%{node.id}"


@lru_cache(maxsize=4096)
def _type(tensor: TensorType, symbols: tuple[str | None, ...] = ()) -> str:
    if tensor.shape is None:
        return tensor.dtype
    sizes = [symbol or "?" if size is None else str(size) for size, symbol in zip_longest(tensor.shape, symbols)]
    return _cut(f"{tensor.dtype}[{','.join(sizes)}]")

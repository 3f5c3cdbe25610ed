"""The dataflow analyses that matchers, compilers and the diff share. None recurses.

Each takes `operands`, so that a caller can look through markers or walk items of its own.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import TypeVar

from opmap.graph import Node
from opmap.graph.rules import Rules

_T = TypeVar("_T")
_K = TypeVar("_K")
_Operands = Callable[[Node], Sequence[Node]]
_AS_READ: _Operands = attrgetter("operands")


def producer(value: Node) -> Node:
    """The node that computes a value, which for a projection is the call with several results."""
    while value.kind == "projection":
        value = value.operands[0]
    return value


def grouped(items: Iterable[_T], key: Callable[[_T], _K]) -> dict[_K, list[_T]]:
    """The items with each key. Keys and items keep their order."""
    groups: dict[_K, list[_T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def depth_first(roots: Sequence[_T], operands: Callable[[_T], Sequence[_T]]) -> Iterator[tuple[_T, bool]]:
    """Each item as the walk enters it (False) and as it leaves it (True). Roots and operands are taken in order."""
    seen: set[_T] = set()
    stack = [(item, False) for item in reversed(roots)]
    while stack:
        item, is_done = stack.pop()
        if is_done:
            yield item, True
        elif item not in seen:
            seen.add(item)
            yield item, False
            stack.append((item, True))
            stack += [(operand, False) for operand in reversed(operands(item))]


def post_order(roots: Sequence[_T], operands: Callable[[_T], Sequence[_T]]) -> list[_T]:
    """The roots and all that they need, each after its operands."""
    return [item for item, is_done in depth_first(roots, operands) if is_done]


def live_values(roots: Iterable[Node], operands: _Operands = _AS_READ) -> set[Node]:
    """The roots and all that they need. Any other node is dead."""
    live = set(roots)
    pending = list(live)
    while pending:
        for operand in operands(pending.pop()):
            if operand not in live:
                live.add(operand)
                pending.append(operand)
    return live


def derived_values(items: Iterable[_T], operands: Callable[[_T], Iterable[_T]], known: Iterable[_T]) -> set[_T]:
    """`known`, and those of the items, which are in topological order, that need nothing else."""
    derived = set(known)
    for item in items:
        if derived.issuperset(operands(item)):
            derived.add(item)
    return derived


def constant_values(
    nodes: Iterable[Node], rules: Rules, known: Iterable[Node] = (), operands: _Operands = _AS_READ
) -> set[Node]:
    """The values that do not depend on the model's inputs, so that a compiler may fold them.

    `nodes` are in topological order. `known` are constant whatever they read, such as weights passed as inputs.
    """
    foldable = (node for node in nodes if node.kind not in ("input", "structure") and node.op not in rules.random)
    return derived_values(foldable, operands, known)


def expression(node: Node) -> Hashable:
    """What a node computes from its operands. Inputs, and constants whose value is not shown, equal only themselves."""
    if node.kind == "input" or (node.kind == "constant" and not node.op):
        return node
    return node.op, node.type, *node.attrs.items()


class ValueNumbers(dict[Hashable, int]):
    """Value numbering: two values get one number if they apply the same operation to values with the same numbers."""

    def __missing__(self, key: Hashable) -> int:
        self[key] = number = len(self)
        return number

    def number(
        self,
        nodes: Iterable[Node],
        rules: Rules,
        label: Callable[[Node], Hashable] = expression,
        operands: Callable[[Node], Iterable[Node]] = _AS_READ,
    ) -> dict[Node, int]:
        """`nodes` are in topological order. An operand that is not among them equals only itself, as does a random
        operator. Two calls on one table give numbers that can be compared.
        """
        numbers: dict[Node, int] = {}
        for node in nodes:
            key = node if node.op in rules.random else (label(node), *[numbers.get(o, o) for o in operands(node)])
            numbers[node] = self[key]
        return numbers

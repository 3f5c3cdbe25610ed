"""Pairing two graphs' entry functions and inputs."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

from opmap.graph import Graph, Node, TensorType


@dataclass
class Interface:
    """Each field goes from the source to the partitioned graph."""

    functions: dict[str, str]
    inputs: dict[Node, Node] = field(default_factory=dict)
    bound: set[Node] = field(default_factory=set)  # source inputs that the compiler made constants


def pair_interfaces(source: Graph, partitioned: Graph) -> Interface:
    functions = {name: name for name in source.outputs if name in partitioned.outputs}
    if not functions and len(source.outputs) == len(partitioned.outputs):
        functions = dict(zip(source.outputs, partitioned.outputs, strict=True))
    interface = Interface(functions)
    for before, after in functions.items():
        interface.inputs.update(_pair_inputs(source.inputs[before], partitioned.inputs[after]))
        interface.bound.update(node for node in source.inputs[before] if node not in interface.inputs)
    return interface


def _pair_inputs(before: list[Node], after: list[Node]) -> dict[Node, Node]:
    """Pair inputs by name, and the rest by order and type: a printer renames an input whose name is taken."""
    named = {node.op: node for node in after}
    pairs = {node: named.pop(node.op) for node in before if node.op in named}
    left = [node for node in before if node not in pairs]
    if len(left) == len(named):
        return pairs | dict(zip(left, named.values(), strict=True))
    waiting: defaultdict[TensorType | None, deque[Node]] = defaultdict(deque)
    for node in left:
        waiting[node.type].append(node)
    for node in named.values():
        if candidates := waiting[node.type] or waiting[None]:
            pairs[candidates.popleft()] = node
    return pairs

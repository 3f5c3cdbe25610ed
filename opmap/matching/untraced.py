"""Operators that a compiler's pass made without recording where from, given to source operators by their dataflow."""

from collections.abc import Callable, Collection, Iterator

import networkx as nx

from opmap.graph import Graph, Node
from opmap.graph.analyses import producer

_FEWEST_PARTS = 3  # one or two others in an operator's place are more likely an edit of the model


def adopt(
    source: Graph,
    partitioned: Graph,
    owners: dict[Node, Node],
    untraced: Collection[Node],
    is_conversion: Callable[[Node], bool],
) -> Iterator[tuple[Node, list[Node]]]:
    """Yield each connected group of untraced operators with its source operator, where only one can be its origin.

    `owners` gives the source operator of each traced one.
    A group is the decomposition of an operator that nothing else was made from, if it reads and is read by the same
    neighbours; an example is attention. Otherwise it is part of its only user, as the mean in a layer norm is.
    """
    traced, order = set(owners.values()), {node: at for at, node in enumerate(partitioned)}
    ownerless = _ownerless(partitioned, owners)
    conversions = _leading_conversions(partitioned, ownerless, is_conversion)
    for group in nx.weakly_connected_components(partitioned.subgraph(ownerless - conversions)):
        if not (parts := sorted((node for node in group if node in untraced), key=order.__getitem__)):
            continue
        read = {owners.get(_converted(operand, conversions)) for node in group for operand in node.operands} - {None}
        users = {owners[user] for node in group for user in partitioned.users(node) if user in owners}
        missing = _missing_producers(source, users, traced)
        fitting = [node for node in missing if read == traced.intersection(_producers(node))]
        if len(fitting) == 1 and _can_be_parts(parts, fitting[0]):
            yield fitting[0], parts
        elif len(users) == 1 and not missing and not any(part.name for part in parts):
            (user,) = users
            if read <= {user, *_producers(user)}:
                yield user, parts


def _ownerless(partitioned: Graph, owners: dict[Node, Node]) -> set[Node]:
    """Return the operators without a source operator, and their results."""
    operators = {node for node in partitioned if node.kind == "operator" and node not in owners}
    return operators | {node for node in partitioned if node.kind == "projection" and producer(node) in operators}


def _leading_conversions(partitioned: Graph, ownerless: set[Node], is_conversion: Callable[[Node], bool]) -> set[Node]:
    """Return the ownerless conversions of traced values. Two groups that read one converted value are still two."""
    found: set[Node] = set()
    for node in partitioned:
        if node in ownerless and is_conversion(node) and found.issuperset(ownerless.intersection(node.operands)):
            found.add(node)
    return found


def _missing_producers(source: Graph, users: set[Node], traced: set[Node]) -> set[Node]:
    """Return the source operators that nothing was traced to, among those that `users`, or else the outputs, read."""
    read = [node for user in users for node in _producers(user)] if users else map(producer, source.all_outputs)
    return {node for node in read if node.kind == "operator" and node not in traced}


def _can_be_parts(parts: list[Node], operator: Node) -> bool:
    return len(parts) >= _FEWEST_PARTS and {part.name for part in parts} <= {None, operator.name}


def _converted(value: Node, conversions: set[Node]) -> Node:
    while (value := producer(value)) in conversions and value.operands:
        value = value.operands[0]
    return value


def _producers(node: Node) -> list[Node]:
    return [producer(operand) for operand in node.operands]

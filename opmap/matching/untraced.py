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
    passes: Callable[[Node], bool],
) -> Iterator[tuple[Node, list[Node]]]:
    """A source operator for each connected group of untraced operators, where only one can have been its origin.

    `owners` gives the source operator of each traced one. `passes` tells those that only convert a value.
    A group is the decomposition of an operator that nothing else was made from, if it reads and is read by the same
    neighbours; an example is attention. Otherwise it is part of its only user, as the mean in a layer norm is.
    """
    traced, order = set(owners.values()), {node: at for at, node in enumerate(partitioned)}
    loose = {node for node in partitioned if node.kind == "operator" and node not in owners}
    loose |= {node for node in partitioned if node.kind == "projection" and producer(node) in loose}
    # Two groups that read one converted value are still two.
    shared = set[Node]()
    for node in partitioned:
        if node in loose and passes(node) and all(o in shared or o not in loose for o in node.operands):
            shared.add(node)
    for group in nx.weakly_connected_components(partitioned.subgraph(loose - shared)):
        if not (parts := sorted((node for node in group if node in untraced), key=order.__getitem__)):
            continue
        read = {owners.get(_converted(operand, shared)) for node in group for operand in node.operands} - {None}
        users = {owners[user] for node in group for user in partitioned.users(node) if user in owners}
        sources = [node for user in users for node in _producers(user)] if users else map(producer, source.all_outputs)
        missing = {node for node in sources if node.kind == "operator" and node not in traced}
        fitting = [node for node in missing if read == traced.intersection(_producers(node))]
        if (
            len(fitting) == 1
            and len(parts) >= _FEWEST_PARTS
            and {part.name for part in parts} <= {None, fitting[0].name}
        ):
            yield fitting[0], parts
        elif len(users) == 1 and not missing and not any(part.name for part in parts):
            (user,) = users
            if read <= {user, *_producers(user)}:
                yield user, parts


def _converted(value: Node, conversions: set[Node]) -> Node:
    while (value := producer(value)) in conversions and value.operands:
        value = value.operands[0]
    return value


def _producers(node: Node) -> list[Node]:
    return [producer(operand) for operand in node.operands]

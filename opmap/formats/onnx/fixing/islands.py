"""Operators that pass tensors of six or more axes to each other, which are rewritten as one.

Rewriting only some of them gains nothing, since a Reshape to the high rank stays for the others.
"""

from collections.abc import Iterable

import networkx as nx
import onnx_ir as ir

from opmap.formats.onnx.fixing.facts import Facts
from opmap.formats.onnx.fixing.rules import RULES, constants, movement

NAME, SUMMARY = "fewer-axes", "the same in fewer axes"
LOWERING = (constants.fold, movement.merge_reshapes, *(rule for rule in RULES if rule.name.startswith("rank-")))
_HIGHEST_RANK = 5


def find(facts: Facts, wanted: Iterable[ir.Node]) -> list[list[ir.Node]]:
    """The islands that have a wanted node, each in the graph's order."""
    links: nx.Graph[ir.Node] = nx.Graph()
    for node in facts.graph:
        for value in filter(None, node.inputs):
            if len(facts.shape(value) or ()) > _HIGHEST_RANK and value.producer() and not facts.is_constant(value):
                links.add_edge(value.producer(), node)
    positions, asked = {node: at for at, node in enumerate(facts.graph)}, set(wanted)
    return [sorted(each, key=positions.__getitem__) for each in nx.connected_components(links) if each & asked]

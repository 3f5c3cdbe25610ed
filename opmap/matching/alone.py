"""The mapping of a partitioned graph that is given without its source."""

from copy import copy

from opmap.graph import Graph, Node
from opmap.mapping import Mapping, Match


def map_onto_itself(partitioned: Graph) -> Mapping:
    """Each call stands for itself. One of an opaque region or kernel is listed as a single operator."""
    source = Graph(partitioned.format, partitioned.origin, partitioned.rules)
    source.lines, source.glue = partitioned.lines, partitioned.glue
    mapping, copies = Mapping(source, partitioned), dict[Node, Node]()
    for node in partitioned:
        own = copies[node] = copy(node)
        own.operands = [copies[operand] for operand in node.operands]
        if node.kind in ("operator", "opaque"):
            own.kind = "operator"
            mapping.matches[own] = Match.onto("structure", node)
        source.add(own)
    source.inputs = {name: [copies[node] for node in nodes] for name, nodes in partitioned.inputs.items()}
    source.outputs = {name: [copies[node] for node in nodes] for name, nodes in partitioned.outputs.items()}
    hidden = " A call of a kernel or external function counts as one operator."
    mapping.record.notes.append(
        "Only the partitioned graph was given, so the operators and their numbers are its own, not the source model's."
        + hidden * any(node.kind == "opaque" for node in partitioned)
    )
    return mapping

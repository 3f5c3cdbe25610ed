"""From the two saved models to a mapping."""

from opmap.formats.tflite import Model, computes_floats, with_regions
from opmap.graph import HOST, Node
from opmap.graph.analyses import producer
from opmap.mapping import Mapping
from opmap.matching.boundary import match_boundaries
from opmap.reports.model import Build


def match(source: Model, compiled: Model) -> Mapping:
    mapping = match_boundaries(
        *with_regions(source, compiled, {"edgetpu-custom-op": "edgetpu"}), impossible=_impossible
    )
    mapping.record.build, mapping.traits.integer_only = Build(compiler="Edge TPU compiler"), True
    _add_knock_ons(mapping)
    return mapping


def _impossible(operator: Node) -> str | None:
    return "the Edge TPU computes no floating point" if computes_floats(operator) else None


def _add_knock_ons(mapping: Mapping) -> None:
    """The compiler stops at the first operator that it cannot map, and leaves all that follows on the host."""
    placed = {node: match.placements[0].target for node, match in mapping.matches.items() if match.placements}
    causes: dict[Node, Node] = {}
    for node in [node for node in mapping.source.operators if placed.get(node) == HOST]:
        producers = [producer(operand) for operand in node.operands]
        if cause := next((causes[other] for other in producers if other in causes), None):
            causes[node] = cause
            mapping.record.knock_ons[node] = (
                f"follows {cause.op} {cause.id} on the host, and the compiler offloads nothing after that"
            )
        elif any(placed.get(other, HOST) != HOST for other in producers):
            causes[node] = node

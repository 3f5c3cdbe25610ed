"""From two Relay dumps to a mapping."""

from opmap.compilers.relay.rewrites import KNOWN_REWRITES
from opmap.formats.relay.shapes import infer_types
from opmap.graph import Graph, Node
from opmap.mapping import Mapping
from opmap.matching.alone import map_onto_itself
from opmap.matching.pairing import add_notes, check_operators, check_pair
from opmap.matching.structure import match_structure
from opmap.matching.verification.element_types import verify_element_types


def match(source: Graph, partitioned: Graph, is_one_build: bool = False) -> Mapping:
    check_pair(source, partitioned)
    known = None if is_one_build else KNOWN_REWRITES
    mapping = match_structure(source, partitioned, known, {} if _packing(source) else _packing(partitioned))
    check_operators(mapping)
    if known:
        verify_element_types(mapping)
    add_notes(mapping)
    infer_types(source, mapping.twins)
    return mapping


def map_alone(partitioned: Graph) -> Mapping:
    mapping = map_onto_itself(partitioned)
    infer_types(mapping.source, {})
    return mapping


def _packing(graph: Graph) -> dict[Node, tuple[Node, ...]]:
    """Ethos-U passes a region one tensor each way: its values are flattened, joined, split and reshaped."""
    found: dict[Node, tuple[Node, ...]] = {}
    for outer in graph.operators:
        if outer.op == "reshape" and outer.operands and (part := outer.operands[0]).kind == "projection":
            split = part.operands[0]
            if split.op == "split" and split.operands and (joined := split.operands[0]).op == "concatenate":
                flat = joined.operands[int(part.op)] if int(part.op) < len(joined.operands) else joined
                is_flat = flat.op == "reshape" and flat.operands and "," not in flat.attrs.get("newshape", "")
                if is_flat and split.placement.region != joined.placement.region:
                    found[outer] = (split, joined, flat)
    return found

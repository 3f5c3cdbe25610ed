"""From two Relay dumps to a mapping."""

from opmap.formats.relay.shapes import infer_types
from opmap.graph import Graph
from opmap.matching.mapping import Mapping
from opmap.matching.pairing import add_notes, check_operators, check_pair
from opmap.matching.structure import match_structure


def match(source: Graph, partitioned: Graph) -> Mapping:
    check_pair(source, partitioned)
    mapping = match_structure(source, partitioned)
    check_operators(mapping)
    add_notes(mapping)
    infer_types(source, mapping.twins)
    return mapping

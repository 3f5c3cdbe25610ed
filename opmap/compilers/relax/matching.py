"""From two Relax dumps to a mapping."""

from opmap.compilers.relax.findings import find_wrong_lowerings
from opmap.compilers.relax.kernels import KERNEL_RULES
from opmap.graph import Graph
from opmap.matching.kernels import match_kernels
from opmap.matching.mapping import Mapping
from opmap.matching.pairing import add_notes, check_operators, check_pair
from opmap.matching.structure import match_structure


def match(source: Graph, partitioned: Graph) -> Mapping:
    check_pair(source, partitioned)
    if any(node.kind == "opaque" for node in partitioned):
        mapping = match_kernels(source, partitioned, KERNEL_RULES)
    else:
        mapping = match_structure(source, partitioned)
        check_operators(mapping)
    add_notes(mapping)
    mapping.findings = find_wrong_lowerings
    return mapping

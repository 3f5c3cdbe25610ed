"""From two Relax dumps to a mapping.

Lowered modules are followed through constant folding, dead code, merged duplicates, decomposed normalisations,
FoldBatchnormToConv2D, ConvertLayout, ToMixedPrecision, FuseTransposeMatmul and DispatchSortScan.
"""

from opmap.compilers.relax.findings import find_wrong_lowerings
from opmap.compilers.relax.kernels import KERNEL_RULES
from opmap.compilers.relax.rewrites import KNOWN_REWRITES
from opmap.formats.relax.inlining import WEIGHT
from opmap.graph import Graph
from opmap.mapping import Mapping
from opmap.matching.alone import map_onto_itself
from opmap.matching.kernels import match_kernels
from opmap.matching.pairing import add_notes, check_operators, check_pair
from opmap.matching.structure import match_structure
from opmap.matching.verification.element_types import verify_element_types


def match(source: Graph, partitioned: Graph, is_one_build: bool = False) -> Mapping:
    check_pair(source, partitioned)
    is_lifted = any(name.endswith("transform_params") for name in partitioned.outputs.keys() - source.outputs.keys())
    known = None if is_one_build or is_lifted else KNOWN_REWRITES
    if any(node.kind == "opaque" for node in partitioned):
        mapping = match_kernels(source, partitioned, KERNEL_RULES, known)
    else:
        mapping = match_structure(source, partitioned, known)
        check_operators(mapping)
    if known:
        verify_element_types(mapping)
    add_notes(mapping)
    return completed(mapping)


def map_alone(partitioned: Graph) -> Mapping:
    return completed(map_onto_itself(partitioned))


def completed(mapping: Mapping) -> Mapping:
    """With TVM's own findings, and the parameters that are weights, which no inference has to move."""
    mapping.traits.findings = find_wrong_lowerings
    mapping.bound.update(node for inputs in mapping.source.inputs.values() for node in inputs if node.attrs == WEIGHT)
    return mapping

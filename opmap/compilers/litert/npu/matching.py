"""From the two saved models to a mapping. LiteRT inlines composites and moves operators, and changes nothing else."""

from opmap.compilers.litert.npu import BACK_ENDS
from opmap.compilers.litert.npu.compiled import CODE, Chip, CompiledReader, stamped_chip
from opmap.formats.tflite import Model, with_regions
from opmap.formats.tflite.composites import Inlined, follow_composites
from opmap.mapping import Mapping
from opmap.matching.boundary import match_boundaries
from opmap.matching.boundary.anchors import Anchors
from opmap.matching.boundary.claims import Rewrites, place_by_claims


def match(source: Model, compiled: Model) -> Mapping:
    chip = stamped_chip(compiled) or Chip("", "")
    source, compiled = with_regions(source, compiled, {CODE: chip.target}, CompiledReader)
    if len(source.outputs) > len(compiled.outputs) and not source.is_partitioned:
        inlined = Inlined(source, compiled)
        mapping = inlined.onto_source(match_boundaries(inlined.graph, compiled, _place))
    else:
        mapping = match_boundaries(source, compiled, _place)
    follow_composites(mapping)
    describe(mapping, chip)
    return mapping


def describe(mapping: Mapping, chip: Chip) -> None:
    mapping.record.build, mapping.traits.can_probe = chip.as_build(), chip.target in BACK_ENDS


def _place(mapping: Mapping, anchors: Anchors) -> None:
    """Nothing is folded: a DEQUANTIZE of weights is in a region, and not always in that of its user."""
    stored = {node for node in mapping.source if node.kind == "constant"}
    place_by_claims(mapping, anchors, Rewrites(stored, keeps_unused=True))

"""From the two saved models to a mapping."""

import re
from dataclasses import replace

from opmap.compilers.neutron import CODES
from opmap.formats.tflite import Model, computes_floats, with_regions
from opmap.graph import Node
from opmap.mapping import Mapping
from opmap.matching.boundary import match_boundaries
from opmap.reports.model import Build

# The converter pads a region's tensors to the NPU's width, and converts to and from that on the host.
_INSERTED = frozenset(["PAD", "PADV2", "RESHAPE", "SLICE", "STRIDED_SLICE", "TRANSPOSE"])
_SIGNATURE = re.compile(r"(neutron-converter [\d.]{1,20})\S*(?: for ([\w .-]{1,60}?) target)?")


def match(source: Model, compiled: Model) -> Mapping:
    source, compiled = with_regions(source, compiled, dict.fromkeys(CODES, "neutron"))
    source.rules = replace(source.rules, insertable=_INSERTED)
    mapping = match_boundaries(source, compiled, impossible=_impossible)
    signature = _SIGNATURE.search(compiled.description)
    mapping.record.build = (
        Build(compiler=signature[1], target=signature[2]) if signature else Build(compiler="neutron-converter")
    )
    mapping.traits.integer_only = True
    return mapping


def _impossible(operator: Node) -> str | None:
    is_conversion = operator.op in ("QUANTIZE", "DEQUANTIZE")  # which the converter may merge with one another
    return "Neutron computes no floating point" if computes_floats(operator) and not is_conversion else None

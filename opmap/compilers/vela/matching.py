"""From the two saved models to a mapping.

A mismatch is a host operator that differs between the files, an operator that fits in no region, or a floating-point
operator or a kind that no Vela up to 5.2 offloads.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from opmap.compilers.vela.lowering import JOINS, SLICES, STAGED
from opmap.compilers.vela.operators import impossible
from opmap.compilers.vela.output import CODE, VERSION, Core, OutputReader, facts_of
from opmap.compilers.vela.schedule import place_by_schedule
from opmap.formats.tflite import Model, with_regions
from opmap.graph.analyses import constant_values
from opmap.mapping import FOLDED, Mapping, Match
from opmap.matching.boundary import match_boundaries
from opmap.matching.boundary.anchors import Anchors
from opmap.matching.boundary.claims import Rewrites, place_by_claims
from opmap.reports.model import Build


def match(source: Model, compiled: Model) -> Mapping:
    source, compiled = with_regions(source, compiled, {CODE: CODE}, OutputReader)
    facts = facts_of(compiled)
    if facts.core is Core.EARLY_REGOR:  # it rewrites a pool over the whole image even if that stays on the host
        source.rules = replace(source.rules, volatile=source.rules.volatile | {"padding", "stride_w", "stride_h"})
    place: Callable[[Mapping, Anchors], object]
    if facts.core is Core.REGOR:
        place = partial(place_by_schedule, chains="u85" in (facts.target or ""))
    else:
        rewrites = Rewrites(constant_values(source, source.rules), staged=STAGED, joins=JOINS, splits=SLICES)
        place = partial(place_by_claims, rewrites=rewrites)
    mapping = match_boundaries(source, compiled, place, impossible)
    if not any(node.op == "SHAPE" for node in compiled.operators):
        shapes = [node for node in source.operators if node.op == "SHAPE"]
        mapping.matches.update({node: Match("inferred", note=FOLDED) for node in shapes})
    signature = VERSION.match(compiled.description)
    mapping.record.build = Build(compiler=signature[0] if signature else "Vela", target=facts.target)
    mapping.traits.can_probe = mapping.traits.integer_only = True
    return mapping

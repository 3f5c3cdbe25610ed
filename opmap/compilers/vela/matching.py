"""From the two saved models to a mapping."""

from functools import partial

from opmap.compilers.vela.lowering import JOINS, STAGED
from opmap.compilers.vela.output import CODE, Core, OutputReader
from opmap.compilers.vela.schedule import place_by_schedule
from opmap.formats.tflite import Model, with_regions
from opmap.graph.analyses import constant_values
from opmap.matching.boundary import match_boundaries
from opmap.matching.boundary.claims import Rewrites, place_by_claims
from opmap.matching.mapping import Mapping


def match(source: Model, compiled: Model) -> Mapping:
    source, compiled = with_regions(source, compiled, {CODE: CODE}, OutputReader)
    if (core := compiled.graph.get("core")) in (Core.REGOR, Core.REGOR_U85):
        return match_boundaries(source, compiled, partial(place_by_schedule, chains=core is Core.REGOR_U85))
    joins = JOINS if core is Core.EARLY_REGOR else frozenset()
    rewrites = Rewrites(constant_values(source, source.rules), staged=STAGED, joins=joins)
    return match_boundaries(source, compiled, partial(place_by_claims, rewrites=rewrites))

"""From the two saved models to a mapping. Each target is named after its custom operator."""

from opmap.formats.tflite import Model, with_regions
from opmap.graph import HOST
from opmap.graph.analyses import grouped
from opmap.mapping import Mapping, Match
from opmap.matching.boundary import match_boundaries


def match(source: Model, compiled: Model) -> Mapping:
    swapped = source.custom - compiled.custom if source.custom > compiled.custom else ()
    mapping = match_boundaries(*with_regions(source, compiled, {code: code for code in swapped}))
    _follow_composites(mapping)
    return mapping


def _follow_composites(mapping: Mapping) -> None:
    """The body of a composite runs where its calls do, whether or not the compiled file still has the subgraph."""
    operators, matches = mapping.source.operators, mapping.matches
    bodies = grouped(operators, lambda node: node.function)
    for body, calls in grouped(operators, lambda node: node.attrs.get("decomposition_subgraph_index", "")).items():
        places = {place: None for call in calls if call in matches for place in matches[call].placements}
        if body in bodies and any(place.target != HOST for place in places):
            matches.update({node: Match("inferred", tuple(places)) for node in bodies[body]})

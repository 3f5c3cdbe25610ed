"""From the two saved models to a mapping."""

from opmap.graph import Graph
from opmap.matching.boundary import match_boundaries
from opmap.matching.mapping import Mapping


def match(source: Graph, partitioned: Graph) -> Mapping:
    return match_boundaries(source, partitioned)

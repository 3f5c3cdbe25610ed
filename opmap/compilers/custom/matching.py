"""From the two saved models to a mapping. Each target is named after its custom operator."""

from opmap.formats.tflite import Model, with_regions
from opmap.formats.tflite.composites import follow_composites
from opmap.mapping import Mapping
from opmap.matching.boundary import match_boundaries


def match(source: Model, compiled: Model) -> Mapping:
    swapped = source.custom - compiled.custom if source.custom > compiled.custom else ()
    mapping = match_boundaries(*with_regions(source, compiled, {code: code for code in swapped}))
    follow_composites(mapping)
    return mapping

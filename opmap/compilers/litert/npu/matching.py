"""From the two saved models to a mapping. LiteRT inlines composites and moves operators, and changes nothing else."""

from collections import defaultdict
from itertools import chain

from opmap.compilers.litert.npu import BACK_ENDS
from opmap.compilers.litert.npu.compiled import CODE, Chip, CompiledReader, stamped_chip
from opmap.formats.tflite import Model, with_regions
from opmap.formats.tflite.composites import Inlined, follow_composites
from opmap.graph import Node
from opmap.graph.analyses import grouped, live_values, producer
from opmap.mapping import Mapping, Match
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
    _place_unused(mapping, anchors)


def _place_unused(mapping: Mapping, anchors: Anchors) -> None:
    """An operator that no result needs is compiled too. It is in the one region that has all its operands, if any."""
    regions = grouped([node for node in mapping.partitioned if node.kind == "opaque"], lambda node: node.function)
    readers = defaultdict[Node | None, set[Node]](set)
    for region in chain.from_iterable(regions.values()):
        for operand in region.operands:
            readers[anchors.values.get(operand)].add(region)
    if None in readers:  # some region reads a value that was not identified
        return
    live = live_values(mapping.source.all_outputs)
    possible = {node: set(match.counterparts) for node, match in mapping.matches.items()}
    for node in mapping.source.operators:
        if node not in live and node not in mapping.matches and node not in anchors.on_host:
            operands = [value for value in node.operands if value.kind != "constant"]
            holders = [readers[value] | possible.get(producer(value), set()) for value in operands]
            possible[node] = set(regions.get(node.function, [])).intersection(*holders)
            if len(possible[node]) == 1:
                mapping.matches[node] = Match.onto("inferred", *possible[node])

"""Vela's estimates of cycles and memory, for the network and for each of its operators."""

from collections import Counter
from pathlib import PurePath

from opmap.compilers.vela.output import facts_of
from opmap.compilers.vela.records.naming import name_layers
from opmap.compilers.vela.records.tracking import Tracker
from opmap.formats.vela_records import Layer, Summary, add_figures, read_layers
from opmap.graph import Node
from opmap.inputs import Input
from opmap.matching.mapping import Mapping
from opmap.reports.model import Estimate
from opmap.wording import count

Row = tuple[Layer, Node | None, Node | None]  # with its operator and its region, where those are known


def choose_summary(mapping: Mapping, given: Input, summaries: list[Summary]) -> Summary:
    """The one of this build; a log may hold those of several."""
    facts, compiled = facts_of(mapping.partitioned), mapping.partitioned
    fitting = [summary for summary in summaries if facts.target in (None, summary.target)]
    if not fitting:
        raise given.other_build(
            f"is of a build for {summaries[-1].target}, but {compiled.origin} is for {facts.target}"
        )
    if facts.scratch and len(compiled.outputs) == 1:  # the file's scratch tensors are what a pool holds
        fitting = [summary for summary in fitting if not facts.scratch.isdisjoint(summary.memory.values())]
        if not fitting:
            raise given.other_build(f"is of another build than {compiled.origin}, which uses other amounts of memory")
    fitting = [summary for summary in fitting if summary.model == PurePath(mapping.source.origin).stem] or fitting
    if len({summary.model for summary in fitting}) > 1:
        raise given.error(f"has the figures of several models, and none is named as {mapping.source.origin} is")
    return fitting[-1]


def rows_of_database(tracker: Tracker) -> list[Row]:
    return [(layer, tracker.operators.get(part), tracker.regions.get(part)) for part, layer in tracker.database.layers]


def rows_of_table(mapping: Mapping, given: Input, tracker: Tracker | None) -> list[Row]:
    """The Python core's table has a row for each command of its database, in order, and one for each plain copy."""
    layers = read_layers(given)
    parts: list[int | None] = [None] * len(layers)
    if tracker and layers:
        commands = [part for _, part in tracker.database.commands]
        places = [index for index, layer in enumerate(layers) if layer.op != "Memcpy"]
        if len(places) != len(commands):
            raise given.other_build(f"has {len(places)} layers, but {tracker.database.given.name} has {len(commands)}")
        for index, command in zip(places, commands, strict=True):
            parts[index] = command
    known = [tracker.operators.get(part) if tracker and part is not None else None for part in parts]
    regions = [tracker.regions[part] if tracker and part is not None else None for part in parts]
    return list(zip(layers, name_layers(mapping, layers, known), regions, strict=True))


def add_rows(mapping: Mapping, rows: list[Row]) -> None:
    """A region gets a sum only if no layer is missing from it, and so does the network."""
    add_figures(mapping, [(operator, layer) for layer, operator, _ in rows if operator])
    regions = [node for node in mapping.partitioned if node.kind == "opaque"]
    sums: Counter[Node | None] = Counter()
    for layer, operator, region in rows:
        homes = mapping.matches[operator].counterparts if operator in mapping.matches else regions
        sums[region or (homes[0] if len(homes) == 1 else None)] += layer.cycles
    if not sums[None]:
        mapping.region_cycles = {region.placement.region or "": sums[region] for region in regions if region in sums}
    if len({region.function for region in regions}) == 1 or all(region in sums for region in regions):
        mapping.estimate = Estimate(sums.total()) if sums.total() else None
    else:
        mapping.notes.append("Vela lists the cycles of the last subgraph's operators only.")
    if lost := sum(layer.cycles for layer, operator, _ in rows if not operator):
        mapping.notes.append(f"Vela's records do not say which operators take {count(lost, 'cycle')}.")

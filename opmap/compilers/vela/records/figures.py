"""Vela's estimates of cycles and memory, for the network and for each of its operators."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePath

from opmap.compilers.vela.operators import tflite_name
from opmap.compilers.vela.output import Core, Facts, facts_of
from opmap.compilers.vela.records.naming import name_layers
from opmap.compilers.vela.records.tracking import Tracker
from opmap.formats.vela_records import LayerRow, Summary, add_figures, has_layers, read_layers
from opmap.formats.vela_records.summary import ALIGNMENT
from opmap.graph import ON_HOST, Node
from opmap.inputs import Input
from opmap.mapping import Mapping
from opmap.reports.model import Estimate
from opmap.wording import count, size

_NEVER_FUSED = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "SOFTMAX"}  # so each has a layer
_ACTIVATIONS = ("Relu", "LUT", "Sigmoid", "Tanh")  # fused with the layer before, if they have its result's name
_CYCLES_ERROR = 0.02  # the share by which rounding may make the layers differ from the total

Row = tuple[LayerRow, Node | None, Node | None]  # with its operator and its region, where those are known


def choose_summary(mapping: Mapping, given: Input, summaries: list[Summary]) -> Summary:
    """The one of this build; a log may hold those of several."""
    facts, compiled = facts_of(mapping.partitioned), mapping.partitioned
    fitting = [summary for summary in summaries if facts.target in (None, summary.target)]
    if not fitting:
        raise given.other_build(
            f"is of a build for {summaries[-1].target}, but {compiled.origin} is for {facts.target}"
        )
    named = [summary for summary in fitting if summary.model == PurePath(mapping.source.origin).stem]
    # Vela's totals leave out some subgraphs, and those of 4.2 for the U85 are not established.
    if len(compiled.outputs) == 1 and facts.core is not Core.EARLY_REGOR:
        causes = [_contradiction(summary, facts, len(compiled.operators)) for summary in fitting]
        if all(causes):
            raise given.other_build(f"is of another build than {compiled.origin}: {causes[-1]}")
        fitting = [summary for summary, cause in zip(fitting, causes, strict=True) if not cause]
    fitting = [summary for summary in fitting if summary in named] or fitting
    if len({summary.model for summary in fitting}) > 1:
        raise given.error(f"has the figures of several models, and none is named as {mapping.source.origin} is")
    return fitting[-1]


def _contradiction(summary: Summary, facts: Facts, on_host: int) -> str | None:
    """How a summary's totals differ from the compiled file, if they do."""
    if summary.on_host not in (None, on_host):
        return f"it leaves {count(summary.on_host or 0, 'operator')} on the CPU, and the file has {on_host:,}"
    if not facts.scratch:
        return None
    # The Python core counts the command streams with the weights. Their pool may also hold a scratch tensor.
    streams = facts.streams if facts.core is Core.PYTHON else []
    constants, padding = facts.weights + sum(streams), ALIGNMENT * (len(streams) + 1)
    used = summary.memory.values()
    beside = {each for each in (0, *facts.scratch) if any(0 <= pool - constants - each <= padding for pool in used)}
    pools = ", ".join(f"{name} {size(pool)}" for name, pool in summary.memory.items()) or "none"
    if facts.target and constants and not beside:  # Vela 3.0 has no target, and its flash is not established
        return f"its memory ({pools}) does not fit the file's {size(constants)} of constants"
    if any(facts.scratch) and not any(facts.scratch & {*used, *beside}):
        return f"the file uses other amounts of memory than its {pools}"
    return None


def check_cycles(mapping: Mapping, summary: Summary) -> None:
    """Warn if the layers, whose sum is the estimate so far, do not add up to the summary's cycles."""
    if mapping.record.estimate and summary.cycles and len(mapping.partitioned.outputs) == 1:
        added, stated = mapping.record.estimate.cycles, summary.cycles
        if abs(added - stated) > _CYCLES_ERROR * stated:
            cause = "a table is cut short" if added < stated else "its total leaves out layers that run fused"
            mapping.record.warnings.append(
                f"Vela's layers add up to {count(added, 'cycle')}, but its summary has {stated:,}; "
                f"{cause}, or the records are of two builds"
            )


def rows_of_database(tracker: Tracker) -> list[Row]:
    rows = []
    for part, layer in tracker.database.layers:
        is_activation = part in tracker.database.fused and layer.op != "Transpose"
        counted = _as_counted(tracker.mapping, layer) if is_activation else layer
        rows.append((counted, tracker.operators.get(part), tracker.regions.get(part)))
    return rows


def add_fusions(tracker: Tracker) -> None:
    """Fold each operator without cycles of its own into the one that leads its group."""
    matches, cycles = tracker.mapping.matches, tracker.mapping.record.figures["cycles"]
    for part, leader in tracker.database.leaders.items():
        operator, absorber = tracker.operators.get(part), tracker.operators.get(leader)
        if operator not in matches or operator in cycles or absorber not in cycles:
            continue
        if any(placement.region for placement in matches[operator].placements):
            matches[operator] = replace(matches[operator], folded_into=absorber)


def _as_counted(mapping: Mapping, activation: LayerRow) -> LayerRow:
    """Vela 4.5 lists cycles for a fused activation, and leaves them out of its total, in which 4.2 has them."""
    return activation._replace(cycles=0) if facts_of(mapping.partitioned).core is Core.REGOR else activation


def rows_of_table(mapping: Mapping, given: Input, tracker: Tracker | None) -> list[Row]:
    """The Python core's table has a row for each command of its database, in order, and one for each plain copy."""
    layers = read_layers(given)
    for index, (before, layer) in enumerate(pairwise(layers), 1):
        is_same_result = (layer.source_op, layer.name) == (before.source_op, before.name)
        if is_same_result and layer.op != before.op and layer.op.startswith(_ACTIVATIONS):
            layers[index] = _as_counted(mapping, layer)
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
    operators = name_layers(mapping, layers, known)
    if not tracker and (layers or has_layers(given)):
        _check_table(mapping, given, layers, operators)
    return list(zip(layers, operators, regions, strict=True))


def _check_table(mapping: Mapping, given: Input, layers: list[LayerRow], operators: list[Node | None]) -> None:
    """Without the database, only the kinds of the operators show whether a table is whole, and of this model."""
    listed = {tflite_name(layer.source_op) for layer in layers}
    if foreign := sorted(filter(None, listed - {node.op for node in mapping.source.operators})):
        raise given.other_build(f"lists the layers of another model: {mapping.source.origin} has no {foreign[0]}")
    vague = {tflite_name(layer.source_op) for layer, node in zip(layers, operators, strict=True) if not node}
    if any(node.op == "SPACE_TO_BATCH_ND" for node in mapping.source.operators):  # which is merged with a convolution
        vague |= {"CONV_2D", "DEPTHWISE_CONV_2D"}
    functions, found = {node.function for node in operators if node} or {"0"}, set(operators)
    for node, match in mapping.matches.items():
        is_expected = node.op in _NEVER_FUSED - vague and node.function in functions and match.placements != (ON_HOST,)
        if is_expected and match.placements and node not in found:
            raise given.error(f"is cut short, or of another build: it has no layer for {node.op} {node.id}")


def add_rows(mapping: Mapping, rows: list[Row]) -> None:
    """A region gets a sum only if no layer is missing from it, and so does the network."""
    add_figures(mapping, [(operator, layer) for layer, operator, _ in rows if operator])
    regions = [node for node in mapping.partitioned if node.kind == "opaque"]
    sums: Counter[Node | None] = Counter()
    for layer, operator, region in rows:
        homes = mapping.matches[operator].counterparts if operator in mapping.matches else regions
        sums[region or (homes[0] if len(homes) == 1 else None)] += layer.cycles
    if not sums[None]:
        mapping.record.region_cycles = {
            region.placement.region or "": sums[region] for region in regions if region in sums
        }
    if len({region.function for region in regions}) == 1 or all(region in sums for region in regions):
        mapping.record.estimate = Estimate(sums.total()) if sums.total() else None
    else:
        mapping.record.notes.append("Vela lists the cycles of the last subgraph's operators only.")
    if lost := sum(layer.cycles for layer, operator, _ in rows if not operator):
        mapping.record.notes.append(f"Vela's records do not say which operators take {count(lost, 'cycle')}.")

"""From a model and the record of its build to a mapping."""

from collections import defaultdict

from opmap.compilers.rknn import agreement, findings, reasons
from opmap.compilers.rknn.binding import Binding
from opmap.compilers.rknn.layers import LayerGraph, layer_graph
from opmap.compilers.rknn.log import Log
from opmap.compilers.rknn.naming import LAYOUT, QUANTISERS
from opmap.compilers.rknn.replay import Replay, lead
from opmap.compilers.rknn.table import INPUT, OUTPUT
from opmap.graph import Graph, Node
from opmap.graph.analyses import live_values, producer
from opmap.mapping import DEAD, FOLDED, Mapping, Match, Traits
from opmap.reports.model import Estimate
from opmap.wording import count

_STORED_FLOATS = ("float16", "bfloat16", "int16", "int8", "uint8", "int4")
_LIGHT = LAYOUT | {"Add", "Mul"}
_QUANTISES = "its scale and zero point went to the tensor"


def match(source: Graph, log: Log, is_trusted: bool = False) -> Mapping:
    """Raises OtherBuildError for the log of another model, unless it `is_trusted` to be this one's."""
    source = agreement.with_input_shapes(source, log, is_trusted)
    left_out = _left_out(source, log)
    kinds = {layer.node_name: layer.op for layer in log.layers if not layer.is_boundary}
    replay = Replay(source, [operator for operator in source.operators if operator not in left_out], kinds)
    replay.removed.update(left_out)
    for rewrite in log.rewrites or ():
        replay.apply(rewrite)
    binding = Binding(replay, log)
    graph = layer_graph(source, log, binding)
    mapping = Mapping(source, graph.freeze(), inserted=list(graph.serves), trails=dict(replay.trails))
    _add_matches(mapping, graph, replay, binding)
    if not is_trusted:
        agreement.check(mapping, log, replay, binding)
    _add_costs(mapping, graph, log)
    _add_stored_types(mapping, graph)
    reasons.explain(mapping, graph, log)
    findings.note_insertions(mapping, graph)
    mapping.traits = Traits(can_probe=True, fix_sizes="--dimension {name}=N", findings=findings.find_insertions)
    mapping.record.build.compiler = " ".join(filter(None, ("RKNN-Toolkit2", log.version)))
    if log.rewrites is None and any(operator not in mapping.matches for operator in source.operators):
        mapping.record.notes.append(
            "Without the toolkit's rewrites, only operators that kept their names are placed. "
            "Give the whole output of a build with RKNN(verbose=True), both streams, with --log."
        )
    return mapping


def _left_out(source: Graph, log: Log) -> dict[Node, str]:
    """The operators that the toolkit drops without a line in the log. `load_onnx` may choose other ends for a model."""
    values = {value.tensor: value for value in source if value.tensor}
    inputs = {values.get(layer.name) for layer in log.layers if layer.kind == INPUT}
    outputs = [values.get(layer.name) for layer in log.layers if layer.kind == OUTPUT]
    used = live_values(source.all_outputs)
    roots = source.all_outputs if None in outputs else list(filter(None, outputs))
    built = live_values(roots, lambda value: () if value in inputs else value.operands)
    built -= {producer(value) for value in inputs if value}
    left_out = {}
    for operator in source.operators:
        if operator not in built:
            left_out[operator] = agreement.OUTSIDE if operator in used else DEAD
        elif operator.op == "Constant":
            left_out[operator] = FOLDED
    return left_out


def _add_matches(mapping: Mapping, graph: LayerGraph, replay: Replay, binding: Binding) -> None:
    layers = defaultdict[Node, list[Node]](list)
    for node, members in graph.members.items():
        for member in members:
            layers[member].append(node)
    unbound = {member for part in binding.unbound for member in part.members}
    # Folding a product with zero leaves the other factor unused.
    folded = {operator for operator, note in replay.removed.items() if note == FOLDED}
    used = live_values(mapping.source.all_outputs, lambda value: () if value in folded else value.operands)
    for operator in mapping.source.operators:
        if nodes := layers.get(operator):
            found = Match.onto("tracked", *nodes)
            targets = {placement.target for placement in found.placements}
            if len(targets) > 1 and operator in replay.shared:
                continue
            # A norm on the CPU leaves only its scale and bias to the NPU.
            found.mostly_host = len(targets) > 1 and all(node.op in _LIGHT for node in nodes if node.placement.region)
            if [node.op for node in nodes] != [operator.op] and found.placements[0].group is None:
                found.note = f"runs as {', '.join(dict.fromkeys(node.op for node in nodes))}"
            mapping.matches[operator] = found
        elif operator in replay.removed:
            mapping.matches[operator] = Match("tracked", note=replay.removed[operator])
        elif operator not in used:
            mapping.matches[operator] = Match("inferred", note=DEAD)
        elif operator.op in QUANTISERS and operator in unbound:
            mapping.matches[operator] = Match("inferred", note=_QUANTISES)


def _add_stored_types(mapping: Mapping, graph: LayerGraph) -> None:
    """Floats are stored in 16 bits, or quantised. The table has the type of each layer's first operand."""
    source, types = mapping.source, dict[Node, str]()
    for operator, found in mapping.matches.items():
        if found.counterparts and operator.operands and _is_float(first := operator.operands[0]):
            types.setdefault(first, graph.layers[found.counterparts[0]].dtype.lower())
            types.update(dict.fromkeys(source.results(operator), graph.layers[found.counterparts[-1]].dtype.lower()))
    mapping.stored_as = {value: dtype for value, dtype in types.items() if _is_float(value) and dtype in _STORED_FLOATS}


def _is_float(value: Node) -> bool:
    return bool(value.type and value.type.dtype == "float32")


def _add_costs(mapping: Mapping, graph: LayerGraph, log: Log) -> None:
    """A layer's cycles go to its leading operator. 0 means that the toolkit has no estimate, and gives no figure."""
    record, cycles = mapping.record, mapping.record.figures["cycles"]
    record.memory = dict(log.memory)
    if log.rewrites is not None and len(log.memory) < 2:
        record.warnings.append(
            f"{log.file.name}: lacks the totals of memory, which follow the tables; is it cut short?"
        )
    offloaded = {node: layer for node, layer in graph.layers.items() if node.placement.region}
    for node, layer in offloaded.items():
        if layer.cycles and (region := node.placement.region):
            record.region_cycles[region] = record.region_cycles.get(region, 0) + layer.cycles
            if graph.members[node] and (operator := lead(mapping.source, graph.members[node])) in mapping.matches:
                cycles[operator] = cycles.get(operator, 0) + layer.cycles
    lacking = sum(not layer.cycles for layer in offloaded.values())
    if record.region_cycles:
        record.estimate = Estimate(sum(record.region_cycles.values()), is_partial=bool(lacking))
    if lacking:
        record.notes.append(
            f"The toolkit has no estimate for {lacking:,} of its {count(len(offloaded), 'NPU layer')}. "
            "They are not free: the cycles leave them out."
        )

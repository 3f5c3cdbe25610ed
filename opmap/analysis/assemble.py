"""A mapping as a report, which stands on its own without the graphs.

The analyses need each call of a shared function apart, so `assemble` makes an operator of every inlined copy, in the
graph's order. `gather` then leaves one operator for each line of the source.
"""

from bisect import bisect
from collections import Counter, defaultdict
from itertools import count, pairwise
from typing import cast

from msgspec.structs import replace

from opmap.analysis.memory import add_allocations
from opmap.graph import Graph, Node
from opmap.graph.macs import CallShapes, Costs
from opmap.graph.vocabulary import total
from opmap.mapping import Mapping
from opmap.reports.model import (
    REVISION,
    UNATTRIBUTED,
    Build,
    Finding,
    Glue,
    Inserted,
    Operator,
    Reason,
    Region,
    Report,
    Tensor,
    Timing,
)

_MOST_PRODUCERS = 64  # keeps a long chain of branches linear


def assemble(mapping: Mapping) -> Report:
    """The report before analysis: no costs or findings, and only the reasons that a compiler supplied."""
    source, partitioned = mapping.source, mapping.partitioned
    tensors = _Tensors(mapping)
    report = Report(
        revision=REVISION,
        format=source.format,
        graph_names=source.graph_names,
        host=partitioned.host or mapping.traits.host,
        launcher=mapping.traits.launcher,
        notes=list(mapping.record.notes),
        warnings=list(mapping.record.warnings),
        build=mapping.record.build if mapping.record.build != Build() else None,
        opsets=source.opsets,
        estimate=mapping.record.estimate,
        memory=mapping.record.memory,
        traffic=mapping.record.traffic,
        weights=mapping.record.weights,
        runs=mapping.record.runs,
        operators=[],
        inserted=[Inserted(node.op, node.placement.target, node.line) for node in mapping.inserted],
        tensors=tensors.table,
        outputs=tuple(tensors.index[node] for node in source.all_outputs),
        program=partitioned.lines,
        call_sites=partitioned.call_sites,
    )
    report.operators = [_operator(node, mapping, tensors, report) for node in source.operators]
    profiled = {tensors.index[node]: found.shape for node, found in (mapping.record.profiled_types or {}).items()}
    count_macs(report, source.rules.macs, profiled)
    for operator in report.operators if source.calls else ():
        operator.calls = source.calls.get(operator.function, 1)
        operator.macs = operator.macs and operator.macs * operator.calls
    for name, values in mapping.record.figures.items():
        for node, operator in zip(source.operators, report.operators, strict=True):
            setattr(operator, name, values.get(node))
    add_allocations(report, mapping, tensors.index)
    _add_timings(report, mapping)
    _add_regions(report, mapping)
    return report


def _add_timings(report: Report, mapping: Mapping) -> None:
    """Add the measured kernels. A last entry for unattributed time completes the total, and is dropped if empty."""
    index = {node: at for at, node in enumerate(mapping.source.operators)} if mapping.record.measurements else {}
    report.timings = [
        Timing(name, target, microseconds, tuple(sorted({index[node] for node in members})), ticks)
        for name, target, microseconds, members, ticks in mapping.record.measurements
    ]
    if report.timings and report.timings[-1].target == UNATTRIBUTED:
        report.inference_time = round(sum(timing.duration for timing in report.timings), 6)
        if round(report.timings[-1].duration, 6) <= 0 and report.timings[1:]:
            report.timings.pop()


def _add_regions(report: Report, mapping: Mapping) -> None:
    """List every region, including those that no source operator was matched to."""
    places = {(p.region, p.target): None for operator in report.operators for p in operator.placements}
    held = set(places)
    places.update({(node.placement.region, node.placement.target): None for node in mapping.partitioned})
    report.regions = [
        Region(name, target, int((name, target) in held), cycles=mapping.record.region_cycles.get(name))
        for name, target in places
        if name is not None
    ]


class _Tensors:
    """The source graph's values as a table."""

    def __init__(self, mapping: Mapping) -> None:
        self.table: list[Tensor] = []
        self.index = {node: index for index, node in enumerate(mapping.source.nodes)}
        self.projections: dict[Node, list[int]] = {}
        operators = 0
        for node in mapping.source.nodes:
            dtype, shape = node.type or mapping.twins.get(node, node).type or (None, None)
            if node.kind == "operator":
                tensor = Tensor("result", None, dtype, shape, (operators,))
                operators += 1
            elif node.kind in ("input", "constant"):
                kind = "constant" if node in mapping.bound else node.kind
                tensor = Tensor(kind, node.op or None, dtype, shape)
            else:
                producers = {i: None for operand in node.operands for i in self.table[self.index[operand]].producers}
                tensor = Tensor("result", None, dtype, shape, tuple(producers)[-_MOST_PRODUCERS:])
                if node.kind == "projection":
                    self.projections.setdefault(node.operands[0], []).append(len(self.table))
            tensor.symbols, tensor.stored_as = node.symbols, mapping.stored_as.get(node)
            self.table.append(tensor)


def _operator(node: Node, mapping: Mapping, tensors: _Tensors, report: Report) -> Operator:
    index = tensors.index
    operator = Operator(
        node.function,
        node.id,
        node.op,
        node.name,
        "unknown",
        None,
        None,
        (),
        mapping.source.lines[node.line].strip(),
        cast(dict[str, str], node.attrs),
        tuple([index[operand] for operand in node.operands]),
        tuple(tensors.projections.get(node) or (index[node],)),
        location=node.location,
        path=node.path,
        trail=tuple(mapping.trails.get(node, ())),
    )
    if match := mapping.matches.get(node):
        operator.evidence, operator.placements, operator.note = match.evidence, match.placements, match.note
        operator.counterparts = tuple({other.line: None for other in match.counterparts if other.line >= 0})
        operator.mostly_host = match.mostly_host
        _set_status(operator, report)
        operator.folded_into = match.folded_into.id if match.folded_into else None
    if node in mapping.record.reasons:
        operator.reason = Reason("compiler", *mapping.record.reasons[node])
    elif node in mapping.record.knock_ons:
        operator.reason = Reason("knock-on", mapping.record.knock_ons[node])
    elif node in mapping.record.hints:
        operator.reason = Reason("hint", mapping.record.hints[node])
    return operator


def count_macs(report: Report, costs: Costs, profiled: dict[int, tuple[int | None, ...] | None] | None = None) -> None:
    """`profiled` has the shapes with which tensors ran, by their indices, in place of their symbolic ones."""
    shapes = [(profiled or {}).get(index, tensor.shape) for index, tensor in enumerate(report.tensors)]
    known = dict[tuple[object, ...], int | None]()
    free = set(filter(costs.is_free, {operator.op for operator in report.operators}))
    for operator in report.operators:
        if operator.op not in free:
            inputs, outputs = (tuple([shapes[i] for i in side]) for side in (operator.inputs, operator.outputs))
            if (key := (operator.op, id(operator.attrs), inputs, outputs)) not in known:
                known[key] = costs.count(operator.op, CallShapes(operator.attrs, inputs, outputs))
            operator.macs = known[key]


def _set_status(operator: Operator, report: Report) -> None:
    placement = report.placement_of(operator)
    operator.status = "removed" if not placement else "host" if report.is_host(placement) else "offloaded"


def gather(report: Report, source: Graph) -> None:
    """Finish an analysed report: one operator a line, in source order, with everything counted and numbered so."""
    lines = [node.line for node in source.operators]
    if not all(first < second for first, second in pairwise(lines)):
        lines = _merge_copies(report, lines)
    for finding in report.findings:
        finding.operators = tuple([report.operators[index].id for index in finding.indices])
    for line in sorted(source.glue.keys() - lines):
        report.glue.append(Glue(bisect(lines, line), source.glue[line], source.lines[line].strip()))
    _number_groups(report)
    sizes = Counter(place for o in report.operators for place in {(p.region, p.target) for p in o.placements})
    for region in report.regions:
        region.operators = sizes[region.name, region.target]


def _merge_copies(report: Report, lines: list[int]) -> list[int]:
    """Merge the operators that share a line. Returns the lines that are left."""
    copies: dict[int, list[Operator]] = {line: [] for line in sorted(lines)}
    for line, operator in zip(lines, report.operators, strict=True):
        copies[line].append(operator)
    place = {line: index for index, line in enumerate(copies)}
    report.operators = [same[0] if len(same) == 1 else _merged(same, report) for same in copies.values()]
    for tensor in report.tensors:
        tensor.producers = tuple({place[lines[index]]: None for index in tensor.producers})

    def renumbered(indices: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted({place[lines[index]] for index in indices}))

    for finding in report.findings:
        finding.indices, finding.causes = renumbered(finding.indices), renumbered(finding.causes)
    for timing in report.timings:
        timing.indices = renumbered(timing.indices)
    for allocation in report.allocations.values():
        for step in allocation.steps:
            step.indices = renumbered(step.indices)
        for part in allocation.parts:
            part.operator = None if part.operator is None else place[lines[part.operator]]
    distinct: dict[object, Finding] = {}
    report.findings = [f for f in report.findings if distinct.setdefault((f.code, f.indices), f) is f]
    return list(copies)


def _merged(copies: list[Operator], report: Report) -> Operator:
    """Merge the inlined copies of an operator, one for each call site. The result is unknown if any copy is."""
    first = copies[0]
    first.calls, first.macs = sum(copy.calls for copy in copies), total([copy.macs for copy in copies])
    if any(copy.status == "unknown" for copy in copies):
        first.status, first.placements, first.counterparts = "unknown", (), ()
        first.evidence = first.reason = first.note = first.folded_into = None
        return first
    weakest = next((copy for copy in copies if copy.evidence == "inferred"), first)
    first.evidence, first.note, first.folded_into = weakest.evidence, weakest.note, weakest.folded_into
    first.placements = tuple({placement: None for copy in copies for placement in copy.placements})
    first.counterparts = tuple({line: None for copy in copies for line in copy.counterparts})
    first.reason = next((copy.reason for copy in copies if copy.reason), None)
    _set_status(first, report)
    return first


def _number_groups(report: Report) -> None:
    """Number groups in source order, whatever order the partitioned file has its functions in."""
    shared = dict.fromkeys([operator.placements for operator in report.operators])
    numbers = defaultdict[int, int](count().__next__)
    renumbered = {
        old: tuple([p if p.group is None else replace(p, group=numbers[p.group]) for p in old]) for old in shared
    }
    for operator in report.operators:
        operator.placements = renumbered[operator.placements]
    report.call_sites = {new: report.call_sites[old] for old, new in numbers.items() if old in report.call_sites}

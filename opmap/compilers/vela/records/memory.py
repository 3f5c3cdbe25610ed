"""From Vela's live ranges, which have only names and times, to buffers that hold the source's values."""

from collections import defaultdict
from itertools import pairwise

from opmap.compilers.vela.lowering import JOINS, SLICES, VIEWS, WINDOWS
from opmap.compilers.vela.output import Core, facts_of
from opmap.formats.tflite.names import tensor_name
from opmap.formats.vela_records import Summary
from opmap.formats.vela_records.allocation import LiveRange, Plan
from opmap.formats.vela_records.summary import ALIGNMENT
from opmap.graph import ON_HOST, Node
from opmap.graph.analyses import grouped, producer
from opmap.mapping import Arena, Buffer, Mapping
from opmap.reports.sizes import type_bytes

Schedule = dict[int, list[Node]]

_WEIGHTED = WINDOWS - {"AVERAGE_POOL_2D", "MAX_POOL_2D"} | {"FULLY_CONNECTED", "TRANSPOSE_CONV"}
_SUFFIXES = ("_cpu", "_npu")  # of the Python core's two names for a tensor at a region's boundary
_MOST_TIMES = 2**16  # of one operator
_MOVES = VIEWS | SLICES | JOINS  # which the NPU's neighbouring operators may do as they read or write


def add_arenas(mapping: Mapping, plans: list[Plan], schedule: Schedule, summary: Summary | None) -> None:
    """Without a `schedule` from the database, the operators that run at a time are inferred from the buffers."""
    for pool, its_plans in grouped(plans, lambda plan: plan.pool).items():
        plan = max(its_plans, key=lambda plan: plan.extent)
        if not _is_whole(mapping, plan, summary):
            continue
        held = _held_values(mapping, plan)
        functions = {value.function for value in held}
        times = schedule if all(node.function in functions for nodes in schedule.values() for node in nodes) else {}
        buffers = _Values(mapping, held, times).buffers(plan)
        if not times:
            together = plans if len(mapping.source.outputs) == 1 else [plan]
            times = _infer_schedule(mapping, _Values(mapping, held, {}), together)
        weights = mapping.record.memory.get(pool, 0) - _aligned(plan.extent)
        owned = [buffer._replace(owner=_owner(buffer, times)) for buffer in buffers]
        mapping.record.arenas[pool] = Arena(owned, times, max(weights, 0))


def _is_whole(mapping: Mapping, plan: Plan, summary: Summary | None) -> bool:
    """Whether a plan takes all of its pool that the weights leave. Otherwise its peak need not be the pool's."""
    facts, extent = facts_of(mapping.partitioned), _aligned(plan.extent)
    if not extent:
        return False
    if not summary or not summary.memory:  # the Python core states no totals if it offloads nothing
        return not facts.scratch or extent in map(_aligned, facts.scratch)
    rest = summary.memory.get(plan.pool, 0) - extent
    holds_weights = "flash" not in summary.memory and (plan.pool == "dram" or "dram" not in summary.memory)
    return rest > -ALIGNMENT and (rest < ALIGNMENT or (holds_weights and rest > facts.weights - ALIGNMENT))


def _held_values(mapping: Mapping, plan: Plan) -> list[Node]:
    """The values that a plan may hold. One of Regor's is of one subgraph: that which has most of its names."""
    source = mapping.source
    values = [node for node in source if node.tensor and (node.kind != "constant" or node.name)]
    if len(source.outputs) == 1 or facts_of(mapping.partitioned).core is Core.PYTHON:
        return values
    names = {row.name for row in plan.ranges}
    functions = grouped([node for node in values if node.kind != "constant"], lambda node: node.function).values()
    shared = grouped(functions, lambda nodes: len(names & {tensor_name(node) for node in nodes}))
    best = shared.get(max(shared, default=0), [])
    return best[0] if len(best) == 1 else []


def _aligned(size: int) -> int:
    return size + -size % ALIGNMENT


class _Values:
    """Finds the source values that a buffer holds. Their names may be empty or repeated."""

    def __init__(self, mapping: Mapping, values: list[Node], schedule: Schedule) -> None:
        self.source, self.schedule = mapping.source, schedule
        self.named = grouped(values, tensor_name)

    def buffers(self, plan: Plan) -> list[Buffer]:
        found = []
        for place, rows in plan.buffers().items():
            values = tuple(dict.fromkeys(filter(None, map(self.value, rows))))
            if any(row.is_weights for row in rows):
                found.append(Buffer(*place, "weight buffer"))
            else:
                is_named = values or any(self._candidates(row.name) for row in rows)
                found.append(Buffer(*place, "tensor" if is_named else "scratch", values))
        return found

    def _candidates(self, name: str) -> list[Node]:
        names = [name, *[name.removesuffix(suffix) for suffix in _SUFFIXES], name.removeprefix("<unnamed>")]
        return next((self.named[each] for each in names if each in self.named), [])

    def value(self, row: LiveRange) -> Node | None:
        candidates = self._candidates(row.name)
        if len(candidates) > 1 and self.schedule:
            results = [result for node in self.schedule.get(row.first, ()) for result in self.source.results(node)]
            inputs = [
                node for node in candidates if node.kind == "input" and not row.first and aligned_size(node) == row.size
            ]
            fresh = [*inputs, *[node for node in results if node in candidates]]
            candidates = fresh if len(fresh) < 2 else [node for node in fresh if aligned_size(node) == row.size]
        return candidates[0] if len(candidates) == 1 else None


def aligned_size(value: Node) -> int:
    return _aligned(type_bytes(*value.type) or 0) if value.type else 0


def _owner(buffer: Buffer, schedule: Schedule) -> Node | None:
    """Weights may be fetched while the operator before runs, so their operator is the one at their last time."""
    if buffer.kind == "weight buffer":
        operators = schedule.get(buffer.last - buffer.last % 2, [])
        operators = [node for node in operators if node.op in _WEIGHTED] or operators
    else:
        operators = schedule.get(buffer.first, [])
    return operators[0] if len(operators) == 1 else None


def _infer_schedule(mapping: Mapping, values: _Values, plans: list[Plan]) -> Schedule:
    """A buffer starts when its first value is written, and ends when its last is read.

    A time for which that proves nothing has no operators, unless it lies between two times of the same one.
    """
    found: defaultdict[int, list[Node]] = defaultdict(list)
    for plan in plans:
        for (first, last, _, _), rows in plan.buffers().items():
            held = [value for row in rows if (value := values.value(row))]
            is_known = len(held) == len(rows)
            found[first - first % 2] += _first_writer(mapping, held) if is_known else []
            found[last - last % 2] += _last_reader(mapping, held) if is_known else []
    for start, end in pairwise(sorted(time for time, operators in found.items() if operators)):
        if set(found[start]) == set(found[end]) and end - start < _MOST_TIMES:
            found.update(dict.fromkeys(range(start, end, 2), found[end]))
    return {time: list(dict.fromkeys(operators)) for time, operators in found.items()}


def _first_writer(mapping: Mapping, held: list[Node]) -> list[Node]:
    writers = {producer(value) for value in held if set(held).isdisjoint(producer(value).operands)}
    return [node for node in writers if len(writers) == 1 and _runs(mapping, node)]


def _last_reader(mapping: Mapping, held: list[Node]) -> list[Node]:
    """An output is kept to the end, and so is much of what passes between subgraphs."""
    source = mapping.source
    if len(source.outputs) > 1 or not set(held).isdisjoint(source.all_outputs):
        return []
    readers = {user for value in held for user in source.users(value)} - set(held)
    return [node for node in readers if len(readers) == 1 and _runs(mapping, node)]


def _runs(mapping: Mapping, node: Node) -> bool:
    """Whether it is sure to have a time of its own."""
    match = mapping.matches.get(node)
    return node.kind == "operator" and bool(match and (match.placements == (ON_HOST,) or node.op not in _MOVES))

"""Transposes and casts that are gone, though they have an effect."""

import re
from collections.abc import Iterator

from opmap.graph import Node, TensorType
from opmap.graph.analyses import ValueNumbers
from opmap.mapping import Mismatch
from opmap.matching.verification.records import Conversion
from opmap.matching.verification.traces import MOST_SKIPPED, Traces


def permutes(transpose: Node, operand: TensorType | None) -> bool:
    """Whether a transpose surely moves an axis. Without `axes`, it reverses them."""
    if axes := [int(axis) for axis in re.findall(r"(?<!\w)-?\d+", transpose.attrs.get("axes", ""))]:
        return any(axis % len(axes) != place for place, axis in enumerate(axes))
    return operand is not None and len(operand.shape or ()) > 1


def lost_conversions(traces: Traces) -> Iterator[Mismatch]:
    for conversion in traces.known.conversions:
        if conversion.op in traces.old and not _has_run(traces, conversion):
            types = {before: before.type or after.type for before, after in traces.found.pairs}
            merged = _merged(traces, conversion)
            lost = [
                node
                for node in traces.found.lost
                if node.op == conversion.op
                and node.operands
                and node not in merged
                and node not in traces.found.constant
                if conversion.has_effect(node, types.get(node.operands[0], node.operands[0].type))
            ]
            if lost := _without_duplicates(traces, lost):
                yield Mismatch("not in the compiled model", tuple(lost))


def _has_run(traces: Traces, conversion: Conversion) -> bool:
    """Whether a pass changed layouts or precisions: its own conversions may have cancelled the source's."""
    return not conversion.merges_with.isdisjoint(traces.new) or any(
        before.attrs.get(name) != after.attrs.get(name)
        for before, after in traces.found.pairs
        for name in conversion.absorbed_by
    )


def _merged(traces: Traces, conversion: Conversion) -> set[Node]:
    """The source operators that can merge with a neighbour, since nothing that was kept lies between the two."""
    kept = {before for before, after in traces.found.pairs if before.op == after.op}
    # A convolution can take the transpose of its weights into their layout.
    merged = {node for old, new in traces.found.pairs if old.attrs != new.attrs for node in old.operands[1:]}
    for last in traces.mapping.source.operators:
        front = [last] if last.op in conversion.merges_with else []
        for _ in range(MOST_SKIPPED):
            operands = [operand for node in front for operand in node.operands[:2]]
            if firsts := [node for node in operands if node.op in conversion.merges_with]:
                merged.update((last, *firsts))
            front = [node for node in operands if node not in kept]
    return merged


def _without_duplicates(traces: Traces, lost: list[Node]) -> list[Node]:
    """Leave out the lost operators that duplicate a matched one, since they may have been merged with it."""
    numbers = ValueNumbers().number(traces.mapping.source, traces.rules) if lost else {}
    unpaired = set(traces.found.lost)
    kept = {number for node, number in numbers.items() if node not in unpaired}
    return [node for node in lost if numbers[node] not in kept]

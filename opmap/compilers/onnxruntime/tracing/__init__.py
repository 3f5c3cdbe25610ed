"""Tracing each kernel of an optimised model to the source operators that it stands for.

`origins` pairs the two graphs' values by name, and `following` goes on where they were renamed. `members` takes the
operators between a kernel's operands and its results, and `checks` and `differences` notice a stale file.
"""

from dataclasses import dataclass, field

from opmap.compilers.onnxruntime.tracing import checks
from opmap.compilers.onnxruntime.tracing.differences import other_settings, other_shapes
from opmap.compilers.onnxruntime.tracing.following import follow
from opmap.compilers.onnxruntime.tracing.members import Trace, trace_kernels
from opmap.compilers.onnxruntime.tracing.origins import Origins
from opmap.formats.onnx.graph import OnnxGraph
from opmap.graph import Node, Placement
from opmap.mapping import Match, Mismatch


@dataclass
class Traced:
    origins: Origins
    matches: dict[Node, Match] = field(default_factory=dict)
    skipped: set[Node] = field(default_factory=set)  # conversions that some kernel does without
    doubted: set[Node] = field(default_factory=set)  # around a kernel that no known rewrite explains
    inserted: list[Node] = field(default_factory=list)  # kernels without members
    mismatches: list[Mismatch] = field(default_factory=list)


def trace(source: OnnxGraph, optimised: OnnxGraph) -> Traced:
    """Regions are left out, and so is a kernel that shares a source operator's work with one."""
    origins = Origins(source, optimised)
    follow(origins)
    traced = Traced(origins, mismatches=list(other_shapes(origins)))
    holders: dict[Node, list[tuple[int, Trace]]] = {}  # by member, the traces and their groups
    for group, found in enumerate(trace_kernels(origins)):
        if mismatch := checks.unexplained(found, origins):
            traced.doubted.update(mismatch.operators, found.members)
            if checks.is_certain(found, origins):
                traced.mismatches.append(mismatch)
            continue
        traced.mismatches += other_settings(found, origins)
        traced.skipped.update(found.skipped)
        traced.inserted += found.helpers if found.members else [*found.kernels, *found.helpers]
        for member in found.members:
            holders.setdefault(member, []).append((group, found))
    traced.matches = {node: _match(node, traces) for node, traces in holders.items() if node not in traced.doubted}
    return traced


def _match(member: Node, traces: list[tuple[int, Trace]]) -> Match:
    """An operator is in several kernels if each of its users absorbed it, or got a copy."""
    placements = {
        Placement(kernel.placement.target, kernel.placement.region, found.kernels[0].op, group)
        if len(found.members) > 1
        else kernel.placement: None
        for group, found in traces
        for kernel in found.kernels
    }
    kernels, first = tuple(kernel for _, found in traces for kernel in found.kernels), traces[0][1]
    match = Match("boundary" if first.is_exact else "inferred", tuple(placements), kernels)
    if len(first.members) == 1 and member.op != first.kernels[0].op:
        match.note = f"became {', '.join(dict.fromkeys(kernel.op for kernel in first.kernels))}"
    return match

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
from opmap.matching.mapping import Match, Mismatch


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
            traced.matches[member] = _extended(traced.matches.get(member), found, member, group)
    for node in traced.doubted:
        traced.matches.pop(node, None)
    return traced


def _extended(earlier: Match | None, found: Trace, member: Node, group: int) -> Match:
    """A match with one more kernel. An operator has several if it was copied for each of its users."""
    kernel = found.kernels[0]
    match = Match.onto("boundary" if found.is_exact else "inferred", *found.kernels)
    if len(found.members) > 1:
        match.placements = tuple(Placement(place.target, place.region, kernel.op, group) for place in match.placements)
    elif member.op != kernel.op:
        match.note = f"became {', '.join(dict.fromkeys(each.op for each in found.kernels))}"
    if earlier:
        match.placements = tuple(dict.fromkeys(earlier.placements + match.placements))
        match.counterparts = earlier.counterparts + match.counterparts
    return match

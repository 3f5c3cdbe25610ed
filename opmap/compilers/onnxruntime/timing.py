"""Giving each kernel of a profile its source operators, and refusing a profile of another build."""

from math import prod

from opmap.compilers.onnxruntime import profile
from opmap.compilers.onnxruntime.agreement import misplaced
from opmap.compilers.onnxruntime.by_name import ListedGraph, difference, match_names
from opmap.compilers.onnxruntime.fusions import CONVERSIONS
from opmap.compilers.onnxruntime.kernels import (
    Kernel,
    Listing,
    compiles,
    find_in_graph,
    numbered_regions,
    trailing_number,
)
from opmap.compilers.onnxruntime.placing import describe
from opmap.compilers.onnxruntime.profile import Timed
from opmap.formats.onnx.graph import MAIN
from opmap.graph import Node, TensorType
from opmap.inputs import Input
from opmap.matching.mapping import Mapping, Measurement
from opmap.matching.members import kernel_members, region_members
from opmap.wording import count, shorten

_BLOCK = 16  # the most channels in a block


class _OtherBuildError(Exception):
    """Its text is the cause."""


def measure(mapping: Mapping, given: Input) -> None:
    timed, runs, is_warm, outliers = profile.read(given)
    kernels = [each.kernel for each in timed]
    try:
        members = _kernel_members(mapping, kernels) | _region_members(mapping, kernels)
        for at, each in enumerate(timed):
            _check_members(mapping, each, members.get(at, []))
    except _OtherBuildError as cause:
        raise given.other_build(f"is of another build than {mapping.partitioned.origin}: {cause}") from None
    mapping.runs = runs
    mapping.measurements = [
        Measurement(kernel.name, kernel.placement.target, microseconds, tuple(members.get(at, ())))
        for at, (kernel, microseconds, _) in enumerate(timed)
    ]
    if not is_warm:
        mapping.notes.append("The profile has no run after the first, so its times include the warm-up.")
    if outliers:
        mapping.notes.append(
            f"The times leave out {count(outliers, 'run')} that took over twice the median run's time."
        )
    targets = {kernel.placement.target for kernel in kernels if not kernel.is_opaque}
    if queued := sorted(target for target in targets if target.startswith(("CUDA", "ROCM", "Dml", "WebGpu"))):
        mapping.notes.append(f"{queued[0]} only queues its kernels; their time shows in the copies that wait for them.")


def _kernel_members(mapping: Mapping, kernels: list[Kernel]) -> dict[int, list[Node]]:
    """By the kernel's place in the profile. A model with EPContext nodes is saved before the host fuses its own."""
    graph = mapping.partitioned
    if isinstance(graph, ListedGraph) or any(node.kind == "opaque" for node in graph):
        return _by_name(mapping, Listing(kernels))
    found, members = find_in_graph(graph, kernels), kernel_members(mapping)
    if missing := next((kernel for at, kernel in enumerate(kernels) if at not in found), None):
        advice = "give the model that the profiled session saved, or the source alone"
        raise _OtherBuildError(f"that has no {missing.op} '{shorten(missing.name)}'; {advice}")
    ran = set(found.values())
    if idle := [node for node in graph.operators if node not in ran and node.function == MAIN and node.operands]:
        raise _OtherBuildError(f"it has no time for {describe(idle[0])}")
    return {at: members[node] for at, node in found.items()}


def _by_name(mapping: Mapping, listing: Listing) -> dict[int, list[Node]]:
    if cause := difference(mapping.source, listing):
        raise _OtherBuildError(cause)
    placed = {node: match for node, match in mapping.matches.items() if match.placements}
    by_name = match_names(mapping.source, listing, placed)
    if by_name.mismatches:
        raise _OtherBuildError(by_name.mismatches[0].cause)
    mapping.warnings += [warning for warning in by_name.warnings if warning not in mapping.warnings]
    members = kernel_members(by_name)
    return {at: members[node] for at, node in enumerate(by_name.partitioned) if node.kind == "operator"}


def _region_members(mapping: Mapping, kernels: list[Kernel]) -> dict[int, list[Node]]:
    """A region's name holds a hash that changes from one session to the next, but its number does not."""
    built = {node.placement for node in mapping.partitioned if node.placement.region}
    ran, members, found = numbered_regions(kernels), region_members(mapping), {}
    for target in sorted({placement.target for placement in (*built, *ran.values())}):
        places = [at for at, placement in ran.items() if placement.target == target]
        names = sorted({place.region or "" for place in built if place.target == target}, key=trailing_number)
        if len(places) == len(names):
            found.update({at: members[name] for at, name in zip(places, names, strict=True)})
        elif compiles(target):
            raise _OtherBuildError(f"it has {count(len(places), 'region')} of {target}, not {len(names):,}")
    return found


def _check_members(mapping: Mapping, timed: Timed, members: list[Node]) -> None:
    """Another build may have the same names, but other providers or sizes."""
    kernel = timed.kernel
    if cause := misplaced(mapping, kernel, members):
        raise _OtherBuildError(cause)
    for node in [node for node in members if (node.name, node.op) == (kernel.name, kernel.op)]:
        if node.type and timed.shape and len(members) == 1 and node.op not in CONVERSIONS:
            _check_size(node, node.type, timed.shape)


def _check_size(node: Node, wanted: TensorType, shape: tuple[int, ...]) -> None:
    """A layout may change the order of the axes, and the blocked one pads the channels."""
    own = sorted(size or 0 for size in wanted.shape or ())
    paddings = range(_BLOCK) if len(shape) == 4 and shape[1] % (_BLOCK // 2) == 0 else ()
    is_padded = any(sorted([shape[0], shape[1] - padding, *shape[2:]]) == own for padding in paddings)
    if wanted.elements not in (None, prod(shape)) and not is_padded:
        raise _OtherBuildError(f"its {describe(node)} has a result of shape {list(shape)}")

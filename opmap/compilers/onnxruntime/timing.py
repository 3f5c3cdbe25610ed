"""Giving each kernel of a profile its source operators, and refusing a profile of another build."""

from opmap.compilers.onnxruntime import profile
from opmap.compilers.onnxruntime.agreement import misplaced
from opmap.compilers.onnxruntime.by_name import ListedGraph, difference, match_names
from opmap.compilers.onnxruntime.device_times import queues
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
from opmap.compilers.onnxruntime.profile import Profile, Timed
from opmap.compilers.onnxruntime.profile_sizes import PRODUCTS, can_hold, take_sizes, unseen_input
from opmap.formats.onnx.graph import MAIN
from opmap.graph import Node
from opmap.inputs import Input
from opmap.mapping import Mapping, Measurement
from opmap.mapping.measurements import record_times
from opmap.matching.members import kernel_members, region_members
from opmap.wording import count, shorten

# DirectML's profile never has the GPU's times.
# Where recording the kernels is this share of an inference, it is their cost.
_DIRECTML, _HOST_BOUND = "DmlExecutionProvider", 0.75
_HOW_TO_TIME = {
    "CUDAExecutionProvider": "a runtime built with --enable_cuda_profiling writes them",
    "ROCMExecutionProvider": "a runtime built with --enable_rocm_profiling writes them",
    "WebGpuExecutionProvider": "onnxruntime-webgpu writes them, but the plug-in does not",
}


class _OtherBuildError(Exception):
    """Its text is the cause."""


def measure(mapping: Mapping, given: Input) -> None:
    found = profile.read(given)
    kernels = [each.kernel for each in found.kernels]
    try:
        members = _kernel_members(mapping, kernels) | _region_members(mapping, kernels)
        held = [(each, members.get(at, [])) for at, each in enumerate(found.kernels)]
        for each, nodes in held:
            _check_members(mapping, each, nodes)
        if value := unseen_input(mapping.source, held):
            raise _OtherBuildError(
                f"none of its kernels reads a tensor of the shape of the input '{shorten(value.op)}'"
            )
    except _OtherBuildError as cause:
        raise given.other_build(f"is of another build than {mapping.partitioned.origin}: {cause}") from None
    mapping.record.notes += found.notes
    mapping.record.warnings += found.warnings
    _check_executions(mapping, given, found, members)
    take_sizes(mapping, held)
    times, rest = _kernel_times(found, mapping.record.notes)
    measurements = [
        Measurement(kernels[at].name, kernels[at].placement.target, time, tuple(members.get(at, ())))
        for at, time in times.items()
    ]
    record_times(
        mapping, given.name, measurements, found.runs, found.microseconds, rest=rest, may_overlap=found.may_overlap
    )


def _kernel_times(found: Profile, notes: list[str]) -> tuple[dict[int, float], str]:
    """The times that are the kernels' own, by their places in the profile, and a name for the rest of an inference.

    What the host measures of a GPU's node is the queueing, or in a copy the wait for all that was queued before.
    """
    if found.is_replayed:
        notes.append("The runs replay a captured graph, so only their total is known; profile without graph capture.")
        return {}, "replaying the captured graph"
    queued = {at: each for at, each in enumerate(found.kernels) if queues(each.kernel.placement.target)}
    times = {
        at: each.host_time if each.device_time is None else each.device_time
        for at, each in enumerate(found.kernels)
        if at not in queued or each.device_time is not None
    }
    if not queued:
        return times, "outside the kernels"
    provider = min(each.kernel.placement.target for each in queued.values())
    if times.keys() & queued.keys():
        notes.append(f"The kernels of {provider} have the GPU's own times.")
        return times, "queueing, copies and idle time"
    recording = {at: each.host_time for at, each in queued.items() if not each.kernel.op.startswith("Memcpy")}
    if provider == _DIRECTML and sum(recording.values()) > _HOST_BOUND * found.microseconds:
        notes.append("The inference hardly waits for the GPU: DirectML's times are what each kernel costs the host.")
        return dict(sorted((times | recording).items())), "outside the kernels"
    advice = _HOW_TO_TIME.get(provider, "use the GPU's own profiler")
    notes.append(f"The profile has no times of the GPU's own, so the kernels of {provider} have none; {advice}.")
    return times, f"queueing and waiting for {provider}"


def _check_executions(mapping: Mapping, given: Input, found: Profile, members: dict[int, list[Node]]) -> None:
    """A node of the main graph runs once in each inference. The members of a region may include a body's."""
    for at, each in enumerate([] if found.is_replayed else found.kernels):
        is_main = any(node.function == MAIN for node in members.get(at, ()))
        if is_main and len(each.executions) < found.runs:
            mapping.record.warnings.append(
                f"{given.name}: '{shorten(each.kernel.name)}' is missing from "
                f"{found.runs - len(each.executions):,} of {count(found.runs, 'run')}, so its mean time is too short"
            )
            return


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
    assert isinstance(by_name.partitioned, ListedGraph)
    if idle := [node for node in by_name.partitioned.unlisted if node.op in PRODUCTS]:  # no rewrite does without one
        raise _OtherBuildError(f"it has no time for {describe(idle[0])}")
    mapping.record.warnings += [
        warning for warning in by_name.record.warnings if warning not in mapping.record.warnings
    ]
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
        shape = timed.outputs[0] if timed.outputs and len(members) == 1 and node.op not in CONVERSIONS else ()
        if node.type and shape and not can_hold(node.type, shape):
            raise _OtherBuildError(f"its {describe(node)} has a result of shape {list(shape)}")

"""From the two saved models to a mapping."""

from functools import partial

from opmap.compilers.onnxruntime.fusions import CONVERSIONS, QUANTISERS
from opmap.compilers.onnxruntime.hook import CPU
from opmap.compilers.onnxruntime.optimiser import fixed_reshapes, predict_rewrites, remove_absent
from opmap.compilers.onnxruntime.partitioner import fill_greedily, recount_copies
from opmap.compilers.onnxruntime.tracing import Traced, trace
from opmap.errors import OpmapError
from opmap.formats.onnx import is_standard
from opmap.formats.onnx.dimensions import fix_dimensions, fixed_sizes
from opmap.formats.onnx.graph import MAIN, OnnxGraph
from opmap.graph import HOST, ON_HOST, Graph, Node
from opmap.graph.analyses import producer
from opmap.mapping import Mapping, Match
from opmap.matching.boundary import match_boundaries
from opmap.matching.boundary.anchors import Anchors
from opmap.matching.boundary.claims import place_by_claims
from opmap.matching.pairing import check_pair, different_models

_BLOCKED_DOMAIN = "com.microsoft.nchwc"


def match(source: Graph, partitioned: Graph) -> Mapping:
    """The mapping's source is another graph if the partitioned model shows that symbolic dimensions were fixed."""
    source = fix_dimensions(source, fixed_sizes(source, partitioned))
    assert isinstance(source, OnnxGraph) and isinstance(partitioned, OnnxGraph)
    _drop_former_weights(source, partitioned)
    check_pair(source, partitioned, keeps_interface=True)
    _check_order(source, partitioned)
    traced = trace(source, partitioned)
    if traced.origins.has_regions:
        mapping = match_boundaries(source, partitioned, partial(_place_regions, traced))
        _doubt_twins(mapping, traced)
    else:
        mapping = _match_kernels(traced)
    _place_bodies(mapping, source, partitioned)
    refuted = mapping.refuted()
    mapping.mismatches += [mismatch for mismatch in traced.mismatches if refuted.isdisjoint(mismatch.operators)]
    for operator in mapping.refuted():
        mapping.matches.pop(operator, None)
    mapping.traits.can_probe, mapping.traits.fix_sizes = True, "--dimension {name}=N"
    return mapping


def trust(mapping: Mapping, providers: list[str]) -> None:
    """For a session that opmap saw being built, where a mismatch can only be a rewrite that it could not follow.

    If the CPU is the only provider, such an operator is on the host all the same, in a kernel that is left open.
    """
    mapping.mismatches.clear()
    if providers == [CPU]:
        for node in mapping.source.operators:
            mapping.matches.setdefault(node, Match("inferred", (ON_HOST,)))


def _check_order(source: Graph, second: Graph) -> None:
    """Refuse an optimised model before its source. A source may have been optimised, but then so has the second.

    Whatever the runtime saves imports the blocked layout's domain, and it never undoes that layout.
    """
    ours, theirs = ({node.op for node in graph.operators} for graph in (source, second))
    is_saved = _BLOCKED_DOMAIN in source.opsets and _BLOCKED_DOMAIN not in second.opsets
    is_fused = len(source.operators) < len(second.operators) or not all(map(is_standard, ours - theirs))
    if ((is_saved and is_fused) or "ReorderOutput" in ours - theirs) and not second.is_partitioned:
        raise OpmapError(
            f"{source.origin} is ONNX Runtime's optimised model, and {second.origin} is not: "
            "the two files are swapped; give the source first"
        )


def _drop_former_weights(source: Graph, partitioned: Graph) -> None:
    """Up to IR version 3 each weight is an input too, and stays one when the optimiser has no more use for it."""
    own = {node.tensor for node in (*source.inputs[MAIN], *partitioned.outputs[MAIN])}
    inputs = partitioned.inputs[MAIN]
    if len(inputs) > len(source.inputs[MAIN]):
        inputs[:] = [node for node in inputs if node.tensor in own or partitioned.users(node)]


def _match_kernels(traced: Traced) -> Mapping:
    """For a model without regions, in which each operator that runs is in some kernel."""
    origins = traced.origins
    source, optimised = origins.source, origins.optimised
    for noun in ("inputs", "outputs") if 2 * len(traced.matches) <= len(origins.kernels) else ():
        ours, theirs = ({node.tensor for node in getattr(graph, noun)[MAIN]} for graph in (source, optimised))
        if ours and not ours & theirs:
            raise different_models(source, optimised, f"their {noun} have other names")
    twins = {origins[value]: value for value in origins if value in origins.named}
    mapping = Mapping(source, optimised, traced.matches, traced.inserted, twins)
    remove_absent(source, mapping.matches, origins.rewrites, traced.skipped, traced.doubted)
    if not optimised.is_partitioned and len(optimised.operators) == len(source.operators):
        mapping.record.notes.append(
            "The second file has no offloaded region: the compiler offloaded nothing, or this is not its output."
        )
    return mapping


def _place_regions(traced: Traced, mapping: Mapping, anchors: Anchors) -> None:
    source, matches = traced.origins.source, mapping.matches

    def is_in_region(operator: Node) -> bool:
        return operator in matches and any(place.region for place in matches[operator].placements)

    rewrites = predict_rewrites(source, {*anchors.on_host, *map(producer, mapping.twins)})
    rewrites.data_only = fixed_reshapes(anchors, rewrites)
    barred = place_by_claims(mapping, anchors, rewrites)
    for operator in traced.skipped | traced.doubted:  # its claim says only that it lies before a host operator
        is_placed = operator in matches and matches[operator].placements
        if is_placed and operator not in anchors.on_host and not is_in_region(operator):
            del matches[operator]
    matches.update({operator: found for operator, found in traced.matches.items() if not is_in_region(operator)})
    mapping.inserted = [node for node in mapping.inserted if traced.origins.roots.get(node) not in traced.matches]
    if len(matches) < len(source.operators):
        on_host = {node for node, to in matches.items() if to.placements and not to.placements[0].region}
        fill_greedily(mapping, anchors, rewrites, barred | on_host)
    recount_copies(mapping, anchors, rewrites)
    if len(matches) < len(source.operators):
        copies = {node for node in source.operators if node.op in QUANTISERS}
        shown = set(map(producer, traced.origins.values()))
        remove_absent(source, matches, rewrites, traced.skipped, traced.doubted | barred | copies | shown)


def _doubt_twins(mapping: Mapping, traced: Traced) -> None:
    """Once transpositions have cancelled, an operator may merge with one on the host, and seem to be in a region."""
    origins, matches = traced.origins, mapping.matches
    if not traced.matches or not any(node.op == "Transpose" for node in mapping.source.operators):
        return
    on_host = {origins.looks[node] for node in traced.matches if node.op not in CONVERSIONS}
    for node in mapping.source.operators:
        is_offloaded = node in matches and any(place.target != HOST for place in matches[node].placements)
        if (
            is_offloaded
            and origins.looks[node] in on_host
            and node not in traced.matches
            and node.op not in CONVERSIONS
        ):
            del matches[node]


def _place_bodies(mapping: Mapping, source: OnnxGraph, partitioned: OnnxGraph) -> None:
    """A region that holds an If, a Loop or a Scan holds its bodies. What is inlined or never reached does not run."""
    matches = mapping.matches
    for operator, inside in reversed(source.bodies.items()):
        if (found := matches.get(operator)) and found.placements and found.placements[0].region:
            for node in inside:
                matches.setdefault(node, Match("inferred", found.placements, found.counterparts))
    kept = {(node.function, node.name or node.id): node for node in partitioned.inlined if node.op == "If"}
    for node in source.inlined:
        twin = kept.get((node.function, node.name or node.id)) if node.op == "If" else None
        matches[node] = Match.onto("boundary", twin) if twin else Match("inferred", note="inlined")
    matches.update({node: Match("inferred", note="its branch is never taken") for node in source.unreachable})

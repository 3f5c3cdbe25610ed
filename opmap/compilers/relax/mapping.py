"""A history as a mapping between the graphs that the TVMScript reader makes of its two ends."""

from collections import defaultdict
from contextlib import suppress

from opmap.compilers.relax.history import Course, History
from opmap.compilers.relax.matching import completed, match
from opmap.compilers.relax.record import CALLS, FailedCheck, RecordedValue, Target
from opmap.errors import OpmapError
from opmap.formats import relax
from opmap.formats.relax.names import is_bookkeeping
from opmap.graph import HOST, Graph, Node, Placement, TensorType
from opmap.inputs import Input
from opmap.mapping import Mapping, Match, Refusal, Wording

# A cause quotes the line of the pattern's check that refused.
_WORDING: Wording = {
    "sizes": r"dynamic|symbolic|\bstatic\b",
    "type": r"float|dtype|quanti[sz]",
    "attribute": r"attrs|ndim",
}


def map_history(history: History, scripts: tuple[str, str]) -> Mapping:
    """`scripts` are the text of its two ends."""
    source = relax.read(Input("<source module>", scripts[0].encode(errors="replace"), role="source"))
    final = relax.read(Input("<compiled module>", scripts[1].encode(errors="replace")))
    mapping = completed(Mapping(source, final))
    sources, finals = _link(history.source, source), _link(history.final, final)
    for index, course in history.courses.items():
        node = sources.get(index)
        if node is None or node.kind != "operator":
            continue
        _type_constants(node, history.source[index], history.source)
        mapping.trails[node] = course.trail
        if layer := history.layers.get(index):
            node.name, node.path = layer.name or None, layer.path
        if found := _match(course, finals):
            mapping.matches[node] = found
            if refusals := [each for each in course.refusals if _explains(each, found.placements)]:
                mapping.record.reasons[node] = Refusal.classify(_reason(refusals), _WORDING)
    mapping.inserted = final.operators
    if len(mapping.matches) < len(source.operators):
        mapping.inserted = []
        with suppress(OpmapError):  # the two ends may be too unlike to pass for one model
            saved = match(source, final, is_one_build=True)
            mapping.matches, mapping.inserted = {**saved.matches, **mapping.matches}, saved.inserted
    taken = {node for found in mapping.matches.values() for node in found.counterparts}
    mapping.inserted = [node for node in mapping.inserted if node not in taken]
    for entry, inputs in source.inputs.items():
        remaining = {node.op for node in final.inputs.get(entry, inputs)}
        mapping.bound.update(node for node in inputs if node.op not in remaining)
    _name_targets(mapping, history.target, history.host)
    mapping.traits.meant_for_host = not history.seeks_patterns
    mapping.record.build.compiler = f"TVM {history.version}"
    if history.target:
        mapping.record.build.target = " ".join(filter(None, history.target))
        mapping.record.build.options = {"target-host": " ".join(filter(None, history.host))} if history.host else {}
    return mapping


def _link(values: list[RecordedValue], graph: Graph) -> dict[int, Node]:
    """The node of each live call. Both come in program order; if they disagree, the text alone is matched."""
    by_entry: dict[str, list[int]] = defaultdict(list)
    for index, value in enumerate(values):
        if value.kind in CALLS and not is_bookkeeping(value.op.replace("relax.", "R.", 1), ""):
            by_entry[value.entry].append(index)
    indices = [index for entry in graph.outputs for index in by_entry[entry]]
    nodes = [node for node in graph.nodes if node.kind in CALLS]
    return dict(zip(indices, nodes, strict=True)) if len(indices) == len(nodes) else {}


def _type_constants(node: Node, call: RecordedValue, values: list[RecordedValue]) -> None:
    """The text leaves out the types of weights, which the estimates need."""
    types = [values[x].type for x in call.operands if values[x].kind == "constant" and values[x].type]
    constants = [operand for operand in node.operands if operand.kind == "constant"]
    for constant, known in zip(constants, types, strict=True) if len(constants) == len(types) else ():
        constant.type = constant.type or (TensorType(*known) if known else None)


def _match(course: Course, finals: dict[int, Node]) -> Match | None:
    fate = course.fate
    if fate is None or not all(index in finals for index in fate.became):
        return None
    found = Match.onto("tracked" if fate.tracked else "inferred", *(finals[index] for index in fate.became))
    if course.composites and len(found.placements) == 1 and (only := found.placements[0]).region and not only.composite:
        found.placements = tuple([Placement(only.target, only.region, *each) for each in course.composites])
    if not fate.became:
        found.note = f"removed by {course.trail[-1].compiler_pass}"
    if not fate.vague or len(found.placements) < 2:
        return found
    target, *others = {place.target for place in found.placements}
    return None if others or target == HOST else Match("inferred", (Placement(target, None, None, None),))


def _explains(refusal: FailedCheck, placements: tuple[Placement, ...]) -> bool:
    """A refusal is no reason if another pattern of the same back end took the operator, or may have."""
    takers = {place.target for place in placements if place.region or "." in (place.composite or "")}
    return bool(placements) and (refusal.pattern.partition(".")[0] not in takers if refusal.pattern else not takers)


def _reason(refusals: list[FailedCheck]) -> str:
    """For each back end the smallest pattern, whose refusal is most nearly about this operator."""
    by_back_end: dict[str, list[FailedCheck]] = defaultdict(list)
    for refusal in refusals:
        by_back_end[(refusal.pattern or refusal.check).partition(".")[0]].append(refusal)
    smallest = [min(each, key=lambda refusal: len(refusal.bindings)) for each in by_back_end.values()]
    return "; ".join(
        f"{pattern or 'a pattern'} matched, but {check or 'its check'} refused" + (f": {cause}" if cause else "")
        for pattern, check, _, cause in smallest
    )


def _name_targets(mapping: Mapping, target: Target | None, host: Target | None) -> None:
    if target is None or mapping.partitioned.host:  # a module that names its devices needs no default
        return
    mapping.traits.host = target.kind
    if host and not (host.kind == target.kind and host.kind in ("llvm", "c")):
        mapping.traits.launcher = host.kind
    if target.kind == "hexagon":
        mapping.record.notes.append(_hexagon_note(target, host))


def _hexagon_note(target: Target, host: Target | None) -> str:
    """A Hexagon kernel has no part for a device to launch, so TVM compiles all of it for the target's host."""
    if host and (host.kind == "hexagon" or (host.model or "").startswith("hexagon")):
        return f"Host operators run on the Hexagon DSP{f' ({target.model})' if target.model else ''}."
    cause = f"its host is {' '.join(filter(None, host))}" if host else "it names no host, and so gets llvm"
    return (
        f"Host operators run on the application core, not on the DSP: the target is hexagon, but {cause}. "
        "To move them to the DSP, give the target a Hexagon host."
    )

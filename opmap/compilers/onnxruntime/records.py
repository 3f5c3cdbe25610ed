"""The files that a session leaves beside a model, each recognised by its content."""

import re
from pathlib import PurePath

import msgspec

from opmap.compilers.onnxruntime import agreement, assignment, log, profile, reasons, timing
from opmap.compilers.onnxruntime.by_name import ListedGraph, as_compiled, difference, match_names
from opmap.compilers.onnxruntime.kernels import Listing, find_in_graph, in_region
from opmap.compilers.onnxruntime.matching import match
from opmap.compilers.onnxruntime.names import Names
from opmap.compilers.onnxruntime.omissions import corrected_listing, merge_bodies
from opmap.compilers.onnxruntime.options import short_name
from opmap.errors import NoPlacementsError, OpmapError
from opmap.formats.onnx.graph import MAIN
from opmap.graph import HOST, Graph, Node, Placement
from opmap.graph.analyses import producer
from opmap.inputs import Input
from opmap.mapping import Mapping
from opmap.reports.model import Build
from opmap.wording import ranges

_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"|\s*\[\s*\]\s*$')
_LOG = re.compile(r"\[[VIWEF]:onnxruntime|ExecutionProvider|Node placements|QNN EP|Validation FAILED")
_NO_PROVIDER = "EPContext"  # the target of such a node that lacks the attribute `source`


def recognises(given: Input) -> bool:
    return _is_json(given) or bool(_LOG.search(log.whole(given).text))


def place(source: Graph, files: list[Input]) -> Mapping:
    files = list(filter(recognises, files))
    if not (found := _best_listing(source, files)):
        raise _why_no_placements(files[0])
    return _with_build(as_compiled(source) if source.is_partitioned else _match_listing(source, *found))


def read_records(mapping: Mapping, logs: list[Input]) -> None:
    with mapping.record.side_file():
        _correct_targets(mapping, logs)
    sessions = []
    for given in [given for given in logs if not _is_json(given)]:
        with mapping.record.side_file():
            sessions.append(_read_log(mapping, given))
    back_end = {name: message for session in sessions for name, message in session.verdicts.back_end.items()}
    for given in filter(_is_json, logs):
        with mapping.record.side_file():
            _read_record(mapping, given, back_end)


def read_profile(mapping: Mapping, given: Input) -> None:
    _correct_targets(mapping, [given])
    timing.measure(mapping, given)
    mapping.traits.meant_for_host = not mapping.record.reasons  # a profile of the CPU shows no other wish


def _best_listing(source: Graph, files: list[Input]) -> tuple[Input, Listing] | None:
    """A whole record of the assignment lists the members of regions. A log may name no node at all."""
    found, errors = [], []
    for given in files:
        try:
            found += [(given, listing)] if (listing := _listing(source, given)) else []
        except NoPlacementsError as error:
            errors.append(error)
    if errors and not found:
        raise errors[0]
    return min(found, key=lambda pair: _rank(pair[1]), default=None)


def _rank(listing: Listing) -> tuple[bool, bool, bool]:
    return bool(listing.omitted_provider), not listing.is_assignment, not listing.kernels


def _listing(source: Graph, given: Input) -> Listing | None:
    if profile.recognises(given):
        return Listing([timed.kernel for timed in profile.read(given).kernels])
    if not _is_json(given):
        sessions = log.read(given)
        return agreement.own_session(source, sessions).listing if any(each.listing for each in sessions) else None
    found = _decode(given)
    return None if isinstance(found, reasons.Trace) else _assigned(source, given, found)


def _assigned(source: Graph, given: Input, record: list[assignment.Subgraph]) -> Listing:
    listing = corrected_listing(source, record)
    if not listing.offloads and not source.is_partitioned and not difference(source, listing):
        unplaced = len(source.operators) - len(match_names(source, listing).matches)
        if unplaced > len(listing.kernels):
            raise NoPlacementsError(
                f"{given.name}: leaves out most nodes of {source.origin}, as ONNX Runtime before 1.31 can; "
                "give the session's log, with log_severity_level=0"
            )
    return listing


def _why_no_placements(given: Input) -> NoPlacementsError:
    if not _is_json(given):
        remedy = "give the whole log of an ONNX Runtime session with log_severity_level=0"
        return log.why_no_placements(given) or NoPlacementsError(f"{given.name}: lists no node placements; {remedy}")
    return NoPlacementsError(
        f"{given.name}: QNN's trace gives only reasons; add the compiled model, or a log with log_severity_level=0"
    )


def _is_json(given: Input) -> bool:
    return bool(_JSON.match(given.text)) or profile.recognises(given)


def _decode(given: Input) -> reasons.Trace | list[assignment.Subgraph]:
    try:
        found: reasons.Trace | list[assignment.Subgraph]
        found = msgspec.json.decode(given.text, type=reasons.Trace | list[assignment.Subgraph])
    except (msgspec.DecodeError, RecursionError) as error:
        raise given.error(f"neither QNN's trace nor a record of the assignment: {error}") from error
    return found


def _correct_targets(mapping: Mapping, files: list[Input]) -> None:
    """Take the runtime's word where the second model does not show which providers ran its nodes."""
    source, second = mapping.source, mapping.partitioned
    anonymous = [node for node in second if node.placement.target == _NO_PROVIDER]
    if isinstance(second, ListedGraph) or (second.is_partitioned and not anonymous):
        return
    if not (found := _best_listing(source, files)):
        return
    placed = _name_provider(mapping, anonymous, found[1]) if anonymous else _place_kernels(mapping, *found)
    if placed:
        mapping.replace_with(_with_build(placed))


def _name_provider(mapping: Mapping, regions: list[Node], listing: Listing) -> Mapping | None:
    """TensorRT does not write its name into its EPContext nodes."""
    source, second = mapping.source, mapping.partitioned
    providers = {kernel.placement.target for kernel in listing.kernels if kernel.is_opaque or kernel.placement.region}
    providers -= {node.placement.target for node in second}
    if len(providers) != 1:
        return None
    (provider,) = providers
    for number, node in enumerate(regions):
        name = node.placement.region or _NO_PROVIDER
        is_named = not name.startswith(_NO_PROVIDER)
        node.placement = Placement(provider, name, None, None) if is_named else in_region(provider, number)
    return as_compiled(source) if source is second else match(source, second)


def _place_kernels(mapping: Mapping, given: Input, listing: Listing) -> Mapping | None:
    """For a second model without regions: the optimised one, or the source again."""
    source, second = mapping.source, mapping.partitioned
    nodes, is_source = find_in_graph(second, listing.kernels), second.lines == source.lines
    if not is_source and not listing.offloads:
        return None
    if is_source or not (listing.everything_on or len(nodes) == len(listing.kernels) == len(second.operators)):
        return _match_listing(source, given, listing)
    places = {node: listing.kernels[at].placement for at, node in nodes.items()}
    for node in second.operators:
        node.placement = listing.everything_on or places[node]
    return match(source, second)


def _match_listing(source: Graph, given: Input, listing: Listing) -> Mapping:
    if cause := difference(source, listing):
        raise given.other_build(f"is of another build than {source.origin}: {cause}")
    return match_names(source, listing)


def _with_build(mapping: Mapping) -> Mapping:
    origin = mapping.source.origin
    targets = {place.target for found in mapping.matches.values() for place in found.placements} - {HOST}
    model = None if origin.startswith("<") else PurePath(origin.removesuffix(".gz")).stem
    mapping.record.build = Build(model, "ONNX Runtime", ",".join(sorted(map(short_name, targets))) or None)
    return mapping


def _read_log(mapping: Mapping, given: Input) -> log.Session:
    excerpt = log.whole(given)
    try:
        sessions = log.read(given)
    except OpmapError:  # a log whose listing is cut short still has its reasons
        sessions = [excerpt]
    is_listed = isinstance(mapping.partitioned, ListedGraph)
    has_listing = any(each.listing for each in sessions)
    session = agreement.own_session(mapping.source, sessions, None if is_listed and has_listing else mapping)
    reasons.check(mapping, given, list(session.verdicts.of_qnn.values()))
    reasons.explain_session(mapping, session)
    _note_copies(mapping, session.copied_tensors)
    has_verdicts = any(session.verdicts) or session.verdicts.back_end or session.verdicts.unread
    if not has_verdicts and not is_listed and not mapping.record.build.target:
        givers = "QNN, CUDA, WebGPU and Core ML do, with log_severity_level=0"
        mapping.record.notes.append(f"{PurePath(given.name).name} gives no reasons: {givers}.")
    return session


def _read_record(mapping: Mapping, given: Input, back_end: dict[str, str]) -> None:
    if profile.recognises(given):
        raise given.error("is a profile; give it with --profile")
    found = _decode(given)
    if isinstance(found, reasons.Trace):
        reasons.check(mapping, given, found.refusals)
        reasons.explain_trace(mapping, given, found, back_end)
    elif not isinstance(mapping.partitioned, ListedGraph):
        found = merge_bodies(mapping.source, found)
        if cause := assignment.difference(mapping.partitioned, found):
            raise given.other_build(f"is the record of another build than {mapping.partitioned.origin}: {cause}")
        assignment.track(mapping, found)


def _note_copies(mapping: Mapping, tensors: list[str]) -> None:
    names = Names(mapping.source)
    copied = {producer(value) for tensor in tensors if (value := names.value(tensor))}
    if ids := [node.id for node in mapping.source.operators if node in copied and node.function == MAIN]:
        mapping.record.notes.append(f"Memcpy nodes carry the results of {ranges(ids, 12)} to or from the host.")

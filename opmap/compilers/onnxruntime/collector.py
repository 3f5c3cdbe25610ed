"""From a captured session to a mapping."""

import os
from dataclasses import replace
from pathlib import Path

import msgspec

from opmap import formats
from opmap.compilers.onnxruntime import assignment, hook, log, reasons, timing
from opmap.compilers.onnxruntime.assignment import Subgraph
from opmap.compilers.onnxruntime.by_name import as_compiled, match_names
from opmap.compilers.onnxruntime.kernels import Listing, compiles
from opmap.compilers.onnxruntime.matching import match, trust
from opmap.compilers.onnxruntime.observing.profiling import PROFILE
from opmap.compilers.onnxruntime.omissions import corrected_listing, merge_bodies
from opmap.compilers.onnxruntime.options import LEVELS, describe_build
from opmap.compilers.onnxruntime.profile import NoRunError
from opmap.errors import OpmapError
from opmap.formats.onnx.dimensions import fix_dimensions, fixed_sizes
from opmap.formats.onnx.graph import MAIN
from opmap.graph import ON_HOST, Graph
from opmap.inputs import Input, open_input
from opmap.mapping import Mapping
from opmap.running.captured import Captured


class _Session(msgspec.Struct):
    """What the hook saves."""

    version: str
    providers: list[str]  # those that started; none if a ModelCompiler had them chosen by a policy
    settings: dict[str, dict[str, str]]  # by each provider that the application asked for
    optimisation: str
    # Of the inputs, with the sizes that the application fixed.
    shapes: dict[str, list[int | str | None] | None] = {}
    assignment: list[Subgraph] | None = None
    profiled_by: str | None = None
    is_model_compiler: bool = False


def collect(capture: Captured) -> Mapping:
    session = msgspec.json.decode(capture.read(hook.SESSION), type=_Session)
    model = capture.open(hook.MODEL)
    if model.data[4:8] == b"ORTM":
        raise model.error("is in the ORT format, which opmap does not read; load the ONNX model that it was made from")
    source = formats.read(model)
    if session.is_model_compiler:
        saved = formats.read(capture.open(hook.SAVED, f"the compiled form of {capture.name}"))
        session.providers = _compiling_providers(saved, session, capture.name)
        dimensions, mapping = fixed_sizes(source, saved), match(source, saved)
        mapping.record.notes.clear()  # the second file is surely the compiler's
    else:
        dimensions = _fixed_sizes(source, session)
        mapping = _map(fix_dimensions(source, dimensions), session, capture)
    trust(mapping, session.providers)
    mapping.traits.meant_for_host = {*session.providers, *session.settings} == {hook.CPU}
    reasons.explain_captured(mapping, capture.path(hook.TRACE), capture.path(hook.LOG))
    for provider in [name for name in session.settings if name not in session.providers]:
        mapping.record.notes.append(f"The application asked for {provider}, but the session was built without it.")
    settings = {
        key: value for provider in session.providers for key, value in session.settings.get(provider, {}).items()
    }
    mapping.record.build = describe_build(
        session.version, session.providers, settings, session.optimisation, dimensions
    )
    mapping.record.build.model = capture.model and Path(capture.model).stem
    try:
        if profile := _profile(session, capture):
            timing.measure(mapping, profile)
    except NoRunError:
        mapping.record.notes.append("The session did not run while it was profiled, so there are no times.")
    except OpmapError as error:
        mapping.record.leave_out(error)
    return mapping


def _compiling_providers(saved: Graph, session: _Session, model: str) -> list[str]:
    """A ModelCompiler's output shows regions only. Other nodes are on the host if no other provider runs nodes."""
    with_regions = dict.fromkeys(node.placement.target for node in saved.operators if node.placement.region)
    providers = session.providers or [*with_regions, hook.CPU]
    hidden = [name for name in providers if name != hook.CPU and name not in with_regions and not compiles(name)]
    if hidden or not (session.providers or with_regions):
        provider = hidden[0] if hidden else "the provider that its policy chose"
        raise OpmapError(f"{model}: ModelCompiler does not show which nodes {provider} took; load it in a session")
    return providers


def _fixed_sizes(source: Graph, session: _Session) -> dict[str, int]:
    return {
        symbol: size
        for value in source.inputs[MAIN]
        for symbol, size in zip(value.symbols, session.shapes.get(value.op) or (), strict=False)
        if symbol and isinstance(size, int)
    }


def _map(source: Graph, session: _Session, capture: Captured) -> Mapping:
    if source.is_partitioned:
        return as_compiled(source)
    is_on_host, is_optimised = session.providers == [hook.CPU], session.optimisation != LEVELS["disable"]
    saved = _saved_graph(capture)
    if saved and (is_on_host or saved.is_partitioned):
        mapping = match(source, saved)
        mapping.record.notes.clear()  # the second file is surely the session's
        record = merge_bodies(source, session.assignment or [])
        if record and not assignment.difference(saved, record):
            assignment.track(mapping, record)
        return mapping
    if is_on_host:
        return match_names(source, Listing(everything_on=ON_HOST, is_optimised=is_optimised))
    if session.assignment is not None:
        listing = corrected_listing(source, session.assignment, is_optimised, session.providers, session.version)
        return match_names(source, listing)
    if not (listings := log.sessions(capture.open(hook.LOG, f"the log of {capture.name}"))):
        raise OpmapError(f"{source.origin}: this build of ONNX Runtime does not log where it places nodes")
    return match_names(source, replace(listings[-1], is_optimised=is_optimised))


def _saved_graph(capture: Captured) -> Graph | None:
    """None also if the application saved it in the ORT format."""
    try:
        return formats.read(capture.open(hook.SAVED, "the optimised model"))
    except OpmapError:
        return None


def _profile(session: _Session, capture: Captured) -> Input | None:
    """One that the application did not end is written when its session is deleted."""
    if not session.profiled_by:
        return None
    is_own = capture.path(hook.PROFILE_PATH).exists()
    path = Path(os.fsdecode(capture.read(hook.PROFILE_PATH))) if is_own else capture.path(PROFILE)
    name = path.name if is_own else "the profile"
    if capture.path(PROFILE).exists():
        return capture.open(PROFILE, name)
    if not path.is_file() or not path.stat().st_size:
        raise OpmapError(f"{name}: was never written, or was deleted")
    return replace(open_input(path), name=name)

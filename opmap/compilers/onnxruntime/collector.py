"""From a captured session to a mapping."""

from dataclasses import replace
from pathlib import Path

import msgspec

from opmap import formats
from opmap.compilers.captured import Captured, kept
from opmap.compilers.onnxruntime import assignment, hook, log, reasons, timing
from opmap.compilers.onnxruntime.by_name import as_compiled, match_names
from opmap.compilers.onnxruntime.kernels import Listing
from opmap.compilers.onnxruntime.matching import match, trust
from opmap.compilers.onnxruntime.options import LEVELS, describe_build
from opmap.compilers.onnxruntime.profile import NoRunError
from opmap.errors import OpmapError
from opmap.formats.onnx.dimensions import fix_dimensions
from opmap.formats.onnx.graph import MAIN
from opmap.graph import ON_HOST, Graph
from opmap.inputs import Input, open_input
from opmap.matching.mapping import Mapping


class _Session(msgspec.Struct):
    """What the hook saves."""

    file: str | None
    version: str
    providers: list[str]  # those that started
    settings: dict[str, dict[str, str]]  # by each provider that the application asked for
    optimisation: str
    shapes: dict[str, list[int | str | None] | None]  # of the inputs, with the sizes that the application fixed
    assignment: list[assignment.Subgraph] | None
    profile: str | None


def collect(capture: Captured) -> Mapping | None:
    folder = capture.folder
    if not (folder / hook.SESSION).exists():  # it failed to load
        return None
    session = msgspec.json.decode((folder / hook.SESSION).read_bytes(), type=_Session)
    model = kept(folder / hook.MODEL, session.file or "the model")
    if model.data[4:8] == b"ORTM":
        raise model.error("is in the ORT format, which opmap does not read; load the ONNX model that it was made from")
    source = formats.read(model)
    dimensions = _fixed_sizes(source, session)
    mapping = _map(fix_dimensions(source, dimensions), session, folder)
    trust(mapping, session.providers)
    mapping.meant_for_host = {*session.providers, *session.settings} == {hook.CPU}
    reasons.explain_captured(mapping, folder / hook.TRACE, folder / hook.LOG)
    for provider in [name for name in session.settings if name not in session.providers]:
        mapping.notes.append(f"The application asked for {provider}, but the session was built without it.")
    settings = {
        key: value for provider in session.providers for key, value in session.settings.get(provider, {}).items()
    }
    mapping.build = describe_build(session.version, session.providers, settings, session.optimisation, dimensions)
    mapping.build.model = session.file and Path(session.file).stem
    try:
        if profile := _profile(session, folder):
            timing.measure(mapping, profile)
    except NoRunError:
        mapping.notes.append("The session did not run while it was profiled, so there are no times.")
    except OpmapError as error:
        mapping.leave_out(error)
    return mapping


def _fixed_sizes(source: Graph, session: _Session) -> dict[str, int]:
    return {
        symbol: size
        for value in source.inputs[MAIN]
        for symbol, size in zip(value.symbols, session.shapes.get(value.op) or (), strict=False)
        if symbol and isinstance(size, int)
    }


def _map(source: Graph, session: _Session, folder: Path) -> Mapping:
    if source.is_partitioned:
        return as_compiled(source)
    is_on_host, is_optimised = session.providers == [hook.CPU], session.optimisation != LEVELS["disable"]
    saved = _saved_graph(folder / hook.SAVED)
    if saved and (is_on_host or saved.is_partitioned):
        mapping = match(source, saved)
        mapping.notes.clear()  # the second file is surely the session's
        if session.assignment and not assignment.difference(saved, session.assignment):
            assignment.track(mapping, session.assignment)
        return mapping
    if is_on_host:
        return match_names(source, Listing(everything_on=ON_HOST, is_optimised=is_optimised))
    if session.assignment is not None:
        return match_names(source, assignment.listing(session.assignment, is_optimised))
    if not (listings := log.sessions(replace(open_input(folder / hook.LOG), name="ONNX Runtime's log"))):
        raise OpmapError(f"{source.origin}: this build of ONNX Runtime does not log where it places nodes")
    return match_names(source, replace(listings[-1], is_optimised=is_optimised))


def _saved_graph(path: Path) -> Graph | None:
    """None also if the application saved it in the ORT format, or has changed it since."""
    try:
        return formats.read(kept(path, "the optimised model"))
    except OpmapError:
        return None


def _profile(session: _Session, folder: Path) -> Input | None:
    """One that the application did not end is written when its session is deleted."""
    if not session.profile:
        return None
    path = Path(session.profile)
    name = "the profile" if path.parent == folder else path.name
    if (folder / hook.PROFILE).exists():
        return kept(folder / hook.PROFILE, name)
    if not path.is_file() or not path.stat().st_size:
        raise OpmapError(f"{name}: was never written, or was deleted")
    return replace(open_input(path), name=name)

"""`opmap compile` for ONNX Runtime: one session with the provider, which saves the model with its EPContext nodes."""

import argparse
import os
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from opmap import formats
from opmap.compilers.onnxruntime import assignment, hook, reasons, unfinished
from opmap.compilers.onnxruntime.by_name import match_names
from opmap.compilers.onnxruntime.hook import CPU
from opmap.compilers.onnxruntime.kernels import Listing
from opmap.compilers.onnxruntime.matching import match, trust
from opmap.compilers.onnxruntime.observing import qnn
from opmap.compilers.onnxruntime.omissions import corrected_listing, merge_bodies
from opmap.compilers.onnxruntime.options import LEVELS, describe_build, parse_options, short_name
from opmap.errors import BuildError, OpmapError
from opmap.formats.onnx.dimensions import fix_dimensions
from opmap.formats.onnx.weights import without_weights
from opmap.graph import Graph
from opmap.inputs import open_input
from opmap.mapping import Mapping
from opmap.running.job import Job

_PLUGINS = {"qnn": "onnxruntime_qnn"}
_PACKAGES = {
    "qnn": "onnxruntime-qnn",
    "openvino": "onnxruntime-openvino",
    "cuda": "onnxruntime-gpu",
    "tensorrt": "onnxruntime-gpu",
    "dml": "onnxruntime-directml",
}
_SAVES_REGIONS = "ep.context_enable"
_ORT_FORMAT = ".ort"
_LOCATION = b"\x0a\x08location"  # the key, as protobuf encodes it, under which a tensor names the file of its data


def build(job: Job) -> None:
    chosen = parse_options(job)
    source = formats.read(job.source())
    if source.is_partitioned:
        raise OpmapError(f"{job.model_name}: this model is already compiled; give the one that it was compiled from")
    source = fix_dimensions(source, {name: int(size) for name, size in chosen.dimension})
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort

    provider = find_provider(ort, job.target)
    is_optimised = chosen.optimization_level != "disable"
    try:
        record = merge_bodies(source, compile_model(ort, job, provider, chosen))
    except BuildError as error:
        record = unfinished.record_of(error.__cause__) if job.wants_report else []
        if any(subgraph.ep_name != CPU for subgraph in record):
            listing = corrected_listing(source, record, is_optimised, [provider], ort.__version__)
            _publish(ort, job, provider, chosen, unfinished.match_unfinished(source, listing))
        raise
    listing = corrected_listing(source, record, is_optimised, [provider], ort.__version__)
    is_used = listing.offloads
    if provider != CPU and not is_used:
        job.warn(f"{provider} took no node; --verbose shows ONNX Runtime's log")
    has_regions = job.artifact.exists()
    if not has_regions:
        _save_optimised(ort, job, chosen, job.artifact)
        if provider != CPU:
            cause = "the ORT format holds" if job.artifact.suffix == _ORT_FORMAT else f"{provider} saved"
            job.warn(f"{cause} no compiled region, so {job.artifact_name} is only the optimised model")
    if job.wants_report:
        mapping = _match_saved(ort, job, chosen, source)
        if is_used and not has_regions:
            mapping = _from_record(mapping, listing)
        elif not assignment.difference(mapping.partitioned, record):
            assignment.track(mapping, record)
        _publish(ort, job, provider, chosen, mapping)


def _publish(ort: Any, job: Job, provider: str, chosen: argparse.Namespace, mapping: Mapping) -> None:
    """Add the provider's reasons and the build's settings, and hand the mapping over."""
    trust(mapping, [provider])
    mapping.traits.meant_for_host = provider == CPU
    reasons.explain_captured(mapping, job.folder / qnn.TRACE, job.folder / hook.LOG)
    settings = {**_settings(provider, chosen), **dict(chosen.config)}
    dimensions = {name: int(size) for name, size in chosen.dimension}
    level = LEVELS[chosen.optimization_level]
    mapping.record.build = describe_build(ort.__version__, [provider], settings, level, dimensions)
    job.publish(mapping)


def find_provider(ort: Any, target: str) -> str:
    if not hasattr(ort.InferenceSession, "get_provider_graph_assignment_info"):
        raise OpmapError(f"compiling needs ONNX Runtime 1.24 or later, not {ort.__version__}; `opmap run` does not")
    short = short_name(target)
    if short in _PLUGINS and find_spec(_PLUGINS[short]):
        plugin = import_module(_PLUGINS[short])
        if hasattr(plugin, "get_library_path") and plugin.get_ep_name() not in _plugged_in(ort):
            with qnn.DefaultLogger(ort.set_default_logger_severity).verbose(Path(os.devnull)):
                ort.register_execution_provider_library(plugin.get_ep_name(), plugin.get_library_path())
    installed = dict.fromkeys([*ort.get_available_providers(), *_plugged_in(ort)])
    for name in installed:
        if short_name(name) == short:
            return name
    remedy = f"install it with: pip install {_PACKAGES[short]}" if short in _PACKAGES else "install a build that has it"
    raise OpmapError(f"ONNX Runtime has no provider {target}, only {', '.join(installed)}; {remedy}")


def _plugged_in(ort: Any) -> list[str]:
    return [device.ep_name for device in ort.get_ep_devices()]


def compile_model(ort: Any, job: Job, provider: str, chosen: argparse.Namespace) -> list[assignment.Subgraph]:
    """Build the session, which saves the artifact if the provider can. QNN's trace and log go to the job's folder."""
    options = _options(ort, chosen, chosen.optimization_level)
    config = {_SAVES_REGIONS: "1", "ep.context_file_path": str(job.artifact)}
    config |= _weights_beside(job, job.artifact, "ep.context_model_external_initializers_file_name")
    config |= {**dict(chosen.config), hook.RECORD: "1"}
    if job.artifact.suffix == _ORT_FORMAT:
        config[_SAVES_REGIONS] = "0"
    for key, value in config.items():
        options.add_session_config_entry(key, value)
    settings = _settings(provider, chosen)
    providers: list[object] | None = [(provider, settings)]
    with ExitStack() as stack:
        if provider == qnn.QNN:
            settings.update(enable_framework_op_trace="1", framework_op_trace_dir=str(job.folder))
            if devices := [device for device in ort.get_ep_devices() if device.ep_name == provider]:
                options.add_provider_for_devices(devices, settings)  # a plug-in is chosen by its devices
                providers = None
            if job.wants_report:
                logger = qnn.DefaultLogger(ort.set_default_logger_severity)
                stack.enter_context(logger.verbose_for(options, job.folder / hook.LOG))
        try:
            session = ort.InferenceSession(job.model, options, providers, enable_fallback=False)
        except Exception as error:  # its classes share no other base
            remedy = f"\nTo build without saving regions, add --config {_SAVES_REGIONS}=0 after `--`"
            cannot_save = "invalid node while compiling" in str(error)
            raise BuildError(f"ONNX Runtime failed: {error}{remedy * cannot_save}") from error
    if provider not in session.get_providers():
        raise BuildError(f"ONNX Runtime could not start {provider}")
    return msgspec.convert(hook.assignment(session), list[assignment.Subgraph])


def _settings(provider: str, chosen: argparse.Namespace) -> dict[str, str]:
    settings = dict(chosen.provider_options)
    if provider == qnn.QNN and "backend_path" not in settings:
        settings.setdefault("backend_type", "htp")
    return settings


def _options(ort: Any, chosen: argparse.Namespace, level: str) -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, LEVELS[level])
    for name, size in chosen.dimension:
        options.add_free_dimension_override_by_name(name, int(size))
    return options


def _weights_beside(job: Job, saved: Path, key: str) -> dict[str, str]:
    """Left to itself, the runtime refers to external weights by their path from the source's folder."""
    return {key: f"{saved.name}.data"} if _LOCATION in without_weights(job.source()) else {}


def _save_optimised(ort: Any, job: Job, chosen: argparse.Namespace, path: Path) -> None:
    """The graph that the provider chose from. Later optimisations would tie it to this machine's CPU."""
    options = _options(ort, chosen, "disable" if chosen.optimization_level == "disable" else "basic")
    options.optimized_model_filepath = str(path)
    for key, value in _weights_beside(job, path, hook.EXTERNAL_WEIGHTS).items():
        options.add_session_config_entry(key, value)
    ort.InferenceSession(job.model, options, [CPU])


def _match_saved(ort: Any, job: Job, chosen: argparse.Namespace, source: Graph) -> Mapping:
    path = job.artifact
    if path.suffix == _ORT_FORMAT:
        _save_optimised(ort, job, chosen, path := job.folder / hook.SAVED)
    mapping = match(source, formats.read(replace(open_input(path), name=job.artifact_name)))
    mapping.record.notes.clear()  # the second file is surely the compiler's
    return mapping


def _from_record(optimised: Mapping, listing: Listing) -> Mapping:
    """The optimised model has no regions, but it shows better than names do which operators are gone."""
    mapping = match_names(optimised.source, listing)
    for node, found in optimised.matches.items():
        if not found.placements and not (node in mapping.matches and mapping.matches[node].counterparts):
            mapping.matches[node] = found
    return mapping

"""`opmap compile` for ONNX Runtime: one session with the provider, which saves the model with its EPContext nodes."""

import argparse
import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NoReturn

from opmap import formats
from opmap.compilers.job import BuildError, Job
from opmap.compilers.onnxruntime import assignment, records
from opmap.compilers.onnxruntime.matching import match
from opmap.compilers.onnxruntime.optimiser import COPIED
from opmap.errors import OpmapError
from opmap.graph import Graph, Node, Placement
from opmap.inputs import Input
from opmap.matching.mapping import Mapping, Match

_SUFFIX = "ExecutionProvider"
_QNN = "QNNExecutionProvider"
_PLUGINS = {"qnn": "onnxruntime_qnn"}
_PACKAGES = {
    "qnn": "onnxruntime-qnn",
    "openvino": "onnxruntime-openvino",
    "cuda": "onnxruntime-gpu",
    "tensorrt": "onnxruntime-gpu",
    "dml": "onnxruntime-directml",
}
_LEVELS = {
    "disable": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}


def build(job: Job) -> None:
    chosen = _parse(job)
    source = formats.read(job.source())
    if source.is_partitioned:
        raise OpmapError(f"{job.model_name}: this model is already compiled; give the one that it was compiled from")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort

    provider = _find_provider(ort, job.target)
    record = _compile(ort, job, provider, chosen)
    if provider != assignment.CPU and all(subgraph.ep_name != provider for subgraph in record):
        job.warn(f"{provider} took no node; --verbose shows ONNX Runtime's log")
    if not job.artifact.exists():
        # The graph that the provider chose from. Later optimisations would tie it to this machine's CPU.
        options = _options(ort, chosen, "disable" if chosen.optimization_level == "disable" else "basic")
        options.optimized_model_filepath = str(job.artifact)
        ort.InferenceSession(job.model, options, [assignment.CPU])
        if provider != assignment.CPU:
            job.warn(f"{provider} saved no compiled region, so {job.artifact_name} is only the optimised model")
    if job.wants_report:
        mapping = _map(source, formats.read(Input(job.artifact_name, job.artifact.read_bytes())), record)
        records.apply(mapping, [Input("QNN's trace", path.read_bytes()) for path in job.folder.glob("*op_trace.json")])
        job.publish(mapping)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise OpmapError(f"{message}\n{self.format_usage().strip()}")


def _parse(job: Job) -> argparse.Namespace:
    parser = _Parser(prog=f"opmap compile MODEL --target {job.target} --")
    pair: dict[str, Any] = {"type": _pair, "default": [], "metavar": "KEY=VALUE"}
    parser.add_argument("provider_options", nargs="*", help="an option of the provider, such as soc_model=60", **pair)
    parser.add_argument("--config", action="append", help="an entry of the session's configuration", **pair)
    parser.add_argument("--dimension", action="append", help="the size of a symbolic dimension", **pair)
    parser.add_argument("--optimization-level", choices=_LEVELS, default="all")
    chosen = parser.parse_intermixed_args(job.options)
    if wrong := [f"{name}={size}" for name, size in chosen.dimension if not size.isdecimal()]:
        raise OpmapError(f"--dimension {wrong[0]}: the size must be a whole number")
    if "ep.context_file_path" in dict(chosen.config):
        raise OpmapError("name the compiled model with -o, not with ep.context_file_path")
    return chosen


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form KEY=VALUE")
    return key, value


def _find_provider(ort: Any, target: str) -> str:
    short = target.lower().removesuffix(_SUFFIX.lower())
    if short in _PLUGINS and find_spec(_PLUGINS[short]):
        plugin = import_module(_PLUGINS[short])
        if hasattr(plugin, "get_library_path"):
            ort.register_execution_provider_library(plugin.get_ep_name(), plugin.get_library_path())
    installed: dict[str, None] = dict.fromkeys(ort.get_available_providers())
    installed.update(dict.fromkeys(device.ep_name for device in ort.get_ep_devices()))
    for name in installed:
        if name.lower() == short + _SUFFIX.lower():
            return name
    remedy = f"install it with: pip install {_PACKAGES[short]}" if short in _PACKAGES else "install a build that has it"
    raise OpmapError(f"ONNX Runtime has no provider {target}, only {', '.join(installed)}; {remedy}")


def _options(ort: Any, chosen: argparse.Namespace, level: str) -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, _LEVELS[level])
    for name, size in chosen.dimension:
        options.add_free_dimension_override_by_name(name, int(size))
    return options


def _compile(ort: Any, job: Job, provider: str, chosen: argparse.Namespace) -> list[assignment.Subgraph]:
    options = _options(ort, chosen, chosen.optimization_level)
    config = {
        "ep.context_enable": "1",
        "ep.context_file_path": str(job.artifact),
        **dict(chosen.config),
        "session.record_ep_graph_assignment_info": "1",
    }
    for key, value in config.items():
        options.add_session_config_entry(key, value)
    settings = dict(chosen.provider_options)
    if provider == _QNN:
        settings.update(enable_framework_op_trace="1", framework_op_trace_dir=str(job.folder))
        if "backend_path" not in settings:
            settings.setdefault("backend_type", "htp")
    providers: list[object] | None = [(provider, settings)]
    if provider == _QNN and (devices := [device for device in ort.get_ep_devices() if device.ep_name == provider]):
        options.add_provider_for_devices(devices, settings)  # a plug-in is chosen by its devices
        providers = None
    try:
        session = ort.InferenceSession(job.model, options, providers, enable_fallback=False)
    except Exception as error:  # its classes share no other base
        cannot_save = "invalid node while compiling" in str(error)
        remedy = "\nTo get the report without saving regions, add --config ep.context_enable=0 after `--`" * cannot_save
        raise BuildError(f"ONNX Runtime failed: {error}{remedy}") from error
    if provider not in session.get_providers():
        raise BuildError(f"ONNX Runtime could not start {provider}")
    return [
        assignment.Subgraph(found.ep_name, [assignment.Member(node.name, node.op_type) for node in found.get_nodes()])
        for found in session.get_provider_graph_assignment_info()
    ]


def _map(source: Graph, saved: Graph, record: list[assignment.Subgraph]) -> Mapping:
    doubtful: set[Node] = set()
    named: dict[Node, Placement] = {}
    if not saved.is_partitioned:
        known, named = assignment.placements(saved, record), assignment.placements(source, record)
        doubtful = set(saved.operators) - known.keys()
        for node, placement in known.items():
            node.placement = placement
    mapping = match(source, saved)
    mapping.notes.clear()  # the second file is surely the compiler's
    for node, found in list(mapping.matches.items()):
        if not doubtful.isdisjoint(found.counterparts) or (doubtful and found.placements and not found.counterparts):
            del mapping.matches[node]
    for node, placement in named.items():
        held = mapping.matches.get(node)
        if node.name and node.op not in COPIED and not (held and placement in held.placements):
            mapping.matches[node] = Match("tracked", (placement,))
    if not assignment.difference(saved, record):
        assignment.track(mapping, record)
    return mapping

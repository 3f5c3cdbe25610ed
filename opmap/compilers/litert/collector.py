"""From a captured interpreter or `CompiledModel` to a mapping."""

from pathlib import Path

import msgspec

from opmap import formats
from opmap.compilers.litert import PLACEMENT_RECORD, compiled_model_hook, hook, interpreter
from opmap.compilers.litert.compiled_model_hook import GPU, NPU
from opmap.compilers.litert.nodes import FIRST
from opmap.compilers.litert.npu import placing
from opmap.errors import OpmapError
from opmap.formats import tflite
from opmap.graph import ON_HOST, Graph
from opmap.mapping import Mapping
from opmap.running.captured import Captured


class _Load(msgspec.Struct):
    """What is known of a `CompiledModel`."""

    accelerators: int
    has_plugin: bool
    is_fully_accelerated: bool
    version: str


def collect(capture: Captured) -> Mapping:
    source = formats.read(capture.open(hook.MODEL))
    mapping = (_compiled if compiled_model_hook.LOAD in capture.files else _interpreted)(source, capture)
    mapping.record.build.model = capture.model and Path(capture.model).stem
    return mapping


def _interpreted(source: Graph, capture: Captured) -> Mapping:
    return interpreter.to_mapping(source, msgspec.json.decode(capture.read(hook.RECORD), type=interpreter.Record))


def _compiled(source: Graph, capture: Captured) -> Mapping:
    load = msgspec.json.decode(capture.read(compiled_model_hook.LOAD), type=_Load)
    placing.check_is_source(model := tflite.as_model(source))
    if load.has_plugin:
        mapping = placing.place(model, capture.open(compiled_model_hook.LOG, "LiteRT's log"))
        mapping.record.build.compiler = f"LiteRT {load.version}"
        mapping.record.notes += ["The GPU may run some of the operators that the NPU left."] * bool(
            load.accelerators & GPU
        )
        return mapping
    if hook.RECORD not in capture.files:
        setting = "the GPU" if load.accelerators & GPU else "these CPU options"
        raise OpmapError(
            f"{capture.name}: CompiledModel does not show its nodes with {setting}; use {PLACEMENT_RECORD}"
        )
    mapping = _interpreted(source, capture)
    has_host = any(ON_HOST in match.placements for node, match in mapping.matches.items() if node.function == FIRST)
    is_whole = len(mapping.matches) == len(source.operators)
    if has_host == load.is_fully_accelerated and (has_host or is_whole):
        raise OpmapError(
            f"{capture.name}: CompiledModel delegates other nodes than an interpreter; use {PLACEMENT_RECORD}"
        )
    if load.accelerators & NPU:
        mapping.record.warnings.append(
            f"{capture.name}: the NPU was asked for, but no plug-in compiled the model, so it runs on the CPU"
        )
    return mapping

"""Imports an ONNX or TFLite model with TVM's own front ends, and notes which layer each call came from."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from opmap import formats
from opmap.compilers.job import BuildError, Job
from opmap.compilers.relax.outline import Outliner
from opmap.errors import OpmapError

Layers = list[tuple[str, Any]]  # in the model's order: a layer's name, and the expression for its result


def import_model(job: Job, shapes: dict[str, list[int]]) -> tuple[Any, Layers]:
    given = job.source()
    graph = formats.read(given)  # a damaged file can crash TVM's importers
    if any(node.kind == "opaque" for node in graph.nodes):
        raise given.error("this model is already compiled; give the one that it was compiled from")
    inputs = [node.op for nodes in graph.inputs.values() for node in nodes]
    if unknown := [name for name in shapes if name not in inputs]:
        raise OpmapError(f"--input-shapes: the model has no input {unknown[0]}; it has {', '.join(inputs)}")
    layers: Layers = []
    with _explained(job):
        module = (
            _tflite(given.data[:], shapes, layers) if graph.format == "tflite" else _onnx(job.model, shapes, layers)
        )
    return module, layers


@contextmanager
def _explained(job: Job) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        raise
    except Exception as error:
        raise BuildError(f"{job.model_name}: TVM cannot import it: {str(error).strip() or repr(error)}") from error


def _onnx(path: str, shapes: dict[str, list[int]], layers: Layers) -> Any:
    import onnx
    from tvm.relax.frontend.onnx.onnx_frontend import ONNXGraphImporter, from_onnx

    convert = ONNXGraphImporter._convert_operator

    def convert_and_note(importer: Any, op: str, inputs: Any, attrs: Any, opset: int) -> Any:
        name = attrs.get("tvm_custom", {}).get("name", "")
        layers.append((name, convert(importer, op, inputs, attrs, opset)))
        return layers[-1][1]

    with patch.object(ONNXGraphImporter, "_convert_operator", convert_and_note):
        return from_onnx(onnx.load(path, format="protobuf"), shapes)


def _tflite(data: bytes, shapes: dict[str, list[int]], layers: Layers) -> Any:
    import tflite
    from tvm.relax.frontend.tflite.tflite_frontend import ExprTable, from_tflite

    define = ExprTable.set_expr

    def define_and_note(table: Any, name: str, expr: Any, *rest: Any, **options: Any) -> Any:
        layers.append((name, expr))
        return define(table, name, expr, *rest, **options)

    with patch.object(ExprTable, "set_expr", define_and_note):
        return from_tflite(tflite.Model.GetRootAs(data, 0), {name: tuple(shape) for name, shape in shapes.items()})


def layer_names(layers: Layers, source: Outliner) -> dict[int, str]:
    """By index into the outline. A layer is its result's call and what leads up to it from earlier layers."""
    values = source.outline.values
    indices = {**source.held, **{hash(call): [index] for index, call in source.calls.items()}}
    names: dict[int, str] = {}
    for name, result in layers:
        parts = result.fields if type(result).__name__ == "Tuple" else [result]
        keys = [hash(getattr(part, "tuple_value", part)) for part in parts]
        pending = [index for key in keys for index in indices.get(key, ())]
        while pending:
            if (index := pending.pop()) not in names:
                names[index] = name
                pending += values[index].operands
    return names

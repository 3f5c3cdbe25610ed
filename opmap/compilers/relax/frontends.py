"""Imports an ONNX or TFLite model with TVM's own front ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opmap import formats
from opmap.compilers.relax.layers import Noted
from opmap.compilers.relax.recorder import Recorder
from opmap.errors import BuildError, OpmapError
from opmap.running.job import Job


def import_model(job: Job, shapes: dict[str, list[int]]) -> tuple[Any, Noted]:
    given = job.source()
    graph = formats.read(given)  # a damaged file can crash TVM's importers
    if any(node.kind == "opaque" for node in graph.nodes):
        raise given.error("this model is already compiled; give the one that it was compiled from")
    inputs = [node.op for nodes in graph.inputs.values() for node in nodes]
    if unknown := [name for name in shapes if name not in inputs]:
        raise OpmapError(f"--input-shapes: the model has no input {unknown[0]}; it has {', '.join(inputs)}")
    recorder = Recorder(lambda state: None)  # for the layers' names
    recorder.start()
    try:
        with _explained(job):
            module = _tflite(given.data[:], shapes) if graph.format == "tflite" else _onnx(job.model, shapes)
    finally:
        recorder.stop()
    return module, recorder.layers


@contextmanager
def _explained(job: Job) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        raise
    except Exception as error:
        raise BuildError(f"{job.model_name}: TVM cannot import it: {str(error).strip() or repr(error)}") from error


def _onnx(path: str, shapes: dict[str, list[int]]) -> Any:
    import onnx
    from tvm.relax.frontend.onnx import from_onnx

    return from_onnx(onnx.load(path, format="protobuf"), shapes)


def _tflite(data: bytes, shapes: dict[str, list[int]]) -> Any:
    import tflite
    from tvm.relax.frontend.tflite import from_tflite

    return from_tflite(tflite.Model.GetRootAs(data, 0), {name: tuple(shape) for name, shape in shapes.items()})

"""The types and values inside an ONNX model, as ONNX Runtime sees them. They come from one run on made-up inputs."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime as ort

from opmap.formats.onnx.graph import SEPARATE_WEIGHTS
from opmap.formats.onnx.rules import RULES
from opmap.formats.operation import Shape, UncutError

# For symbolic sizes other than the batch. The first is quick; an image model may need one of the others.
_EXAMPLE_SIZES = (8, 64, 224, 1)
_SILENT = 4

Sizes = list[int | None]


class ExampleTensor(NamedTuple):
    dtype: str
    shape: Shape  # with an example for each symbolic size
    symbolic: frozenset[int]
    is_constant: bool  # once the runtime has folded constants
    array: Any  # None if it is not known


def open_session(model: Any, folds: bool = False, folder: Path | None = None) -> Any:
    """A session on the CPU provider. `folder` holds the model's external data."""
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = _SILENT, 1
    levels = ort.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_BASIC if folds else levels.ORT_DISABLE_ALL
    if folder:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder))
    return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def declared_type(value: Any) -> tuple[str, Sizes | None] | None:
    """The element type and sizes in a ValueInfoProto; None if it is not that of a tensor."""
    if not (tensor := value.type.tensor_type).elem_type:
        return None
    sizes = [
        size.dim_value if size.HasField("dim_value") and size.dim_value >= 0 else None for size in tensor.shape.dim
    ]
    return onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name, sizes if tensor.HasField("shape") else None


def inferred_sizes(output: Any, array: Any) -> Sizes:
    """What a session knows of an output's shape before it runs."""
    sizes = [size if isinstance(size, int) else None for size in output.shape]
    return sizes if len(sizes) == array.ndim else [None] * array.ndim


class Values:
    """The values with the names `wanted`. If the model does not run, only what it declares or implies is known.

    It changes `model`.
    """

    def __init__(self, model: Any, folder: Path, wanted: Collection[str], sizes: Mapping[str, int]) -> None:
        graph = model.graph
        self._folder = folder
        self._stored = {tensor.name: tensor for tensor in graph.initializer}
        self._inputs = {value.name: value for value in graph.input}
        for value in graph.input:
            for size in value.type.tensor_type.shape.dim:
                if size.dim_param in sizes:
                    size.dim_value = sizes[size.dim_param]
        inferred = graph
        with suppress(Exception):  # the library raises all kinds for a model that it does not understand
            inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
        self._types = {
            each.name: declared_type(each) for each in (*inferred.value_info, *inferred.output, *graph.input)
        }
        self._arrays: dict[str, Any] = {}
        measured = [node.input[0] for node in graph.node if node.op_type in RULES.shape_readers]
        self._run(model, [name for name in dict.fromkeys([*wanted, *measured]) if name and name not in self._stored])
        self._constants = self._stored.keys() - (self._inputs if model.ir_version >= SEPARATE_WEIGHTS else ())
        for node in graph.node:
            if self._is_folded(node):
                self._constants.update(node.output)
                if node.op_type == "Constant" and node.attribute[0].name == "value":
                    self._stored[node.output[0]] = node.attribute[0].t

    def __getitem__(self, name: str) -> ExampleTensor:
        is_constant = name in self._constants
        if name in self._stored:
            array = onnx.numpy_helper.to_array(self._stored[name], str(self._folder))
            return ExampleTensor(array.dtype.name, array.shape, frozenset(), is_constant, array)
        if not (found := self._types.get(name)) or found[1] is None:
            raise UncutError(f"{name} is no tensor of a known type and rank")
        array = self._arrays.get(name)
        # On made-up inputs, a size that depends on the data may well come out as 0.
        if array is not None and not array.size and not is_constant:
            array = None
        shape = _example(found[1], _EXAMPLE_SIZES[0]) if array is None else array.shape
        symbolic = frozenset(axis for axis, size in enumerate(found[1]) if size is None and not is_constant)
        return ExampleTensor(found[0], shape, symbolic, is_constant, None if name in self._inputs else array)

    def _is_folded(self, node: Any) -> bool:
        if node.op_type in RULES.shape_readers:
            sizes = (self._types.get(node.input[0]) or ("", None))[1]
            if sizes is not None and None not in sizes:
                return True
        is_pure = node.op_type not in RULES.random and not any(each.HasField("g") for each in node.attribute)
        return is_pure and all(name in self._constants for name in node.input if name)

    def _run(self, model: Any, names: list[str]) -> None:
        present = {value.name for value in model.graph.output}
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in present)
        try:
            session = open_session(model, folds=True, folder=self._folder)
        except Exception:  # its classes share no other base
            return
        outputs = {output.name: output for output in session.get_outputs()}
        for size in _EXAMPLE_SIZES:
            with suppress(Exception):
                arrays = session.run(names, {each.name: self._feed(each.name, size) for each in session.get_inputs()})
                for name, array in zip(names, arrays, strict=True):
                    if isinstance(array, np.ndarray):
                        self._arrays[name] = array
                        self._types[name] = array.dtype.name, inferred_sizes(outputs[name], array)
                return

    def _feed(self, name: str, size: int) -> Any:
        dtype, sizes = self._types[name] or ("float32", None)
        shape = _example(sizes or [], size)
        # 1 is a valid token, mask and length.
        return np.asarray(
            np.random.default_rng(0).uniform(0.5, 1.5, shape) if "float" in dtype else np.ones(shape), dtype
        )


def _example(sizes: Sizes, size: int) -> Shape:
    """The first of several axes is taken to be the batch."""
    return tuple(
        known if known is not None else size if axis or not sizes[1:] else 1 for axis, known in enumerate(sizes)
    )

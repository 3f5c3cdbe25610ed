"""The type of each value. Exporters save few, and compute many shapes with operators on small constants."""

import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import onnx

from opmap.graph import TensorType

_MOST_ELEMENTS = 64
# The only operators that are worked out, and only if both their operands and their result are small.
_SHAPE_ARITHMETIC = frozenset(
    """Abs Add Cast Ceil Concat ConstantOfShape Div Equal Expand Floor Gather Greater Identity Less Max Min Mod Mul Neg
    Not Range ReduceProd Reshape Slice Squeeze Sub Transpose Unsqueeze Where""".split()  # noqa: SIM905
)
_QUANTISERS, _QUANTISERS_OPSET = ("QuantizeLinear", "DequantizeLinear"), 21  # com.microsoft has twins of these
_PLAIN_CONSTANTS = {"value_int": "int64", "value_ints": "int64", "value_float": "float32", "value_floats": "float32"}


class Types:
    """Give it each node after those that it reads. What cannot be told, as for a custom operator, stays unknown."""

    def __init__(self, model: Any) -> None:
        graph = model.graph
        self.model = model
        self.opsets = {_domain(opset.domain): opset.version for opset in model.opset_import}
        self.types = {value.name: value.type for value in (*graph.value_info, *graph.output, *graph.input)}
        self.values: dict[object, Any] = {}  # small constants, as arrays
        for sparse in graph.sparse_initializer:
            self.types[sparse.values.name] = _type_of(sparse.values.data_type, sparse.dims)
        for tensor in graph.initializer:
            self._add_constant(tensor.name, tensor)

    def __getitem__(self, name: object) -> TensorType | None:
        if name not in self.types or not (tensor := self.types[name].tensor_type).elem_type:
            return None
        sizes = (size.dim_value if size.HasField("dim_value") else -1 for size in tensor.shape.dim)
        shape = tuple(size if size >= 0 else None for size in sizes) if tensor.HasField("shape") else None
        return TensorType(dtype_name(tensor.elem_type), shape)

    def infer(self, node: Any, inputs: Sequence[str]) -> None:
        """`inputs` includes what the node's subgraphs read."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._infer(node, inputs)
        except Exception:  # the library raises all kinds for a node that it does not know, or that is not valid
            return

    def _infer(self, node: Any, inputs: Sequence[str]) -> None:
        domain = _domain(node.domain)
        if node.op_type == "Constant" and (attribute := node.attribute[0]).name in ("value", *_PLAIN_CONSTANTS):
            value = onnx.helper.get_attribute_value(attribute)
            if attribute.name in _PLAIN_CONSTANTS:
                value = onnx.numpy_helper.from_array(np.array(value, _PLAIN_CONSTANTS[attribute.name]))
            self._add_constant(node.output[0], value)
            return
        if node.op_type in _QUANTISERS and domain:
            schema = _schema(node.op_type, _QUANTISERS_OPSET, "")
            node = onnx.helper.make_node(node.op_type, node.input, node.output)
        else:
            schema = _schema(node.op_type, self.opsets[domain], domain)
        inferred = onnx.shape_inference.infer_node_outputs(
            schema,
            node,
            {name: self.types[name] for name in inputs if name},
            {name: onnx.numpy_helper.from_array(self.values[name]) for name in inputs if name in self.values},
            opset_imports=self.model.opset_import,
        )
        for name, found in inferred.items():
            if name not in self.types or _detail(found) > _detail(self.types[name]):
                self.types[name] = found
        if not domain and _is_small(inferred[node.output[0]]):
            self._evaluate(node)

    def _evaluate(self, node: Any) -> None:
        if node.op_type == "Shape" and (operand := self[node.input[0]]) and operand.shape is not None:
            bounds = {attribute.name: attribute.i for attribute in node.attribute}
            self.values[node.output[0]] = np.array(operand.shape[bounds.get("start") : bounds.get("end")], "int64")
        elif node.op_type in _SHAPE_ARITHMETIC and all(name in self.values for name in node.input if name):
            from onnx.reference import ReferenceEvaluator

            operands = {name: self.values[name] for name in node.input if name}
            (result,) = ReferenceEvaluator(node, opsets=self.opsets).run(None, operands)
            self.values[node.output[0]] = np.asarray(result)

    def _add_constant(self, name: str, tensor: Any) -> None:
        self.types[name] = _type_of(tensor.data_type, tensor.dims)
        if (array := small_array(tensor)) is not None:
            self.values[name] = array


def small_array(tensor: Any) -> Any:
    """A constant's value; None if it is large, is in another file, or does not fit its type."""
    if tensor.data_location == onnx.TensorProto.EXTERNAL or not _is_small(_type_of(tensor.data_type, tensor.dims)):
        return None
    try:
        return onnx.numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError, IndexError):
        return None


@cache
def dtype_name(code: int) -> str:
    try:
        name: str = onnx.helper.tensor_dtype_to_np_dtype(code).name
    except KeyError:
        return f"type{code}"
    return "string" if name == "object" else name


@cache
def _schema(op: str, version: int, domain: str) -> Any:
    return onnx.defs.get_schema(op, version, domain)


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _type_of(code: int, sizes: Sequence[int]) -> Any:
    return onnx.helper.make_tensor_type_proto(code, list(sizes))


def _detail(found: Any) -> int:
    tensor = found.tensor_type
    return int(tensor.HasField("shape")) + sum(size.HasField("dim_value") for size in tensor.shape.dim)


def _is_small(found: Any) -> bool:
    sizes = found.tensor_type.shape.dim
    elements = 1
    for size in sizes:
        elements *= max(size.dim_value, 1)
        if not size.HasField("dim_value") or size.dim_value < 0 or elements > _MOST_ELEMENTS:
            return False
    return bool(found.tensor_type.HasField("shape"))

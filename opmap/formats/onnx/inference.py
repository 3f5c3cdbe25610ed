"""The results of one node from its operands: by ONNX's shape inference, and on from there through computed shapes."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import onnx

from opmap.formats.onnx import shapes, sizes
from opmap.formats.onnx.arithmetic import evaluate
from opmap.formats.onnx.shapes import NodeArguments
from opmap.formats.onnx.sizes import Size, Symbolic
from opmap.formats.onnx.values import Value, of_tensor, of_type, refine

Operands = Sequence[Value | None]  # None for one that is left out

_CONTRIB, _CONTRIB_OPSET = "com.microsoft", 21
# Operators without inference, mostly ONNX Runtime's own: one that has the same first result, and its operands.
_STAND_INS = {
    **dict.fromkeys(
        """BiasGelu BiasSoftmax FastGelu Gelu GroupNorm GroupNormalization MatMulNBits MeanVarianceNormalization
        QLinearLeakyRelu QLinearSigmoid QLinearSoftmax QuickGelu RotaryEmbedding SimplifiedLayerNormalization
        SkipLayerNormalization SkipSimplifiedLayerNormalization""".split(),  # noqa: SIM905
        ("Identity", (0,)),
    ),
    "DequantizeLinear": ("DequantizeLinear", (0, 1, 2)),
    "FusedConv": ("Conv", (0, 1)),
    "FusedGemm": ("Gemm", (0, 1)),
    "LayerNormalization": ("Identity", (0,)),  # before operator set 17
    "QLinearAdd": ("Add", (0, 3)),
    "QLinearMul": ("Mul", (0, 3)),
    "QuantizeLinear": ("QuantizeLinear", (0, 1, 2)),
}
_SIZED_BY_DATA = frozenset(("Compress", "ImageDecoder", "NonMaxSuppression", "NonZero", "StringSplit", "Unique"))
_SIZED_BY_FLOATS = frozenset(("Range", "Resize", "Upsample"))
_PLAIN_CONSTANTS = {"value_int": "int64", "value_ints": "int64", "value_float": "float32", "value_floats": "float32"}


class Inference:
    """For the nodes of one model or function. What cannot be told, as for a custom operator, stays unknown."""

    def __init__(self, imports: Any) -> None:
        self._imports = imports
        self.opsets = {standard_domain(opset.domain): opset.version for opset in imports}
        self._known: dict[Hashable, list[Value]] = {}

    def results(self, node: Any, attributes: Hashable, operands: Operands) -> list[Value]:
        """`attributes` identifies the node's. Repeated layers are worked out once."""
        key = node.op_type, node.domain, attributes, len(node.output), *operands
        if (found := self._known.get(key)) is None:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                found = self._known[key] = self._infer(node, operands)
        return found

    def _infer(self, node: Any, operands: Operands) -> list[Value]:
        """The library raises all kinds of exceptions for a node that it does not know, or that is not valid."""
        op, results = node.op_type, [Value()] * len(node.output)
        with suppress(Exception):
            if op == "Constant":
                return [_constant(node.attribute[0]), *results[1:]][: len(results)]
            results = self._ask_onnx(node, operands)
        if not results or (standard_domain(node.domain) and op not in _STAND_INS):
            return results
        with suppress(Exception):
            call = NodeArguments(
                operands, {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
            )
            if op in shapes.RULES and (not results[0].is_static or op in _STAND_INS):
                with suppress(Exception):
                    ruled = results[0]._replace(shape=tuple(map(_valid, shapes.RULES[op](call))))
                    results[0] = ruled if op in _STAND_INS else refine(ruled, results[0])
            if results[0].elements is not None:
                results[0] = results[0]._replace(content=evaluate(op, call, results[0]))
        if any(None in (result.shape or ()) for result in results) and (causes := _causes(op, operands)):
            return [complete(result, causes) for result in results]
        return results

    def _inferable_form(self, node: Any, operands: Operands) -> tuple[str, Any, Operands, int]:
        """Return the operator, schema, operands and number of results to infer with.

        An operator that ONNX cannot infer is replaced by a standard one whose first result has the same shape.
        """
        op, domain, outputs = node.op_type, standard_domain(node.domain), len(node.output)
        schema = find_schema(op, self.opsets[domain], domain)
        if (
            op in _STAND_INS
            and domain in ("", _CONTRIB)
            and not (schema and schema.has_type_and_shape_inference_function)
        ):
            op, kept = _STAND_INS[op]
            schema, outputs = find_schema(op, _CONTRIB_OPSET, ""), 1
            operands = [operands[index] for index in kept if index < len(operands)]
        return op, schema, operands, outputs

    def _ask_onnx(self, node: Any, operands: Operands) -> list[Value]:
        op, schema, operands, outputs = self._inferable_form(node, operands)
        given = {f"in{index}": value for index, value in enumerate(operands) if value}
        asked = onnx.NodeProto(
            op_type=op,
            domain=schema.domain,
            input=[f"in{index}" if value else "" for index, value in enumerate(operands)],
            output=[f"out{index}" for index in range(outputs)],
            attribute=[each for each in node.attribute if each.name in schema.attributes],
        )
        symbols = {size: None for value in given.values() for size in value.shape or () if isinstance(size, Symbolic)}
        names = {size: f"s{index}" for index, size in enumerate(symbols)}
        inferred = onnx.shape_inference.infer_node_outputs(
            schema,
            asked,
            {name: _type(value, names) for name, value in given.items()},
            {name: _tensor(value) for name, value in given.items() if value.is_constant},
            opset_imports=self._imports,
        )
        named = {name: size for size, name in names.items()}
        found = [inferred.get(f"out{index}") for index in range(len(node.output))]
        return [of_type(result, named.get) if result else Value() for result in found]


def complete(value: Value, causes: Sequence[Symbolic] = ()) -> Value:
    """Give each unknown size a symbol: a function of the causes or, without any, a size that depends on data."""
    if value.shape is None or None not in value.shape:
        return value
    return value._replace(shape=tuple([sizes.function_of(causes) if size is None else size for size in value.shape]))


def standard_domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _causes(op: str, operands: Operands) -> list[Symbolic]:
    """The symbolic sizes that determine the shapes of an operator's results; none if data may have a part in them."""
    found: list[Any] = []
    for value in filter(None, operands):
        if value.shape is None or op in _SIZED_BY_DATA:
            return []
        found += value.shape
        holds_sizes = value.dtype == onnx.TensorProto.INT64 or op in _SIZED_BY_FLOATS
        if holds_sizes and len(value.shape) <= 1 and (elements := value.elements) is not None:
            found += elements
    return [] if None in found else [size for size in found if isinstance(size, Symbolic)]


def _constant(attribute: Any) -> Value:
    value = onnx.helper.get_attribute_value(attribute)
    if attribute.name in _PLAIN_CONSTANTS:
        value = onnx.numpy_helper.from_array(np.array(value, _PLAIN_CONSTANTS[attribute.name]))
    elif attribute.name == "sparse_value":
        return Value(value.values.data_type, tuple(value.dims))
    return of_tensor(value)


def _valid(size: Any) -> Size | None:
    return size if isinstance(size, Symbolic) or (isinstance(size, int) and 0 <= size < 2**63) else None


def _type(value: Value, names: Mapping[Symbolic, str]) -> Any:
    if not value.dtype:
        return onnx.TypeProto.FromString(value.container)
    shape = value.shape and [names[size] if isinstance(size, Symbolic) else size for size in value.shape]
    return onnx.helper.make_tensor_type_proto(value.dtype, shape)


def _tensor(value: Value) -> Any:
    dtype = onnx.helper.tensor_dtype_to_np_dtype(value.dtype)
    return onnx.numpy_helper.from_array(np.array(value.content, dtype).reshape(value.shape))


@cache
def find_schema(op: str, version: int, domain: str) -> Any:
    """None for an operator that `onnx` does not define, such as those of com.microsoft."""
    try:
        return onnx.defs.get_schema(op, version, domain)
    except onnx.defs.SchemaError:
        return None


@cache
def default_attribute(op: str, version: int, name: str) -> Any:
    """The AttributeProto that a standard operator has where it is left out; None if that depends on its operands."""
    with suppress(Exception):
        default = find_schema(op, version, "").attributes[name].default_value
        return default if default.type else None
    return None

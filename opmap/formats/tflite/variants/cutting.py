"""Taking one operator out of a TFLite model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opmap.formats.examples import with_parameters
from opmap.formats.operation import Cutter, Operand, OperandRole, Operation, Place, Quantisation, UncutError
from opmap.formats.tflite.variants.signatures import SPANS, TYPES, describe_input
from opmap.inputs import Input


def names_of(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if not name.startswith("_")}


DTYPES = {code: name.lower() for code, name in names_of(schema.TensorType).items()}
_OPERATORS = names_of(schema.BuiltinOperator)
_INDEX_TYPES = {schema.TensorType.INT32: "int32", schema.TensorType.INT64: "int64"}
# Options whose numbers stand for words.
WORDS = {
    "fused_activation_function": names_of(schema.ActivationFunctionType),
    "mode": names_of(schema.MirrorPadMode),
    "padding": names_of(schema.Padding),
    "out_type": _INDEX_TYPES,
    "output_type": _INDEX_TYPES,
}
# Options that only repeat what the tensors say.
_DERIVED = ("in_data_type", "out_data_type", "new_shape", "quantized_bias_type", "num", "values_count", "num_splits")


class Context(NamedTuple):
    code: Any  # the schema's OperatorCodeT
    operator: Any  # its OperatorT
    intermediates: list[Any]  # its TensorT for each of an LSTM's inner values


def option_fields(options: Any) -> dict[str, str]:
    """The object API's name for each option, by the schema's."""
    return {re.sub("[A-Z]", r"_\g<0>", field).lower(): field for field in (vars(options) if options else ())}


def calls_subgraphs(operator: Any) -> bool:
    fields = (*option_fields(operator.builtinOptions), *option_fields(operator.builtinOptions2))
    return any("subgraph" in name for name in fields)


def open_model(model: Input, path: str, places: Sequence[Place], sizes: Mapping[str, int]) -> Cutter:
    return partial(_cut, model, schema.Model.GetRootAs(model.data))


def _cut(model: Input, root: Any, place: Place) -> Operation:
    subgraph, index = root.Subgraphs(int(place.function)), place.position
    operator = schema.OperatorT.InitFromObj(subgraph.Operators(index))
    code = schema.OperatorCodeT.InitFromObj(root.OperatorCodes(operator.opcodeIndex))
    op = _op(root, operator.opcodeIndex)
    if op == "CUSTOM":
        raise UncutError("a custom operator has no schema to vary it by")
    fields = option_fields(operator.builtinOptions)
    if calls_subgraphs(operator):
        raise UncutError("it calls other subgraphs")

    def tensor(number: int) -> Any:
        return schema.TensorT.InitFromObj(subgraph.Tensors(number))

    def operand(number: int, name: str, role: OperandRole) -> Operand:
        # A float16 model widens its weights with DEQUANTIZE, and delegates look through that.
        source = _widened(root, place.function).get(number)
        if source is not None and tensor(source).type == schema.TensorType.FLOAT16:
            narrow = operand(source, name, role)
            if narrow.is_constant:
                return replace(narrow, dtype="float32", values=narrow.values.astype("float32"))
        found = tensor(number)
        buffer = root.Buffers(found.buffer)
        start = buffer.Offset()  # a large model keeps its weights after the flatbuffer
        data = model.data[start : start + buffer.Size()] if start > 1 else b""
        return _operand(found, name, role, buffer.DataAsNumpy().tobytes() if buffer.DataLength() else data)

    given, made = listed(operator.inputs), listed(operator.outputs)
    inputs = [operand(n, *describe_input(op, at, len(given))) if n >= 0 else None for at, n in enumerate(given)]
    results = [operand(n, f"output{at + 1}" if made[1:] else "output", "data") for at, n in enumerate(made)]
    if not any(inputs) or not results:
        raise UncutError("it has no input or no result")
    if op in SPANS:
        results[0] = replace(results[0], span=SPANS[op])
    attrs = {name: _plain(getattr(operator.builtinOptions, fields[name])) for name in fields if name not in _DERIVED}
    choices: dict[str, list[Any]] = {name: [False, True] for name, value in attrs.items() if isinstance(value, bool)}
    for name in attrs.keys() & WORDS.keys():
        attrs[name], choices[name] = WORDS[name].get(attrs[name], attrs[name]), list(WORDS[name].values())
    intermediates = [tensor(number) for number in listed(operator.intermediates)]
    context = Context(code, operator, intermediates)
    operation = Operation(op, attrs, tuple(inputs), tuple(results), choices, TYPES, context)
    return with_parameters(_with_shared_type(operation), results[0].shape)


def _op(root: Any, number: int) -> str:
    code = root.OperatorCodes(number)
    return _OPERATORS.get(max(code.BuiltinCode(), code.DeprecatedBuiltinCode()), "CUSTOM")


@cache
def _widened(root: Any, function: str) -> dict[int, int]:
    """The result of each DEQUANTIZE in a subgraph, to its input."""
    subgraph = root.Subgraphs(int(function))
    operators = map(subgraph.Operators, range(subgraph.OperatorsLength()))
    return {each.Outputs(0): each.Inputs(0) for each in operators if _op(root, each.OpcodeIndex()) == "DEQUANTIZE"}


def _operand(tensor: Any, name: str, role: OperandRole, data: bytes) -> Operand:
    dtype, shape = DTYPES.get(tensor.type, "unknown"), tuple(max(size, 1) for size in listed(tensor.shape))
    if dtype in ("resource", "variant", "string", "unknown") or tensor.sparsity:
        raise UncutError(f"its {name} is a {'sparse' if tensor.sparsity else dtype} tensor")
    values = None
    if data and not tensor.isVariable:
        if dtype == "int4":  # two to a byte, the low half first
            packed: Any = np.frombuffer(data, np.int8)
            values = np.stack([packed << 4 >> 4, packed >> 4], axis=1).ravel()[: prod(shape)].astype(dtype)
        else:
            values = np.frombuffer(data, dtype)
        shape = shape if values.size == prod(shape) else (values.size,)
        values = values.reshape(shape)
    quantisation = None
    if (found := tensor.quantization) and (scales := listed(found.scale)):
        zero_points: Any = np.resize(np.array(listed(found.zeroPoint) or [0], np.int64), len(scales))
        axis = found.quantizedDimension if len(shape) > 1 else 0  # old converters give a bias its weights' axis
        quantisation = Quantisation(np.array(scales, np.float32), zero_points, axis)
    symbolic = frozenset(axis for axis, size in enumerate(listed(tensor.shapeSignature)) if size < 0)
    return Operand(
        name,
        role,
        dtype,
        shape,
        symbolic,
        quantisation,
        is_constant=values is not None,
        values=values,
        is_optional=role == "bias",
        is_variable=bool(tensor.isVariable),
    )


def _with_shared_type(operation: Operation) -> Operation:
    """The schema does not say which operands must have one type. Those that have it now are taken to."""
    operands = [*operation.operands, *operation.results]
    dtype = next((each.dtype for each in operands if each.role == "data" and each.dtype != "bool"), "bool")
    for each in operands:
        if each.role in ("weights", "bias") or (each.role == "data" and each.dtype == dtype):
            operation = operation.with_operand(each.name, shares_type=True)
    return operation


def listed(vector: Any) -> list[Any]:
    return [] if vector is None else list(_plain(vector))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value

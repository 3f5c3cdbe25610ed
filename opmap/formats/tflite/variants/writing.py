"""A TFLite model of one operator. A variant is valid if LiteRT's own kernel runs it, which also gives its shapes."""

from copy import copy
from dataclasses import replace
from typing import Any

import flatbuffers
import ml_dtypes  # noqa: F401  # gives NumPy int4 and bfloat16
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from opmap.formats.examples import check_results, values_of
from opmap.formats.operation import InvalidError, Operand, Operation
from opmap.formats.tflite.variants.cutting import DTYPES, WORDS, option_fields

_CODES = {name: code for code, name in DTYPES.items()}


def follow(original: Operation, variant: Operation) -> Operation:
    """The kernels ignore or trust these values, so running a variant would not show that they are out of line."""
    for name in ("output_type", "out_type"):
        if (dtype := variant.attrs.get(name)) != original.attrs.get(name):
            variant = variant.with_operand("output", dtype=dtype, quantisation=None)
    if variant.op == "DEPTHWISE_CONV_2D" and _depthwise_channels(variant) != _depthwise_channels(original):
        for operand in variant.operands:
            if operand.role in ("weights", "bias"):
                variant = variant.with_shape(operand.name, [*operand.shape[:-1], _depthwise_channels(variant)])
    if variant.op == "TRANSPOSE_CONV" and _transposed_shape(variant) != _transposed_shape(original):
        variant = variant.with_setting("output_shape", _transposed_shape(variant))
    return variant


def _depthwise_channels(operation: Operation) -> int:
    return int(operation.data.shape[-1] * operation.attrs["depth_multiplier"])


def _transposed_shape(operation: Operation) -> list[int]:
    attrs, (batch, *sizes, _) = operation.attrs, operation.data.shape
    channels, *kernel, _ = operation.operand("weights").shape
    grown = [
        size * stride + (max(extent - stride, 0) if attrs["padding"] == "VALID" else 0)
        for size, extent, stride in zip(sizes, kernel, (attrs["stride_h"], attrs["stride_w"]), strict=True)
    ]
    return [batch, *grown, channels]


def write(original: Operation, variant: Operation) -> bytes:
    if variant is original:
        return _serialise(original)
    tried = variant
    # A model made for an NPU may have types or scales that LiteRT refuses. A variant need be no better than that.
    if (results := _run(variant)) is None and _dtypes(variant) == _dtypes(original) and _run(original) is None:
        results = _run(tried := _in_float(variant))
    # Some kernels set their result's type, whatever the model declares.
    if results is None or [each.dtype.name for each in results] != [each.dtype for each in tried.results]:
        raise InvalidError
    check_results(original, tried, results)
    is_dynamic = any(each.symbolic or (each.role == "parameter" and not each.is_constant) for each in variant.operands)
    for result, values in zip(variant.results, results, strict=True):
        symbolic = result.symbolic if is_dynamic else frozenset()
        variant = variant.with_operand(result.name, shape=values.shape, symbolic=symbolic)
    return _serialise(variant)


def _dtypes(operation: Operation) -> set[tuple[str, str]]:
    return {(each.name, each.dtype) for each in (*operation.operands, *operation.results)}


def _run(operation: Operation) -> list[Any] | None:
    """The results, or None if the kernel refuses the operator."""
    # Some kernels keep a result's shape if it has one.
    unshaped = tuple(replace(result, shape=(), symbolic=frozenset()) for result in operation.results)
    try:
        interpreter = Interpreter(
            model_content=_serialise(replace(operation, results=unshaped)),
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        interpreter.allocate_tensors()
        fed = [each for each in operation.operands if not each.is_constant and not each.is_variable]
        for detail, operand in zip(interpreter.get_input_details(), fed, strict=True):
            interpreter.set_tensor(detail["index"], values_of(operation, operand))
        interpreter.invoke()
        return [np.asarray(interpreter.get_tensor(detail["index"])) for detail in interpreter.get_output_details()]
    except (RuntimeError, ValueError):
        return None


def _in_float(operation: Operation) -> Operation:
    for each in (*operation.operands, *operation.results):
        if each.shares_type or each.quantisation:
            operation = operation.with_operand(each.name, dtype="float32", quantisation=None, values=None)
    return operation


def _serialise(operation: Operation) -> bytes:
    buffers, graph = [schema.BufferT()], schema.SubGraphT(tensors=[], inputs=[], name="main")

    def add(operand: Operand, is_input: bool) -> int:
        graph.tensors.append(_tensor(operand))
        if operand.is_constant:
            graph.tensors[-1].buffer = len(buffers)
            buffers.append(schema.BufferT(_bytes(values_of(operation, operand))))
        elif is_input and not operand.is_variable:
            graph.inputs.append(len(graph.tensors) - 1)
        return len(graph.tensors) - 1

    operator = copy(operation.context.operator)
    operator.opcodeIndex, operator.builtinOptions = 0, _options(operation)
    operator.inputs = [add(operand, True) if operand else -1 for operand in operation.inputs]
    operator.outputs = graph.outputs = [add(result, False) for result in operation.results]
    if inner := operation.context.intermediates:
        operator.intermediates = [len(graph.tensors) + number for number in range(len(inner))]
        for number, tensor in enumerate(map(copy, inner)):
            tensor.name, tensor.buffer = f"intermediate{number}", 0
            graph.tensors.append(tensor)
    graph.operators = [operator]
    model = schema.ModelT(version=3, operatorCodes=[operation.context.code], subgraphs=[graph], buffers=buffers)
    return packed(model)


class _AligningBuilder(flatbuffers.Builder):  # type: ignore[misc]
    """The schema aligns a constant's bytes, which its Python code leaves out. Microcontrollers read them in place."""

    def CreateNumpyVector(self, x: Any) -> Any:
        if x.dtype == np.uint8:
            self.Prep(16, x.size)
        return super().CreateNumpyVector(x)


def packed(model: Any) -> bytes:
    """The file of a ModelT."""
    builder = _AligningBuilder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _tensor(operand: Operand) -> Any:
    tensor = schema.TensorT(list(operand.shape), _CODES[operand.dtype], name=operand.name, hasRank=True)
    tensor.isVariable = operand.is_variable
    if operand.symbolic:
        tensor.shapeSignature = [-1 if axis in operand.symbolic else size for axis, size in enumerate(operand.shape)]
    if found := operand.quantisation:
        tensor.quantization = schema.QuantizationParametersT(
            scale=found.scale.ravel().tolist(),
            zeroPoint=found.zero_point.ravel().tolist(),
            quantizedDimension=found.axis,
        )
    return tensor


def _bytes(values: Any) -> Any:
    if values.dtype.name == "int4":
        halves = np.resize(values.astype(np.uint8) & 15, values.size + values.size % 2)
        return halves[::2] | halves[1::2] << 4
    return np.frombuffer(values.tobytes(), np.uint8)


def _options(operation: Operation) -> Any:
    options = copy(operation.context.operator.builtinOptions)
    result = operation.results[0]
    derived = {"in_data_type": _CODES[operation.data.dtype], "out_data_type": _CODES[result.dtype]}
    bias = next((each for each in operation.operands if each.role == "bias" and each.quantisation), None)
    for name, field in option_fields(options).items():
        value = operation.attrs.get(name, derived.get(name, getattr(options, field)))
        if name in WORDS:
            value = {word: code for code, word in WORDS[name].items()}.get(value, value)
        elif name == "quantized_bias_type" and value:
            value = _CODES[bias.dtype] if bias else 0
        elif name == "new_shape" and value is not None:
            value = operation.settings.get("shape", value)
        setattr(options, field, value)
    return options

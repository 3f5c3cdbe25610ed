"""An ONNX model of one operator. A variant must pass the checker, and run on the CPU provider if that has a kernel."""

from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernelError

from opmap.formats.examples import check_results, values_of
from opmap.formats.onnx.graph import SEPARATE_WEIGHTS
from opmap.formats.onnx.variants.cutting import DEQUANTISE, QUANTISE
from opmap.formats.onnx.variants.signatures import TYPE_ATTRIBUTES
from opmap.formats.onnx.variants.values import Sizes, declared_type, inferred_sizes, open_session
from opmap.formats.operation import InvalidError, Operand, Operation

# Before this opset, only com.microsoft's operators quantise to these types.
_WIDER_OPSET, _WIDER_TYPES, _MICROSOFT = 21, ("int4", "uint4", "int16", "uint16"), "com.microsoft"


def follow(original: Operation, variant: Operation) -> Operation:
    attrs = variant.attrs
    changed = {name for name, value in attrs.items() if value != original.attrs[name]}
    if variant.op in ("Conv", "ConvTranspose"):
        first, second, *kernel = weights = list(variant.operand("W").shape)
        if "kernel_shape" in changed and len(attrs["kernel_shape"]) == len(kernel):
            kernel = attrs["kernel_shape"]
        elif "kernel_shape" in attrs:
            variant = variant.with_setting("kernel_shape", kernel)
        if "group" in changed and attrs["group"] and second == original.operand("W").shape[1]:
            second = second * original.attrs["group"] // attrs["group"]
        if [first, second, *kernel] != weights:
            variant = variant.with_shape("W", [first, second, *kernel])
    before, after = original.settings, variant.settings
    if variant.op == "Pad" and "axes" in before and "axes" not in after and "pads" in after:
        pads: Any = np.zeros((2, len(variant.data.shape)), int)
        pads[:, before["axes"]] = np.reshape(after["pads"], (2, -1))
        variant = variant.with_setting("pads", pads.ravel())
    if "direction" in changed and original.attrs["direction"] == "bidirectional":
        for operand in variant.operands:
            if operand.name in ("W", "R", "B", "P", "initial_h", "initial_c"):
                variant = variant.with_shape(operand.name, [1, *operand.shape[1:]])
    return variant


def write(original: Operation, variant: Operation) -> bytes:
    model = _model(variant)
    if variant is original:
        types = [(result.dtype, _sizes(result)) for result in original.results]
    else:
        try:
            types = _validate(model, original, variant)
        except Exception as error:  # the two libraries raise all kinds
            raise InvalidError from error
    for output, (dtype, sizes) in zip(model.graph.output, types, strict=True):
        output.CopyFrom(helper.make_tensor_value_info(output.name, _code(dtype), sizes))
    return bytes(model.SerializeToString())


def _validate(model: Any, original: Operation, operation: Operation) -> list[tuple[str, Sizes]]:
    """The results' types."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = model.ir_version, {o.domain: o.version for o in model.opset_import}
    for node in model.graph.node:
        onnx.checker.check_node(node, context)
    inferred = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    try:
        session = open_session(model)
    except NoKernelError:
        types = [declared_type(output) for output in inferred.graph.output]
        return [(found[0], found[1]) for found in types if found and found[1] is not None]
    arrays = session.run(None, {o.name: values_of(operation, o) for o in operation.operands if not o.is_constant})
    check_results(original, operation, arrays)
    return [
        # Where the model declares more than can be inferred, so does the variant.
        (array.dtype.name, inferred_sizes(output, array) if result.symbolic else list(array.shape))
        for result, output, array in zip(operation.results, session.get_outputs(), arrays, strict=True)
    ]


def _model(operation: Operation) -> Any:
    """The model, without its outputs' types."""
    # RKNN-Toolkit2 fails on a graph that has the name of its node.
    context, graph = operation.context, helper.make_graph([], f"{operation.op}_alone", [], [])
    opsets = dict(context.opsets)

    def convert(op: str, operand: Operand) -> None:
        assert operand.quantisation
        scale, zero_point, axis, block = operand.quantisation
        names = [f"{operand.name}.scale", f"{operand.name}.zero_point"]
        graph.initializer.extend(map(onnx.numpy_helper.from_array, (scale, zero_point.astype(operand.dtype)), names))
        domain = _MICROSOFT if operand.dtype in _WIDER_TYPES and opsets.get("", 0) < _WIDER_OPSET else ""
        opsets.setdefault(domain, 1)
        source, result = (operand.name, _real(operand)) if op == DEQUANTISE else (_real(operand), operand.name)
        attrs = {"axis": axis if scale.size > 1 else None, "block_size": block or None}
        graph.node.append(
            helper.make_node(op, [source, *names], [result], f"{operand.name}.{op}", None, domain, **attrs)
        )

    for operand in operation.operands:
        if operand.is_constant:
            graph.initializer.append(onnx.numpy_helper.from_array(values_of(operation, operand), operand.name))
        else:
            graph.input.append(helper.make_tensor_value_info(operand.name, _code(operand.dtype), _sizes(operand)))
        if operand.quantisation:
            convert(DEQUANTISE, operand)
    graph.node.append(_node(operation))
    for result in operation.results:
        graph.output.add(name=result.name)
        if result.quantisation:
            convert(QUANTISE, result)
    imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=max(context.ir_version, SEPARATE_WEIGHTS))


def _node(operation: Operation) -> Any:
    context = operation.context
    inputs = [_real(operand) if operand else "" for operand in operation.inputs]
    while not inputs[-1]:
        inputs.pop()
    named = dict(zip(context.positions, map(_real, operation.results), strict=False))
    outputs = [named.get(position, "") for position in range(max(named) + 1)]
    node = helper.make_node(operation.op, inputs, outputs, operation.op, domain=context.domain)
    for name, value in operation.attrs.items():
        if value is not None and value != context.defaults.get(name):
            kind = onnx.AttributeProto.INTS if value == [] else None
            number = _code(value) if name in TYPE_ATTRIBUTES else value
            node.attribute.append(helper.make_attribute(name, number, attr_type=kind))
    return node


def _real(operand: Operand) -> str:
    """The name of the value that the operator itself reads or writes."""
    return f"{operand.name}.real" if operand.quantisation else operand.name


def _sizes(operand: Operand) -> Sizes:
    return [None if axis in operand.symbolic else size for axis, size in enumerate(operand.shape)]


def _code(dtype: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

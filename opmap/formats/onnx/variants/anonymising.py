"""Replacing an ONNX model's weights and names, so that it can be passed on."""

from collections.abc import Iterator
from typing import Any

import onnx

from opmap.formats.examples import made_up_weights
from opmap.formats.onnx import scopes
from opmap.formats.onnx.attributes import attribute_text
from opmap.formats.onnx.inference import find_schema, standard_domain
from opmap.formats.onnx.variants import signatures
from opmap.formats.onnx.variants.cutting import DEQUANTISE, QUANTISE
from opmap.formats.operation import UncutError
from opmap.graph.weights import WEIGHTS

_MOST_SIZES = 8  # a list of so many int64 is taken for a shape


def stored_tensors(model: Any) -> Iterator[Any]:
    """The initializers and the tensors in attributes, at any depth."""
    pending = [model.graph, *model.functions]
    while pending:
        body = pending.pop()
        yield from getattr(body, "initializer", ())
        for node in body.node:
            yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))
            pending += [graph for _, graph in scopes.subgraphs(node)]


def anonymise(model: Any) -> None:
    """Single numbers, parameters, indices and scales stay. Raises UncutError if some weights cannot be replaced."""
    graph = model.graph
    if model.functions or graph.sparse_initializer or any(map(_hides_weights, graph.node)):
        raise UncutError("it has weights in subgraphs or attributes")
    kept = set(_parameters(model))
    constants = [(node.output[0], node.attribute[0].t) for node in graph.node if node.op_type == "Constant"]
    for seed, (name, tensor) in enumerate([*[(each.name, each) for each in graph.initializer], *constants]):
        if tensor.dims and name not in kept:
            values = onnx.numpy_helper.to_array(tensor)
            if values.size > (_MOST_SIZES if values.dtype == "int64" else 1):
                tensor.CopyFrom(onnx.numpy_helper.from_array(made_up_weights(values.shape, values.dtype, seed), name))
    for _, tensor in constants:
        if tensor.name:
            tensor.ClearField("name")
    _rename(graph)


def _hides_weights(node: Any) -> bool:
    if node.op_type == "Constant":
        return node.attribute[0].name not in ("value", "value_float", "value_int", "value_ints")
    has_table = any(attribute_text(node.op_type, each) == WEIGHTS for each in node.attribute)
    return has_table or node.domain == "ai.onnx.ml" or any(scopes.subgraphs(node))


def _parameters(model: Any) -> Iterator[str]:
    """The tensors whose values say what an operator does."""
    opsets = {standard_domain(each.domain): each.version for each in model.opset_import}
    for node in model.graph.node:
        domain = standard_domain(node.domain)
        formals = signatures.formals(find_schema(node.op_type, opsets.get(domain, 1), domain), len(node.input), "input")
        yield from (name for name, at in zip(node.input, formals, strict=True) if at.role in ("parameter", "indices"))
        if node.op_type in (QUANTISE, DEQUANTISE):
            yield from node.input[1:]


def _rename(graph: Any) -> None:
    names = {"": ""}

    def renamed(name: str) -> str:
        return names.setdefault(name, f"t{len(names)}")

    for number, node in enumerate(graph.node):
        node.name = f"{node.op_type}_{number}"
        node.input[:], node.output[:] = list(map(renamed, node.input)), list(map(renamed, node.output))
    tensors = [*graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for tensor in tensors:
        tensor.name = renamed(tensor.name)
    for each in (*graph.node, *tensors):  # exporters note source lines and paths there
        for field in {"doc_string", "metadata_props"} & set(each.DESCRIPTOR.fields_by_name):
            each.ClearField(field)

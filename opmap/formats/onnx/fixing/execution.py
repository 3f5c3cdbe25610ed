"""Running a model, or a few of its nodes, on the CPU."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import onnx
import onnx_ir as ir

from opmap.formats.onnx.graph import SEPARATE_WEIGHTS

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as ort

_FATAL_ONLY = 4
_NO_KERNEL = "NOT_IMPLEMENTED"
_MOST_INLINE_BYTES = 2**16
_HALF = ir.TensorType(ir.DataType.FLOAT16)


class Part(NamedTuple):
    """A ModelProto whose large weights are inputs, so that the runtime reads them where they are."""

    proto: Any
    weights: dict[str, Any]


class RunError(Exception):
    """A model is invalid, or does not accept its inputs."""


class Session:
    """ONNX Runtime without its optimisers, so that what runs is what was written.

    It takes a file, a Part or a ModelProto. With `may_emulate`, ONNX's reference implementation runs a model for
    which the runtime has no kernel.
    """

    def __init__(self, model: Any, may_emulate: bool = True) -> None:
        model, self._weights = model if isinstance(model, Part) else (model, {})
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = _FATAL_ONLY
        options.enable_cpu_mem_arena = False
        options.add_session_config_entry("session.disable_prepacking", "1")  # it copies the weights
        is_file = isinstance(model, Path)
        options.intra_op_num_threads = 0 if is_file else 1
        self.is_emulated = False
        try:
            given = str(model) if is_file else model.SerializeToString()
            self._session = ort.InferenceSession(given, options, ["CPUExecutionProvider"])
        except Exception as error:  # its classes share no other base
            if is_file or not may_emulate or _NO_KERNEL not in str(error):
                raise RunError(str(error)) from error
            self._emulate(model)

    def _emulate(self, model: Any) -> None:
        from onnx.reference import ReferenceEvaluator

        try:
            self._session, self.is_emulated = ReferenceEvaluator(model), True
        except Exception as error:
            raise RunError(str(error)) from error

    def run(self, inputs: Mapping[str, Any]) -> list[Any]:
        try:
            with np.errstate(all="ignore"):
                return list(self._session.run(None, {**self._weights, **inputs}))
        except Exception as error:
            raise RunError(str(error)) from error


def standalone(
    model: ir.Model,
    nodes: Iterable[ir.Node],
    inputs: Mapping[ir.Value, Any],
    constants: Mapping[ir.Value, Any],
    outputs: Sequence[ir.Value],
) -> Part:
    """A model of some nodes. `inputs` gives TypeProtos, and `constants` arrays.

    The inputs are named `0`, `1` and so on, and no name of the model is kept, so that equal parts give equal bytes.
    """
    names = {value: str(at) for at, value in enumerate([*inputs, *constants])}
    proto = onnx.ModelProto(ir_version=max(model.ir_version, SEPARATE_WEIGHTS))
    graph = proto.graph
    graph.name = "part"
    graph.input.extend(onnx.helper.make_value_info(names[value], kind) for value, kind in inputs.items())
    weights = {}
    for value, array in constants.items():
        tensor = ir.Tensor(array, name=names[value])
        if array.nbytes > _MOST_INLINE_BYTES and array.dtype.isbuiltin == 1 and array.dtype.kind in "biuf":
            weights[names[value]] = np.ascontiguousarray(array)
            graph.input.append(onnx.helper.make_tensor_value_info(names[value], int(tensor.dtype), array.shape))
        else:
            ir.serde.serialize_tensor_into(graph.initializer.add(), tensor)
    opsets = {"": 1, **model.opset_imports}
    for node in _in_order(nodes):
        operands = ["" if each is None else names[each] for each in node.inputs]
        for value in operands_of(node)[len(node.inputs) :]:  # a subgraph reads these by their own names
            graph.node.add(op_type="Identity", input=[names[value]], output=[value.name])
        results = ["" if each.name == "" else f"{len(graph.node)}.{at}" for at, each in enumerate(node.outputs)]
        added = graph.node.add(op_type=node.op_type, domain=node.domain, input=operands, output=results)
        added.attribute.extend(map(ir.serde.serialize_attribute, node.attributes.values()))
        opsets.setdefault(node.domain, 1)
        for value, name in zip(node.outputs, results, strict=True):
            names.setdefault(value, _rounded(graph, name) if name and value.type == _HALF else name)
    for at, value in enumerate(outputs):
        graph.node.add(op_type="Identity", input=[names[value]], output=[f"output{at}"])
        graph.output.add(name=f"output{at}")
    proto.opset_import.extend(onnx.helper.make_opsetid(*each) for each in opsets.items())
    proto.functions.extend(map(ir.serde.serialize_function, model.functions.values()))
    return Part(proto, weights)


def nested_nodes(node: ir.Node) -> list[ir.Node]:
    """Those of a node's subgraphs, at any depth."""
    subgraphs = [each.as_graph() for each in node.attributes.values() if each.type == ir.AttributeType.GRAPH]
    return [inner for graph in subgraphs for inner in graph.all_nodes()]


def operands_of(node: ir.Node) -> list[Any]:
    """A node's inputs, and then the values of its graph that its subgraphs read."""
    read = [value for inner in nested_nodes(node) for value in inner.inputs]
    return [*node.inputs, *dict.fromkeys(value for value in read if value is not None and value.graph is node.graph)]


def _rounded(graph: Any, name: str) -> str:
    """ONNX Runtime runs a chain of float16 operators in float32, which hides an overflow. Two Identities break it."""
    for _ in range(2):
        graph.node.add(op_type="Identity", input=[name], output=[name := f"{name}r"])
    return name


def _in_order(nodes: Iterable[ir.Node]) -> list[ir.Node]:
    order: nx.DiGraph[ir.Node] = nx.DiGraph()
    order.add_nodes_from(nodes)
    order.add_edges_from([(before, node) for node in order for before in node.predecessors() if before in order])
    return list(nx.topological_sort(order))

"""The main graph of an ONNX model. A node with subgraphs, or a call of the model's own function, is one operator."""

import re
from collections.abc import Hashable, Iterator, Mapping
from typing import Any
from zlib import crc32

import onnx
from google.protobuf.message import DecodeError

from opmap import limits
from opmap.formats.onnx.inference import Types, dtype_name, small_array
from opmap.formats.onnx.rules import RULES
from opmap.formats.onnx.weights import without_weights
from opmap.formats.protobuf import WireError
from opmap.formats.statements import LITERAL_ELEMENTS, Builder, Statement, literal
from opmap.graph import Graph, Node, Placement
from opmap.inputs import Input

MAIN = "main"

# ONNX Runtime gives each consumer its own DequantizeLinear, and marks the names of the copies.
_COPY = re.compile(r"(?:/duplicated(?:_token_\d+)?)+$")
_OPTIONAL_INPUTS = 4  # the IR version from which a weight that is also an input is only its default
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype")
_Attribute = onnx.AttributeProto


def read_model(given: Input) -> Graph:
    try:
        model = onnx.load_model_from_string(without_weights(given))
    except (WireError, DecodeError, UnicodeDecodeError):
        raise given.error("the ONNX model is truncated or damaged: it is not a whole protobuf message") from None
    # The operator sets follow the graph in the file, so that a file can be cut between the two.
    for part, is_there in (("graph with outputs", model.graph.output), ("operator set", model.opset_import)):
        if not is_there:
            raise given.error(f"the ONNX model is truncated or damaged: it has no {part}")
    return _Reader(given, model).graph()


class _Reader:
    """A tensor's key is its name."""

    def __init__(self, given: Input, model: Any) -> None:
        self.given, self.model, self.types = given, model, Types(model)
        self.builder = Builder(given, Graph("onnx", given.name, RULES), self._leaf)
        self.attributes: dict[tuple[tuple[str, str], ...], Mapping[str, str]] = {}

    def graph(self) -> Graph:
        graph, builder = self.model.graph, self.builder
        weights = _weights(graph)
        builder.graph.graph_names[MAIN] = _text(graph.name)
        builder.begin(MAIN, [value.name for value in graph.input if value.name not in weights])
        statements = [self._statement(index, node) for index, node in enumerate(graph.node)]
        defined = {None, *weights, *builder.values}
        for index in builder.order(MAIN, statements):
            node, statement = graph.node[index], statements[index]
            if missing := [name for name in statement.inputs if name not in defined]:
                raise self._damaged(f"node {index} ({statement.op}) reads {missing[0]!r}, which nothing defines")
            defined.update(statement.outputs)
            self.types.infer(node, [str(name) for name in statement.inputs if name])
            builder.add(MAIN, index, statement)
        if missing := [value.name for value in graph.output if value.name not in defined]:
            raise self._damaged(f"nothing defines the output {missing[0]!r}")
        builder.end(MAIN, [value.name for value in graph.output])
        if self.model.ir_version >= _OPTIONAL_INPUTS:
            names = weights & {value.name for value in graph.input}
            builder.graph.overridable = {builder.values[name] for name in names if name in builder.values}
        return builder.finish()

    def _damaged(self, cause: str) -> Exception:
        return self.given.error(f"the ONNX model is damaged: {cause}")

    def _statement(self, index: int, node: Any) -> Statement:
        op, name = _text(node.op_type), _text(node.name)
        inputs = [*_keys(node.input), *dict.fromkeys(_captured(node))]
        if not op:
            raise self._damaged(f"node {index} has no operator type")
        if op == "EPContext":
            texts = {a.name: _text(a.s) for a in node.attribute if a.name in ("source", "partition_name")}
            target = texts.get("source") or op
            placement = Placement(target, name or texts.get("partition_name") or f"{target}#{index}", None, None)
            return Statement(op, inputs, _keys(node.output), {}, None, placement)
        found = tuple(sorted((_text(a.name), _attribute(a)) for a in node.attribute))
        attributes = self.attributes.setdefault(found, dict(found))
        return Statement(op, inputs, _keys(node.output), attributes, _COPY.sub("", name) or None)

    def _leaf(self, key: Hashable) -> Node:
        name, found = _text(key), self.types[key]
        if found and len(found.shape or ()) > limits.NESTING:
            raise self._damaged(f"the tensor {name!r} has more than {limits.NESTING} dimensions")
        return Node("constant", _literal(self.types.values.get(key)), type=found, name=name, tensor=_COPY.sub("", name))


def _attribute(attribute: Any) -> str:
    kind = attribute.type
    if kind == _Attribute.INT:
        return dtype_name(attribute.i) if attribute.name in _TYPE_ATTRIBUTES else str(attribute.i)
    if kind == _Attribute.FLOAT:
        return literal([attribute.f], scalar=True)
    if kind in (_Attribute.INTS, _Attribute.FLOATS):
        return literal([*attribute.ints, *attribute.floats])
    if kind == _Attribute.STRING:
        return _text(attribute.s)
    if kind == _Attribute.STRINGS:
        return literal([_text(text) for text in attribute.strings])
    if kind == _Attribute.GRAPH:
        return literal([_text(inner.op_type) for inner in attribute.g.node])
    if kind == _Attribute.TENSOR and (text := _literal(small_array(attribute.t))):
        return text
    return f"crc:{crc32(attribute.SerializeToString()):08x}"


def _literal(array: Any) -> str:
    """Empty for a weight, whose new value after training is no change to the model."""
    if array is None or array.size > (LITERAL_ELEMENTS if array.dtype.name in ("int64", "bool") else 1):
        return ""
    return literal(array.ravel().tolist(), scalar=not array.shape)


def _text(text: object) -> str:
    """protobuf gives bytes for a string that is not UTF-8."""
    return text.decode(errors="replace") if isinstance(text, bytes) else str(text)


def _keys(names: Any) -> list[Hashable]:
    keys = [name or None for name in names]
    while keys and keys[-1] is None:
        keys.pop()
    return keys


def _weights(graph: Any) -> set[str]:
    return {tensor.name for tensor in (*graph.initializer, *[sparse.values for sparse in graph.sparse_initializer])}


def _captured(node: Any) -> Iterator[str]:
    """The outer values that a node's subgraphs read. protobuf bounds the depth of the recursion."""
    for attribute in node.attribute:
        for graph in [attribute.g] if attribute.type == _Attribute.GRAPH else attribute.graphs:
            own = {"", *_weights(graph), *[value.name for value in graph.input]}
            own.update(name for inner in graph.node for name in inner.output)
            read = [name for inner in graph.node for name in (*inner.input, *_captured(inner))]
            yield from (name for name in (*read, *[value.name for value in graph.output]) if name not in own)

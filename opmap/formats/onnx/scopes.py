"""The names that a graph, a subgraph or one call of a function can see."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import onnx

from opmap import limits
from opmap.formats.onnx.attributes import text
from opmap.formats.onnx.inference import Inference

FunctionKey = tuple[str, str, str]  # its domain, name and overload


@dataclass(eq=False)
class Scope:
    """A tensor's key is its name in the main graph, and elsewhere the scope that defines it, and its name."""

    function: str  # what the report calls it
    inference: Inference
    depth: int = 0
    outer: "Scope | None" = None  # whose values a subgraph can read
    own: set[str] = field(default_factory=set)  # the names that a subgraph defines
    attributes: Mapping[str, Any] | None = None  # those of the call, inside a function
    prefix: str = ""  # what ONNX Runtime puts before its tensors' names
    declared: dict[str, Any] = field(default_factory=dict)  # the types that the file states

    def key(self, name: str) -> Hashable:
        scope = self
        while scope.outer and name not in scope.own:
            scope = scope.outer
        return (scope, name) if scope.depth else name

    def keys(self, names: Iterable[str]) -> list[Hashable]:
        """None stands for an optional tensor that is left out."""
        keys = [(self.key(name) if self.depth else name) if name else None for name in names]
        while keys and keys[-1] is None:
            keys.pop()
        return keys

    def bind(self, node: Any) -> Any:
        """The node with the call's attributes in place of references to them."""
        if self.attributes is None or not any(attribute.ref_attr_name for attribute in node.attribute):
            return node
        bound = onnx.NodeProto()
        bound.CopyFrom(node)
        del bound.attribute[:]
        for attribute in node.attribute:
            if given := self.attributes.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute:
                bound.attribute.append(given)
                bound.attribute[-1].name = text(attribute.name)
        return bound


def callee(node: Any) -> FunctionKey:
    return node.domain, node.op_type, getattr(node, "overload", "")  # overloads came with onnx 1.16


def subgraphs(node: Any) -> Iterator[tuple[str, Any]]:
    """Each with its attribute's name."""
    for attribute in node.attribute:
        if attribute.type == onnx.AttributeProto.GRAPH:
            yield attribute.name, attribute.g
        elif attribute.type == onnx.AttributeProto.GRAPHS:
            yield from ((f"{attribute.name}.{index}", graph) for index, graph in enumerate(attribute.graphs))


def weight_names(graph: Any) -> set[str]:
    return {tensor.name for tensor in (*graph.initializer, *[sparse.values for sparse in graph.sparse_initializer])}


def defined_names(graph: Any) -> set[str]:
    inputs = [value.name for value in graph.input]
    return {*weight_names(graph), *inputs, *[name for node in graph.node for name in node.output]}


def captured_names(node: Any) -> Iterator[str]:
    """The outer values that a node's subgraphs read. protobuf bounds the depth of the recursion."""
    for _, graph in subgraphs(node):
        own = defined_names(graph)
        read = [name for inner in graph.node for name in (*inner.input, *captured_names(inner))]
        yield from (name for name in (*read, *[value.name for value in graph.output]) if name and name not in own)


def inlined_size(
    nodes: Any, functions: Mapping[FunctionKey, Any], known: dict[FunctionKey, int], depth: int = 0
) -> int:
    """How many nodes there are once each call is inlined. Raises RecursionError if they are nested too deeply."""
    if depth > limits.NESTING:
        raise RecursionError
    total = len(nodes)
    for node in nodes:
        if (key := callee(node)) in functions:
            if key not in known:
                known[key] = inlined_size(functions[key].node, functions, known, depth + 1)
            total += known[key]
        total += sum(inlined_size(graph.node, functions, known, depth + 1) for _, graph in subgraphs(node))
    return total

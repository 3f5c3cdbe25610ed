"""From the protobuf messages of an ONNX model to its graph."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from opmap import limits
from opmap.formats.onnx import scopes
from opmap.formats.onnx.attributes import attribute_text, module_path, text
from opmap.formats.onnx.control import Control
from opmap.formats.onnx.graph import MAIN, SEPARATE_WEIGHTS, OnnxGraph
from opmap.formats.onnx.inference import Inference, Operands
from opmap.formats.onnx.layers import place_quantisers_nodes
from opmap.formats.onnx.scopes import Scope
from opmap.formats.onnx.tensors import Tensors, original_name
from opmap.formats.onnx.values import Value
from opmap.formats.onnx.weights import without_weights
from opmap.formats.protobuf import WireError
from opmap.formats.statements import Builder, Statement
from opmap.graph import Node, Placement
from opmap.graph.analyses import producer
from opmap.inputs import Input

_TOO_DEEP = f"its functions call themselves, or are nested more than {limits.NESTING} deep"


def read_model(given: Input, dimensions: Mapping[str, int]) -> OnnxGraph:
    try:
        model = onnx.load_model_from_string(without_weights(given))
    except (WireError, DecodeError, UnicodeDecodeError):
        raise given.error("the ONNX model is truncated or damaged: it is not a whole protobuf message") from None
    # The operator sets follow the graph in the file, so that a file can be cut between the two.
    for part, is_there in (("graph with outputs", model.graph.output), ("operator set", model.opset_import)):
        if not is_there:
            raise given.error(f"the ONNX model is truncated or damaged: it has no {part}")
    try:
        reader = _Reader(given, model, dimensions, is_steady=True)
        graph = reader.read()
        return graph if reader.is_steady else _Reader(given, model, dimensions, is_steady=False).read()
    except RecursionError:
        raise given.error(f"the ONNX model is damaged: {_TOO_DEEP}") from None


class _Reader:
    """`is_steady` says that loops keep the shapes of what they carry. It is cleared if one is found not to."""

    def __init__(self, given: Input, model: Any, dimensions: Mapping[str, int], is_steady: bool) -> None:
        self.given, self.model, self.is_steady = given, model, is_steady
        self.graph, self.tensors = OnnxGraph(given), Tensors(model.graph.input, dimensions)
        self.graph.dimensions = dict(dimensions)
        self.builder = Builder(given, self.graph, self.tensors.leaf)
        self.functions = {(f.domain, f.name, getattr(f, "overload", "")): f for f in model.functions}
        self.callees: dict[scopes.FunctionKey, tuple[str, Inference]] = {}
        self.attributes: dict[Hashable, Mapping[str, str]] = {}
        self.aliases: dict[Hashable, Hashable] = {}  # a parameter to its argument, and a call's result to the body's
        self.operators: list[Node] = []
        self.noted: set[Node] = set()  # those whose path the exporter recorded

    def read(self) -> OnnxGraph:
        main, graph = self.model.graph, self.graph
        if self.functions and scopes.inlined_size(main.node, self.functions, {}) > limits.OPERATORS:
            raise self.given.error(f"more than the limit of {limits.OPERATORS:,} operators")
        scope = Scope(MAIN, Inference(self.model.opset_import))
        graph.graph_names[MAIN] = text(main.name)
        graph.opsets = {text(domain) or "ai.onnx": version for domain, version in scope.inference.opsets.items()}
        self.builder.end(MAIN, self._body(scope, main, ()))
        if self.model.ir_version >= SEPARATE_WEIGHTS:
            names = scopes.weight_names(main) & {value.name for value in main.input}
            graph.overridable = {self.builder.values[name] for name in names if name in self.builder.values}
        for node in graph:
            if node.type and len(node.type.shape or ()) > limits.NESTING:
                raise self._damaged(f"the tensor {node.tensor!r} has more than {limits.NESTING} dimensions")
        for key, node in self.builder.values.items():
            if key is not None and (value := self.tensors[key]).is_constant and node not in graph.overridable:
                graph.contents[node] = value.content or ()
        if self.callees:
            graph.rules = replace(graph.rules, macs=graph.rules.macs.with_free(text(op) for _, op, _ in self.callees))
        place_quantisers_nodes(self.operators, self.noted)
        self.builder.finish()
        return graph

    def _damaged(self, cause: str) -> Exception:
        return self.given.error(f"the ONNX model is damaged: {cause}")

    def _body(self, scope: Scope, body: Any, arguments: Sequence[Value]) -> list[Hashable]:
        """Add the main graph or a subgraph, and return the keys of its results."""
        self.tensors.declare(scope, body)
        weights = scopes.weight_names(body)
        inputs = [value.name for value in body.input if value.name not in weights]
        for index, name in enumerate(inputs):
            self.tensors.define(scope, name, arguments[index] if index < len(arguments) else Value())
        self.builder.begin(scope.function, map(scope.key, inputs))
        return self._nodes(scope, body.node, [value.name for value in body.output])

    def _nodes(self, scope: Scope, nodes: Any, outputs: Sequence[str]) -> list[Hashable]:
        if scope.depth > limits.NESTING:
            raise RecursionError
        nodes = [scope.bind(node) for node in nodes]
        statements = [self._statement(scope, index, node) for index, node in enumerate(nodes)]
        for index in self.builder.order(scope.function, statements):
            node, statement = nodes[index], statements[index]
            if self.aliases:
                statement.inputs = [self.aliases.get(key, key) for key in statement.inputs]
            if missing := [key for key in statement.inputs if key is not None and key not in self.tensors]:
                where = f" of {scope.function}" if scope.depth else ""
                name = missing[0][1] if isinstance(missing[0], tuple) else missing[0]
                raise self._damaged(f"node {index} ({statement.op}){where} reads {name!r}, which nothing defines")
            operands = [self.tensors.get(key) for key in statement.inputs[: len(node.input)]]
            if self.functions and scopes.callee(node) in self.functions:
                self._call(scope, index, node, statement)
            elif statement.attrs and any(scopes.subgraphs(node)):
                self._control(scope, index, node, statement, operands)
            else:
                self._add(scope, index, node, statement, scope.inference.results(node, id(statement.attrs), operands))
        results = [self.aliases.get(key, key) for key in map(scope.key, outputs)]
        if missing := [name for name, key in zip(outputs, results, strict=True) if key and key not in self.tensors]:
            raise self._damaged(f"nothing defines the output {missing[0]!r}")
        return [key or None for key in results]

    def _statement(self, scope: Scope, index: int, node: Any) -> Statement:
        op, name = text(node.op_type), text(node.name)
        inputs, outputs = scope.keys(node.input), scope.keys(node.output)
        if not op:
            raise self._damaged(f"node {index} has no operator type")
        key = (op, *[attribute.SerializeToString() for attribute in node.attribute])
        if key not in self.attributes:
            self.attributes[key] = dict(sorted((text(each.name), attribute_text(op, each)) for each in node.attribute))
        attrs = self.attributes[key]
        if op == "EPContext":
            target = attrs.get("source") or op
            placement = Placement(target, name or attrs.get("partition_name") or f"{target}#{index}", None, None)
            return Statement(op, inputs, outputs, {}, None, placement)
        if attrs:
            inputs += scope.keys(dict.fromkeys(scopes.captured_names(node)))
        return Statement(op, inputs, outputs, attrs, original_name(name) or None)

    def _add(self, scope: Scope, index: int, node: Any, statement: Statement, results: Sequence[Value]) -> Node:
        for position, name in enumerate(node.output):
            if name:
                self.tensors.define(scope, name, results[position] if position < len(results) else Value())
        added = self.builder.add(scope.function, index, statement)
        if (path := module_path(node)) is not None:
            added.path = path
            self.noted.add(added)
        elif added.operands:  # the exporter's optimiser leaves no note on the nodes that it makes
            added.path = producer(added.operands[0]).path
        self.operators.append(added)
        return added

    def _call(self, scope: Scope, index: int, node: Any, statement: Statement) -> None:
        function = self.functions[key := scopes.callee(node)]
        if key not in self.callees:
            name = statement.op if statement.op not in self.graph.inputs else f"{statement.op}#{len(self.callees)}"
            self.callees[key] = name, Inference(function.opset_import or self.model.opset_import)
            self.builder.begin(name, ())
        given = {each.name: each for each in (*getattr(function, "attribute_proto", ()), *node.attribute)}
        inner = Scope(*self.callees[key], scope.depth + 1, attributes=given, prefix=f"_inlfunc_{statement.op}_")
        arguments = [*statement.inputs, *[None] * len(function.input)]
        self.aliases.update(zip(map(inner.key, function.input), arguments, strict=False))
        first = len(self.operators)
        self._inline(scope, index, node, statement, self._nodes(inner, function.node, function.output), first)

    def _control(self, scope: Scope, index: int, node: Any, statement: Statement, operands: Operands) -> None:
        control, first = Control(node, operands, self.is_steady), len(self.operators)
        # An unnamed node goes by its result, since that, unlike its index, is the same in the compiled model.
        title = statement.name or f"{statement.op}({text(node.output[0]) if node.output else index})"
        returned: dict[str, list[Hashable]] = {}
        for attribute, body in scopes.subgraphs(node):
            function = f"{scope.function + '.' if scope.depth else ''}{title}.{text(attribute)}"
            if function in self.graph.inputs and scope.attributes is None:
                function += f"#{index}"
            own, start = scopes.defined_names(body), len(self.operators)
            inner = replace(scope, function=function, depth=scope.depth + 1, outer=scope, own=own)
            returned[attribute] = self._body(inner, body, control.arguments())
            if control.taken not in (None, attribute):
                self.graph.unreachable.update(self.operators[start:])
        if control.taken:
            self._inline(scope, index, node, statement, returned[control.taken], first)
            return
        values = [[self.tensors.get(key, Value()) for key in keys] for keys in returned.values()]
        self.is_steady &= control.was_steady(values)
        statement.inputs = [*statement.inputs, *[key for keys in returned.values() for key in keys]]
        added = self._add(scope, index, node, statement, control.results(values))
        self.graph.bodies[added] = self.operators[first:-1]

    def _inline(
        self, scope: Scope, index: int, node: Any, statement: Statement, returned: list[Hashable], first: int
    ) -> None:
        """List a node whose body was added from `operators[first]` on, and let the body's results stand for its own."""
        added = self._add(scope, index, node, statement, [self.tensors.get(key, Value()) for key in returned])
        self.graph.inlined.add(added)
        self.graph.bodies[added] = self.operators[first:-1]
        inside = set(self.graph.bodies[added])
        for key, inner_key, result in zip(statement.outputs, returned, self.graph.results(added), strict=False):
            if key is not None:
                self.aliases[key] = inner_key
                if (value := self.builder.values.get(inner_key)) and producer(value) in inside:
                    value.tensor = result.tensor
                result.tensor = None

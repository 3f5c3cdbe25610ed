"""An exported program as one graph, with its delegates, blocks and branches inlined.

A key from `lineage` is unique only within one branch, so `Node.tensor` and `Node.origins` have the branch after it.
"""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

from opmap import limits
from opmap.formats.pt2 import metadata, schema
from opmap.formats.pt2.schema import (
    Body,
    DamagedError,
    SerialisedNode,
    Subgraph,
    Symbol,
    Tensor,
    Value,
    Word,
    leaves,
    value_of,
)
from opmap.formats.pt2.text import render, statement
from opmap.graph import ON_HOST, Graph, Node, Placement, TensorType

MAIN = "forward"

# Arithmetic on sizes, assertions and memory plans, none of which computes on tensors.
_BOOKKEEPING = re.compile(
    r"_?operator\.|math\.|builtins\.|torch\.sym_|aten\.(_functional)?_?(sym_|assert_)|memory\.alloc"
)


def is_block(op: str) -> bool:
    """Whether an operator only runs its body once, as `with torch.no_grad():` does."""
    return op.startswith(("wrap", "hints_wrapper", "invoke_subgraph", "tag_activation_checkpoint"))


def is_control(op: str) -> bool:
    return op in ("cond", "while_loop", "map_impl", "scan", "associative_scan")


@dataclass
class _Frame:
    """One graph of the file."""

    body: Body
    function: str = MAIN
    placement: Placement = ON_HOST
    branch: str = ""
    block: str | None = None  # the key of the outermost block
    values: dict[str, Node] = field(default_factory=dict)

    def type_of(self, value: Value) -> TensorType | None:
        meta = self.body.tensor_values.get(value.name) if isinstance(value, Tensor) else None
        return meta.type() if meta else None


class Inliner:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.labels: dict[Node, str] = {}  # how other lines refer to a value
        self.ids = Counter[tuple[str, str]]()
        self.numbers: dict[tuple[str, str], int] = {}

    def run(self, program: schema.Program) -> Graph:
        self.graph.outputs[MAIN] = self._program(program, _Frame(program.graph_module.graph), None)
        self.graph.inputs[MAIN] = [node for node in self.graph.nodes if node.kind == "input"]
        return self.graph

    def _program(self, program: schema.Program, frame: _Frame, arguments: list[Node] | None) -> list[Node]:
        """`arguments` are a delegate's. Its weights are its own."""
        specs, given = program.graph_module.signature.input_specs, iter(arguments or ())
        if len(specs) != len(frame.body.inputs):
            raise DamagedError(f"its signature has {len(specs):,} inputs, and its graph {len(frame.body.inputs):,}")
        for spec, value in zip(specs, map(value_of, frame.body.inputs), strict=True):
            if isinstance(value, Tensor):
                is_input = "user_input" in spec
                node = next(given, None) if is_input else None
                if node is None:
                    node = Node("input" if is_input else "constant", value.name if is_input else "")
                    node.type, node.function, self.labels[node] = frame.type_of(value), frame.function, value.name
                    self.graph.add(node)
                frame.values[value.name] = node
        return self._body(frame)

    def _body(self, frame: _Frame) -> list[Node]:
        for call in frame.body.nodes:
            self._call(call, frame)
        return self._tensors([value_of(output) for output in frame.body.outputs], frame)

    def _tensors(self, value: Value, frame: _Frame) -> list[Node]:
        try:
            return [frame.values[leaf.name] for leaf in leaves(value) if isinstance(leaf, Tensor)]
        except KeyError as error:
            raise DamagedError(f"{frame.function} uses the tensor {error}, which nothing before defines") from None

    def _call(self, call: SerialisedNode, frame: _Frame) -> None:
        if len(self.graph.lines) >= limits.OPERATORS:
            raise DamagedError(f"it has more than the limit of {limits.OPERATORS:,} operators")
        op, values = metadata.operator_name(call.target), [value_of(argument.arg) for argument in call.inputs]
        operands, subgraphs = self._tensors(values, frame), [value for value in values if isinstance(value, Subgraph)]
        outputs = leaves([value_of(output) for output in call.outputs])
        name = call.name or self._name(call, op, frame)
        keys = metadata.lineage(name, op, call.metadata)
        tensors = [output for output in outputs if isinstance(output, Tensor)]
        if op == "executorch_call_delegate":
            results = self._delegate(call, values, operands, frame)
        elif subgraphs and is_block(op):
            results = self._inline(replace(frame, block=frame.block or keys[0]), subgraphs[0].graph, operands)
        elif subgraphs and is_control(op):
            arms = [self._arm(op, arm, f"{keys[-1]} {index}", operands, frame) for index, arm in enumerate(subgraphs)]
            self._write(Node("structure", op, id=self._id(name, frame)), call, values, outputs, frame)
            results = [
                self.graph.add(Node("structure", op, [*(n for arm in arms for n in arm[i : i + 1]), *operands[:1]]))
                for i in range(len(tensors))
            ]
            for index, (result, tensor) in enumerate(zip(results, tensors, strict=True)):
                result.type, self.labels[result] = frame.type_of(tensor), f"{name}[{index}]" if tensors[1:] else name
        else:
            node = Node("structure" if _BOOKKEEPING.match(op) else "operator", op, operands, id=self._id(name, frame))
            self._describe(node, call, values, keys, frame)
            self._write(node, call, values, outputs, frame)
            results = self._results(node, outputs, frame)
        if len(results) < len(tensors):
            raise DamagedError(f"{name} has {len(tensors):,} results, and its body gives {len(results):,}")
        # A delegate returns the buffers that it changes before its results.
        frame.values.update(zip([tensor.name for tensor in tensors[::-1]], results[::-1], strict=False))

    def _name(self, call: SerialisedNode, op: str, frame: _Frame) -> str:
        """What the node was called before it was saved: as its result, or else as its operator."""
        only = value_of(call.outputs[0]) if len(call.outputs) == 1 else None
        if isinstance(only, Tensor | Symbol):
            return only.name
        base = op.split(".")[1] if "." in op else op
        number = int(base in ("max", "min"))  # Python's own names are never taken as they are
        number = max(number, self.numbers.get((frame.function, base), 0))
        while self.ids[frame.function, name := f"{base}_{number}" if number else base]:
            number += 1
        self.numbers[frame.function, base] = number + 1
        return name

    def _id(self, name: str, frame: _Frame) -> str:
        """Blocks and delegates have names of their own, which may be taken."""
        unique = name
        while self.ids[frame.function, unique]:
            unique = f"{name}_{self.ids[frame.function, name]}"
            self.ids[frame.function, name] += 1
        self.ids[frame.function, unique] += 1
        return unique

    def _describe(self, node: Node, call: SerialisedNode, values: list[Value], keys: list[str], frame: _Frame) -> None:
        if values and isinstance(values[0], Word) and "." not in node.op:  # a wrapper, such as auto_functionalized
            node.op = metadata.operator_name(values[0].text)
        node.attrs = {
            argument.name or str(index): render(value, lambda _: "?")
            for index, (argument, value) in enumerate(zip(call.inputs, values, strict=True))
            if value is not None and not any(isinstance(leaf, Tensor | Subgraph) for leaf in leaves(value))
        }
        node.placement, node.function, node.refusal = frame.placement, frame.function, call.metadata.refusal or None
        node.name, node.location = metadata.module_path(call.metadata), metadata.location(call.metadata.stack_trace)
        node.path = metadata.modules(call.metadata)
        # All that is made from a block is recorded as made from the block itself; its stack trace says from which node.
        node.tensor = (f"{frame.block} {keys[0].partition(' ')[0]}" if frame.block else keys[0]) + frame.branch
        inner = metadata.traced_node(call.metadata.stack_trace)
        node.origins = tuple(key + frame.branch for key in (*keys, *[f"{key} {inner}" for key in keys if inner]))
        self.graph.add(node)

    def _results(self, node: Node, outputs: list[Value], frame: _Frame) -> list[Node]:
        if len(outputs) == 1:
            node.type, self.labels[node] = frame.type_of(outputs[0]), node.id
            return [node]
        results = []
        for index, output in enumerate(outputs):
            if isinstance(output, Tensor):
                results.append(self.graph.add(Node("projection", str(index), [node], type=frame.type_of(output))))
                self.labels[results[-1]] = f"{node.id}[{index}]"
        return results

    def _write(
        self, node: Node, call: SerialisedNode, values: list[Value], outputs: list[Value], frame: _Frame
    ) -> None:
        def label(value: Tensor | Symbol) -> str:
            return self.labels.get(frame.values[value.name], value.name) if isinstance(value, Tensor) else value.name

        arguments = [(argument.name, value) for argument, value in zip(call.inputs, values, strict=True)]
        node.line = len(self.graph.lines)
        text = statement(node, arguments, [frame.type_of(output) for output in outputs], label)
        self.graph.lines.append(f"  {text}" if frame.placement.region else text)
        if node.kind != "operator" and any(outputs):  # assertions are too many to list, and nothing refers to them
            self.graph.glue[node.line] = frame.function

    def _delegate(self, call: SerialisedNode, values: list[Value], operands: list[Node], frame: _Frame) -> list[Node]:
        if not values or not isinstance(values[0], str):
            raise DamagedError("a delegate call has no lowered module")
        lowered = schema.parse(values[0], schema.Lowered)
        target = lowered.backend_id.removesuffix("Backend").replace("EthosU", "Ethos-U").lower() or "backend"
        region = self._id(_within(frame, call.inputs[0].name), _Frame(frame.body))
        self.graph.lines.append(f"{region}:")
        body = lowered.original_module.graph_module.graph
        inner = replace(frame, body=body, placement=Placement(target, region, None, None), values={})
        return self._program(lowered.original_module, inner, operands)

    def _arm(self, op: str, arm: Subgraph, key: str, operands: list[Node], frame: _Frame) -> list[Node]:
        inner = replace(frame, function=_within(frame, arm.name), branch=f"{frame.branch} in {key}", block=None)
        if op != "cond":  # a loop's body sees slices and earlier results, not the operands themselves
            joined = self.graph.add(Node("structure", op, operands))
            types = [replace(frame, body=arm.graph).type_of(value_of(given)) for given in arm.graph.inputs]
            operands = [self.graph.add(Node("structure", op, [joined], type=type_)) for type_ in types if type_]
        return self._inline(inner, arm.graph, operands)

    def _inline(self, frame: _Frame, body: Body, operands: list[Node]) -> list[Node]:
        names = [value.name for value in map(value_of, body.inputs) if isinstance(value, Tensor)]
        return self._body(replace(frame, body=body, values=dict(zip(names[::-1], operands[::-1], strict=False))))


def _within(frame: _Frame, name: str) -> str:
    return name if frame.function == MAIN else f"{frame.function}.{name}"

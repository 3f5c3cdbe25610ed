"""What a rewrite rule is, and what it can ask and build at the place where it matches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnxscript.rewriter import pattern as patterns

from opmap.formats.onnx.fixing.facts import Facts, Shape
from opmap.formats.onnx.inference import find_schema


@dataclass(frozen=True, eq=False)
class Rule:
    """A replacement that computes the same as a pattern, wherever a condition holds.

    `pattern` is one of:
    - operator types, separated by spaces, or `*` for any. The two functions get the site and the node's inputs.
    - a pattern of ONNX Script's rewriter, such as `lambda op, x, y: op.Mul(x, op.Reciprocal(y))`. They get the site
      and the pattern's variables, by name. Operands of commutative operators match in either order.

    `replacement` returns one value or array for each output of the pattern's last node. It may return None instead,
    for a condition that is easier to state along the way.
    """

    name: str
    summary: str  # what the operators become, such as "a Reshape, as its indices list the data in order"
    pattern: str | Callable[..., Any]
    replacement: Callable[..., Any]
    condition: Callable[..., object] | None = None

    @cached_property
    def matchers(self) -> list[Any]:
        if isinstance(self.pattern, str):
            return []
        return list(patterns.RewriteRule(self.pattern, self.replacement).commute())


def rule(
    name: str, summary: str, pattern: str | Callable[..., Any], condition: Callable[..., object] | None = None
) -> Callable[[Callable[..., Any]], Rule]:
    """Make a Rule of the replacement that this decorates."""
    return lambda replacement: Rule(name, summary, pattern, replacement, condition)


class Site:
    """One match of a pattern. `node` is the one whose outputs are replaced, and `nodes` are all that matched."""

    def __init__(self, facts: Facts, node: ir.Node, nodes: Sequence[ir.Node]) -> None:
        self.facts, self.node, self.nodes = facts, node, list(nodes)
        self.opset: int = facts.model.opset_imports.get("", 1)
        self.op = Builder(facts)
        self.bounds: dict[ir.Value, tuple[float, float]] = {}

    def constant(self, value: ir.Value | None) -> Any:
        """The array, if the value is the same in every run. It may be computed from weights and static shapes."""
        return self.facts.constant(value)

    def shape(self, value: ir.Value) -> Shape | None:
        """With the sizes of `--dimension`. A size that is not static is its name, or None."""
        return self.facts.shape(value)

    def static_shape(self, value: ir.Value) -> tuple[int, ...] | None:
        return self.facts.static_shape(value)

    def dtype(self, value: ir.Value) -> Any:
        """NumPy's type, or None if it is unknown."""
        return value.dtype.numpy() if value.dtype else None

    def attribute(self, name: str, default: Any = None, node: ir.Node | None = None) -> Any:
        attribute = (node or self.node).attributes.get(name)
        return default if attribute is None else attribute.value

    def assume(self, value: ir.Value, low: float, high: float) -> None:
        """State a range that the condition has established for an operand. The proof draws it from that range."""
        self.bounds[value] = low, high


class Builder:
    """Makes the replacement's nodes: `op.Reshape(x, [1, -1])`, or `op.Split(x, sizes, axis=1, _outputs=2)`.

    Arrays, numbers and lists become constants. Numbers and lists take the type of an operand that must have the same.
    Each result has its type and shape, so far as they can be inferred. Attributes that are None are left out.
    """

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.nodes: list[ir.Node] = []

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        return partial(self.call, op_type)

    def constant(self, content: Any, dtype: Any = None) -> ir.Value:
        """A new weight. Python's floats are float32 by default."""
        array = np.asarray(content, dtype)
        if dtype is None and not isinstance(content, np.ndarray | np.generic) and array.dtype.kind in "fi":
            array = array.astype(np.float32 if array.dtype.kind == "f" and array.size else np.int64)
        tensor = ir.Tensor(array if array.flags.c_contiguous else array.copy())
        return ir.Value(type=ir.TensorType(tensor.dtype), shape=ir.Shape(array.shape), const_value=tensor)

    def call(self, op_type: str, /, *inputs: Any, _outputs: int = 1, _domain: str = "", **attributes: Any) -> Any:
        schema = find_schema(op_type, self._facts.model.opset_imports.get(_domain, 1), _domain)
        formals = [each.type_str for each in schema.inputs] if schema else []
        variables = [formals[min(at, len(formals) - 1)] if formals else None for at in range(len(inputs))]
        pairs = list(zip(variables, inputs, strict=True))
        types = {name: each.dtype.numpy() for name, each in pairs if name and isinstance(each, ir.Value) and each.dtype}
        operands = [self._operand(each, types.get(name)) for name, each in pairs]
        given = {name: value for name, value in attributes.items() if value is not None}
        node = ir.node(op_type, operands, given, domain=_domain, num_outputs=_outputs)
        self.nodes.append(node)
        if schema:
            self._infer(schema, node)
        return node.outputs[0] if _outputs == 1 else list(node.outputs)

    def _operand(self, given: Any, dtype: Any) -> ir.Value | None:
        if given is None or isinstance(given, ir.Value):
            return given
        return self.constant(given, None if isinstance(given, np.ndarray | np.generic) else dtype)

    def _infer(self, schema: Any, node: ir.Node) -> None:
        operands = {f"input{at}": value for at, value in enumerate(node.inputs) if value is not None}
        if not all(value.type for value in operands.values()):
            return
        names = [f"input{at}" if value is not None else "" for at, value in enumerate(node.inputs)]
        proto = onnx.helper.make_node(node.op_type, names, [f"output{at}" for at in range(len(node.outputs))])
        proto.attribute.extend(map(ir.serde.serialize_attribute, node.attributes.values()))
        types = {name: self._facts.type_proto(value) for name, value in operands.items()}
        small = {name: self._facts.small_constant(value) for name, value in operands.items()}
        contents = {name: onnx.numpy_helper.from_array(array) for name, array in small.items() if array is not None}
        try:
            found = onnx.shape_inference.infer_node_outputs(schema, proto, types, contents)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
            return  # the proof will refuse a node that is invalid
        for name, value in zip(proto.output, node.outputs, strict=True):
            if name in found:
                value.type = ir.serde.deserialize_type_proto_for_type(found[name])
                value.shape = ir.serde.deserialize_type_proto_for_shape(found[name])

"""What a rewrite rule is, and what it can ask at the place where it matches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import onnx
import onnx_ir as ir
from onnxscript.rewriter import pattern as patterns

from opmap.formats.onnx.fixing.builder import Builder, DoesNotApplyError, require
from opmap.formats.onnx.fixing.facts import Facts, Shape, operator_name

Pattern = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Rule:
    """A replacement that computes the same as a pattern, wherever a condition holds.

    `pattern` is one of:
    - operator types, separated by spaces, or `*` for any. One of another domain is written `com.microsoft.Gelu`.
      The replacement gets the site and the node's inputs.
    - patterns of ONNX Script's rewriter, such as `lambda op, x, y: op.Mul(x, op.Reciprocal(y))`. The replacement gets
      the site and the pattern's variables, by name. Operands of commutative operators match in either order.

    `replacement` states the condition with `require`, and with those questions to the site that insist on an answer.
    It returns one value or array for each output of the pattern's last node, or None for one that must be unused.
    """

    name: str
    summary: str  # what the operators become, such as "a Reshape, as it lists the data in order"
    pattern: str | tuple[Pattern, ...]
    replacement: Callable[..., Any]

    @cached_property
    def matchers(self) -> list[Any]:
        if isinstance(self.pattern, str):
            return []
        return [each for pattern in self.pattern for each in patterns.RewriteRule(pattern, self.replacement).commute()]

    @cached_property
    def ops(self) -> frozenset[str]:
        return frozenset(self.pattern.split() if isinstance(self.pattern, str) else ())


def rule(name: str, summary: str, *pattern: Any) -> Callable[[Callable[..., Any]], Rule]:
    """Make a Rule of the replacement that this decorates."""
    given = " ".join(pattern) if isinstance(pattern[0], str) else pattern
    return lambda replacement: Rule(name, summary, given, replacement)


class Site:
    """One match of a pattern. `node` is the one whose outputs are replaced, and `nodes` are all that matched.

    Sizes are those of `--dimension`. A question whose answer is not known raises DoesNotApplyError, unless it says so.
    """

    def __init__(self, facts: Facts, node: ir.Node, nodes: Sequence[ir.Node]) -> None:
        self.facts, self.node, self.nodes = facts, node, list(nodes)
        self.name, self.result = operator_name(node), node.outputs[0]
        self.op = Builder(facts)
        self.bounds: dict[ir.Value, tuple[float, float]] = {}

    def constant(self, value: ir.Value | None) -> Any:
        """The array of a value that is the same in every run. It may be computed from weights and static shapes."""
        return _known(self.facts.constant(value))

    def shape(self, value: ir.Value) -> Shape | None:
        """None if the rank is unknown. A size that is not static is its name, or None."""
        return self.facts.shape(value)

    def sizes(self, value: ir.Value) -> list[int]:
        """The static shape of a tensor that is not empty."""
        shape = self.facts.static_shape(value)
        require(shape is not None and 0 not in shape)
        return list(shape or ())

    def rank(self, value: ir.Value) -> int:
        return len(_known(self.facts.shape(value)))

    def size(self, value: ir.Value, axis: int) -> int:
        size = _known(self.facts.shape(value))[axis]
        require(isinstance(size, int) and size > 0)
        return int(size)

    def dtype(self, value: ir.Value) -> Any:
        """NumPy's type."""
        return _known(value.dtype).numpy()

    def argument(self, name: str, default: Any = None, node: ir.Node | None = None) -> Any:
        """An attribute, or the constant input that has taken its place in a later opset, as numbers and lists."""
        node = node or self.node
        if (attribute := node.attributes.get(name)) is not None:
            return list(attribute.value) if isinstance(attribute.value, tuple) else attribute.value
        if (schema := self.facts.schema(node)) is None:
            return default
        for formal, value in zip(schema.inputs, node.inputs, strict=False):
            if formal.name == name and value is not None:
                return self.constant(value).tolist()
        if name in schema.attributes and (standard := schema.attributes[name].default_value).type:
            found = onnx.helper.get_attribute_value(standard)
            return found.decode() if isinstance(found, bytes) else found
        return default

    def again(self, *inputs: Any, **changes: Any) -> list[ir.Value]:
        """The results of a copy of the node, with its first inputs, and any arguments by name, replaced."""
        node = self.node
        arguments = {**node.attributes, "_domain": node.domain, "_outputs": len(node.outputs), **changes}
        made = self.op.call(node.op_type, *inputs, *node.inputs[len(inputs) :], **arguments)
        return made if isinstance(made, list) else [made]

    def absorb(self, value: ir.Value, ops: str) -> ir.Node:
        """Extend the match to the node that makes an operand, which must be of one of these types."""
        node = _known(value.producer())
        require(operator_name(node) in ops.split())
        self.nodes.append(node)
        return node

    def assume(self, value: ir.Value, low: float, high: float) -> None:
        """State a range that the condition has established for an operand. The proof draws it from that range."""
        self.bounds[value] = low, high


def _known(answer: Any) -> Any:
    if answer is None:
        raise DoesNotApplyError
    return answer

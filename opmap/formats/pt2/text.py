"""A node as one line of the listing."""

from collections.abc import Callable, Sequence

from opmap.formats.pt2.schema import Subgraph, Symbol, Tensor, Value, Word, leaves
from opmap.graph import Node, TensorType

Label = Callable[[Tensor | Symbol], str]

_MOST_TYPES = 4


def statement(node: Node, arguments: Sequence[tuple[str, Value]], types: list[TensorType | None], label: Label) -> str:
    shown = []
    for name, value in arguments:
        if value is not None:
            is_operand = not name or any(isinstance(leaf, Tensor) for leaf in leaves(value))
            shown.append(render(value, label) if is_operand else f"{name}={render(value, label)}")
    results = [_type(type_) for type_ in types if type_]
    if len(results) > _MOST_TYPES:
        results[_MOST_TYPES:] = ["..."]
    return f"{node.id}{': ' if results else ''}{', '.join(results)} = {node.op}({', '.join(shown)})"


def render(value: Value, label: Label) -> str:
    if isinstance(value, list):
        return f"[{', '.join([render(item, label) for item in value])}]"
    if isinstance(value, Tensor | Symbol):
        return label(value)
    if isinstance(value, Subgraph):
        return value.name
    return value.text if isinstance(value, Word) else repr(value)


def _type(tensor: TensorType) -> str:
    return f"{tensor.dtype}[{','.join('?' if size is None else str(size) for size in tensor.shape or ())}]"

"""What a name can stand for while a module is inlined."""

from dataclasses import dataclass, field
from typing import NamedTuple

from opmap.formats.relax.expressions import Leaf, Static, Type
from opmap.formats.relax.statements import Function
from opmap.graph import Node, Placement


@dataclass
class Scope:
    """One call of a function. `placement` is that of the operators in it."""

    function: str
    placement: Placement
    outer: "Scope | None" = None
    values: dict[str, "Value"] = field(default_factory=dict)


class Closure(NamedTuple):
    function: Function
    scope: Scope | None


@dataclass
class Buffer:
    """A tensor that a module allocates, once it is lowered so far, for a kernel to fill."""

    type: Type | None
    content: "Value | None" = None


Value = Node | Static | Closure | Buffer | list["Value"]


def device_of(declared: Type | None) -> str | None:
    while isinstance(declared, list):
        declared = declared[0] if declared else None
    return declared.device if declared else None


def static_text(value: Value) -> str | None:
    if isinstance(value, list) and value and all(isinstance(part, Static) for part in value):
        return f"[{', '.join([part.text for part in value if isinstance(part, Static)])}]"
    return value.text if isinstance(value, Static) else None


def type_constants(arguments: list[Value], types: list[Type]) -> None:
    """A constant is printed without its type, but the parameter that takes it has one."""
    for argument, declared in zip(arguments, types, strict=False):
        if isinstance(argument, Node) and argument.kind == "constant" and isinstance(declared, Leaf):
            argument.type = argument.type or declared.tensor

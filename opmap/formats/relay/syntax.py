"""A parsed Relay function. It is flat: every operand is an atom, which is a name or a constant's text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from opmap import limits

Kind = Literal["call", "tuple", "projection", "atom", "free", "function", "branch"]


@dataclass(slots=True, eq=False)
class Statement:
    """`name` is what the value is bound to: a variable, or a word such as `return` where the text gives none."""

    name: str
    kind: Kind
    op: str  # the callee, a projection's index, a free variable's type, `if` or `match`
    atoms: Sequence[str]
    attrs: Mapping[str, str]
    comments: str | None
    offset: int
    line: int
    blocks: Sequence["Function"] = ()  # a function, or the arms of a branch


@dataclass(slots=True, eq=False)
class Function:
    """Also an arm of a branch, whose parameters are the variables of its pattern."""

    owner: str  # the name of the global function that it is or lies in
    offset: int
    lines: range = range(0)
    parameters: list[tuple[str, str, str | None]] = field(default_factory=list)  # name, type and device
    attrs: Mapping[str, str] = field(default_factory=dict)
    body: list[Statement] = field(default_factory=list)  # the last statement gives the result

    def walk(self) -> Iterator[Statement]:
        """Its statements, and those of all that it encloses."""
        pending = [self]
        while pending:
            for statement in pending.pop().body:
                pending += statement.blocks
                yield statement


def inlined_size(functions: Mapping[str, Function]) -> int:
    """The most operators that one of the global functions has once its calls are inlined, without inlining them."""
    named = dict(functions)
    named.update(
        (s.name, s.blocks[0]) for function in functions.values() for s in function.walk() if s.kind == "function"
    )
    sizes: dict[Function, int] = {}

    def size(function: Function, depth: int) -> int:
        if function not in sizes and depth <= limits.NESTING:
            sizes[function] = total = 0  # which ends a recursion
            for statement in function.body:
                if statement.kind == "call":
                    total += size(named[statement.op], depth + 1) if statement.op in named else 1
                elif statement.kind == "branch":
                    total += sum(size(arm, depth + 1) for arm in statement.blocks)
            sizes[function] = total
        return sizes.get(function, 0)

    return max(size(function, 0) for function in functions.values())

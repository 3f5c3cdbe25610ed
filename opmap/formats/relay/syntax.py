"""A parsed Relay function. It is flat: every operand is an atom, which is a name or a constant's text."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from opmap.graph.analyses import post_order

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
        """Its statements, and those of all that it encloses. The parser limits their nesting."""
        for statement in self.body:
            yield statement
            for block in statement.blocks:
                yield from block.walk()


def inlined_size(functions: Mapping[str, Function]) -> tuple[int, int]:
    """The most operators, and statements, that a global function has once its calls are inlined."""
    named = dict(functions)
    named.update(
        (s.name, s.blocks[0]) for function in functions.values() for s in function.walk() if s.kind == "function"
    )

    def callees(function: Function) -> list[Function]:
        arms = [arm for s in function.body if s.kind == "branch" for arm in s.blocks]
        return arms + [named[s.op] for s in function.body if s.kind == "call" and s.op in named]

    operators, statements = Counter[Function](), Counter[Function]()
    for function in post_order([*functions.values()], callees):  # a recursive call is not inlined, and counts as none
        own, inner = sum(s.kind == "call" and s.op not in named for s in function.body), callees(function)
        operators[function] = own + sum(operators[callee] for callee in inner)
        statements[function] = len(function.body) + sum(statements[callee] for callee in inner)
    return max(operators.values()), max(statements.values())

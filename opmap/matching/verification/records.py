"""What verification is given: by a compiler, the rewrites that it knows, and by a matcher, the differences."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from opmap.graph import Node, TensorType

SIZE, SCALAR = "the result's shape", "a scalar operand"  # checked like attributes


class Rewrite(NamedTuple):
    """One way to replace an operator. It explains a loss only if all that it makes has appeared."""

    makes: frozenset[str]
    beside: str | None = None  # an operator that must be an operand or a user, or "" for a constant


class Conversion(NamedTuple):
    """An operator such as a transpose, which passes drop only where it has no effect or another undoes it."""

    op: str
    has_effect: Callable[[Node, TensorType | None], bool]  # surely, given its operand's type
    merges_with: frozenset[str]
    absorbed_by: frozenset[str]  # attributes of other operators


class KnownRewrites(NamedTuple):
    """What a compiler's passes can do to a model, beyond its format's `Rules`."""

    # Whether the operators that went and came show a rewrite after which only the attributes in `defaults` compare.
    is_overhaul: Callable[[set[str], set[str]], bool]
    becomes: dict[str, list[Rewrite]]
    # Whether an operator can leave no trace, given its operands' and users' operators, with "" for a constant.
    can_vanish: Callable[[Node, set[str]], bool]
    # An attribute, as `NAME` or `OPERATOR:NAME`, to the operators whose rewriting can change it.
    changed_with: dict[str, frozenset[str]]
    unchecked: frozenset[str]  # attributes that a pass may change by itself
    defaults: dict[str, str]  # of attributes that an operator keeps when it becomes another of its family
    # Of other attributes that the printer may omit, as `NAME` or `OPERATOR:NAME`. "?" equals any value.
    omitted: dict[str, str]
    conversions: tuple[Conversion, ...]
    movable: frozenset[str]  # operators that a pass may move past others


class Rewired(NamedTuple):
    """A source operator whose partner reads another value in place of an operand."""

    user: Node
    operand: Node
    instead: list[Node]  # the source's values that the other one is paired with


class Differences(NamedTuple):
    """What a matcher found, for the operators that the model's results need."""

    pairs: list[tuple[Node, Node]]  # a source operator and the partitioned one that it was taken for
    lost: list[Node]  # source operators with no partner
    gained: list[Node]  # partitioned ones
    constant: Collection[Node]  # of both graphs; folding may do anything to these
    rewired: list[Rewired]

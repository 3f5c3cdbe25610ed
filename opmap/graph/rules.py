"""What the core needs to know of a format's operators. Each format passes it in, as `Graph.rules`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from opmap.graph import Node
from opmap.graph.macs import Costs


@dataclass(frozen=True)
class Rules:
    """What a format's compilers do to operators, as data for matching. Anything may be left empty."""

    # Operators that are rewritten into one another, each to the name of its family.
    aliases: Mapping[str, str] = field(default_factory=dict)
    # Attributes that a rewrite may change.
    volatile: frozenset[str] = frozenset()
    # Markers that return their first operand and generate no code.
    annotations: frozenset[str] = frozenset()
    # Operators that a compiler may add on its own, and those that it may drop as having no effect.
    insertable: frozenset[str] = frozenset()
    removable: frozenset[str] = frozenset()
    commutative: frozenset[str] = frozenset()
    # Operators that may vanish into a neighbour, each to the neighbours that can absorb it.
    folds_into_consumer: Mapping[str, frozenset[str]] = field(default_factory=dict)
    folds_into_producer: Mapping[str, frozenset[str]] = field(default_factory=dict)
    # Operators of which a run, each with one operand that is no constant, may be merged into one.
    mergeable: frozenset[str] = frozenset()
    # Operators that may be decomposed, each to the operators that its parts can be.
    lowerings: Mapping[str, frozenset[str]] = field(default_factory=dict)
    # Operators that no compiler invents or drops; they tell two models apart.
    landmarks: frozenset[str] = frozenset()
    # Operators that read only their operand's shape. If there are any, the compiler also folds constants.
    shape_readers: frozenset[str] = frozenset()
    # Operators whose result differs from run to run, and which are thus neither folded nor merged.
    random: frozenset[str] = frozenset()
    # Operators that may use a model's variables or tables, which outlast an inference.
    stateful: frozenset[str] = frozenset()
    # Operators for which `opmap fix` has a rewrite of their own, and not only one for any rank or type.
    rewritable: frozenset[str] = frozenset()
    # A value's name in the file. Only a format whose models can be cut into parts has it.
    tensor_name: Callable[[Node], str | None] | None = None
    # The formulas for operators' multiply-accumulates, and the roles that analysis tells apart.
    macs: Costs = field(default_factory=Costs)

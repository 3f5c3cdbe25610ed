"""One operator with all that a model of its own needs, in no format's terms. `opmap probe` varies it.

A format that can be probed has a package `variants`, which fits `Variants`. Arrays are NumPy's.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from opmap.inputs import Input

if TYPE_CHECKING:
    from opmap.formats.subgraphs import Subgraphs

Shape = tuple[int, ...]
# A parameter is an operand that acts as an attribute, such as an axis or the amounts to pad by.
OperandRole = Literal["data", "weights", "bias", "indices", "parameter"]

OPTIMISED_AWAY = "alone, it is optimised away"  # a prober's reason, if no target is left with the operator


class UncutError(Exception):
    """An operator cannot stand alone, for the reason given."""


class InvalidError(Exception):
    """A variant is no valid model, or does nothing."""


class Quantisation(NamedTuple):
    scale: Any
    zero_point: Any
    axis: int = 0  # along which there is more than one scale
    block: int = 0  # how many elements along the axis share a scale, if it is quantised in blocks


class ElementType(NamedTuple):
    """A type for an operator's data. A quantised one has its own for the weights and the bias."""

    dtype: str
    weights: str | None = None
    bias: str | None = None

    @property
    def is_quantised(self) -> bool:
        return self.weights is not None


@dataclass(frozen=True, eq=False)
class Operand:
    """An input or a result."""

    name: str  # the schema's, not the model's
    role: OperandRole
    dtype: str  # as it is stored
    shape: Shape  # with an example for each symbolic size
    symbolic: frozenset[int] = frozenset()  # axes
    quantisation: Quantisation | None = None
    is_constant: bool = False
    values: Any = None  # a constant's, or an example of a computed parameter's; None where they are to be made up
    shares_type: bool = False  # whether it changes with the operator's element type
    is_optional: bool = False
    is_variable: bool = False  # state that the operator keeps between runs
    span: tuple[float, float] = (-4.0, 4.0)  # the range of its real values, should it be quantised


@dataclass(frozen=True, eq=False)
class Operation:
    op: str
    attrs: Mapping[str, Any]  # numbers, words and lists, with the defaults filled in
    inputs: tuple[Operand | None, ...]  # None for an optional one that is left out
    results: tuple[Operand, ...]  # with the shapes that they have in the user's model
    choices: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # by attribute, the values in its schema
    types: Sequence[ElementType] = ()  # those to try
    context: Any = None  # what else the format needs to write it

    @property
    def operands(self) -> Iterator[Operand]:
        """The inputs that are there."""
        return (operand for operand in self.inputs if operand)

    @property
    def data(self) -> Operand:
        """The input that the operator works on."""
        return min(self.operands, key=lambda operand: operand.role != "data")

    @property
    def settings(self) -> dict[str, Any]:
        """The attributes and the constant parameters."""
        given = [each for each in self.operands if each.role == "parameter" and each.is_constant]
        return {**self.attrs, **{each.name: each.values.tolist() for each in given}}

    def operand(self, name: str) -> Operand:
        return {each.name: each for each in (*self.results, *self.operands)}[name]

    def with_operand(self, name: str, /, **fields: Any) -> "Operation":
        """A copy in which one input or result is changed."""
        inputs = [replace(each, **fields) if each and each.name == name else each for each in self.inputs]
        results = [replace(each, **fields) if each.name == name else each for each in self.results]
        return replace(self, inputs=tuple(inputs), results=tuple(results))

    def with_setting(self, name: str, value: Any) -> "Operation":
        import numpy as np

        if name in self.attrs:
            return replace(self, attrs={**self.attrs, name: value})
        values = np.array(value, self.operand(name).dtype)
        return self.with_operand(name, values=values, shape=values.shape)

    def with_shape(self, name: str, shape: Sequence[int]) -> "Operation":
        """A copy with other sizes for one input. A constant keeps as many of its values and scales as fit."""
        import numpy as np

        def fitted(array: Any, sizes: Sequence[int]) -> Any:
            if all(new <= old for new, old in zip(sizes, array.shape, strict=True)):
                return array[(*map(slice, sizes), ...)]
            return array[np.ix_(*[np.arange(new) % old for new, old in zip(sizes, array.shape, strict=True)])]

        operand = self.operand(name)
        values = None if operand.values is None else fitted(operand.values, shape)
        if (found := operand.quantisation) and found.scale.size > 1:
            sizes = [shape[found.axis]]
            if found.block:
                sizes = [-(-size // found.block) if axis == found.axis else size for axis, size in enumerate(shape)]
            found = found._replace(scale=fitted(found.scale, sizes), zero_point=fitted(found.zero_point, sizes))
        return self.with_operand(name, shape=tuple(shape), values=values, quantisation=found)


class Place(NamedTuple):
    """Where an operator is in its file."""

    function: str
    position: int


Cutter = Callable[[Place], Operation]  # raises UncutError


class Variants(Protocol):
    """What a format does for `opmap probe`."""

    SUFFIX: str

    def open_model(self, model: Input, path: str, places: Sequence[Place], sizes: Mapping[str, int]) -> Cutter:
        """Prepare to cut out these operators. `sizes` are those that the build gives to symbolic dimensions."""

    def open_subgraphs(self, model: Input, path: str, sizes: Mapping[str, int]) -> "Subgraphs[Any]":
        """Prepare to cut out several operators together."""

    def scales(self, model: Input, path: str) -> Iterator[tuple[Place, str, Any]]:
        """Each quantisation scale, with the operator that uses it and the name of the quantised tensor."""

    def follow(self, original: Operation, variant: Operation) -> Operation:
        """Bring in line what an operator states twice, such as a kernel's size and the shape of its weights."""

    def write(self, original: Operation, variant: Operation) -> bytes:
        """A model of the variant alone. Unless it is the original, it is validated, and may raise InvalidError."""

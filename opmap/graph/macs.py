"""The multiply-accumulates of convolutions and matrix products, from their shapes and attributes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Literal, NamedTuple

from opmap.graph.vocabulary import Shape, flag, product, word


class CallShapes(NamedTuple):
    """The attributes and the shapes of one call of an operator."""

    attrs: Mapping[str, str]
    inputs: Sequence[Shape | None]
    outputs: Sequence[Shape | None]

    def shape(self, operand: int | None = None) -> Shape:
        """An operand's shape, or else the first result's. Raises LookupError if the rank is unknown."""
        shape = self.outputs[0] if operand is None else self.inputs[operand]
        if shape is None:
            raise LookupError
        return shape


# A formula returns the factors of the count, so that one symbolic factor makes it unknown and an unused one does not.
# It is no closure, because it is pickled with its graph.
Formula = Callable[[CallShapes], Sequence[int | None]]


# An operator's part in a model. Around a convolution or a product, padding is a prologue and a bias an epilogue.
CostRole = Literal["quantize", "dequantize", "prologue", "epilogue", "activation", "shape-reader"]

_OVERLOAD = re.compile(r"\.\w+$")


class Costs:
    """What analysis needs to know of a format. A row is for some operators, by their full names or their base names.

    `free` matches the whole name of each operator that is known to have no multiply-accumulates. `sizes` are the
    attributes that vary from layer to layer, and seldom decide where an operator goes. `libraries` are the targets
    that run on the host's own processor, by how their names begin in lower case. `base_name` shortens an operator's
    full name to the one in the rows, for a format whose names have namespaces.
    """

    def __init__(
        self,
        *rows: tuple[Formula | CostRole, str],
        free: str = "",
        sizes: str = "",
        libraries: str = "",
        base_name: Callable[[str], str] = str,
    ) -> None:
        self._formulas = {name: formula for formula, names in rows if callable(formula) for name in names.split()}
        self._roles = {name: role for role, names in rows if not callable(role) for name in names.split()}
        self._free, self._calls, self._base_name = free, frozenset[str](), base_name
        self.sizes, self.libraries = set(sizes.split()), tuple(libraries.split())

    def with_free(self, calls: Iterable[str]) -> "Costs":
        """For a model that calls functions of its own, whose bodies are counted in place of the calls."""
        extended = copy(self)
        extended._calls = frozenset(calls)
        return extended

    def role(self, op: str) -> CostRole | None:
        return self._roles.get(op) or self._roles.get(self._base_name(op))

    def known(self, op: str) -> Formula | None:
        """The formula of an operator that is known to multiply and accumulate."""
        formulas = self._formulas
        if op in self._calls:
            return None
        return formulas.get(op) or formulas.get(_OVERLOAD.sub("", op)) or formulas.get(self._base_name(op))

    def is_free(self, op: str) -> bool:
        return op in self._calls or (not self.known(op) and re.fullmatch(self._free, op) is not None)

    def count(self, op: str, call: CallShapes) -> int | None:
        """0 for an operator that is known to have no multiply-accumulates, and None if they cannot be told."""
        if not (formula := self.known(op)):
            return 0 if self.is_free(op) else None
        try:
            return product(formula(call))
        except (LookupError, ValueError, ZeroDivisionError):
            return None


def convolution(
    weight: int = 1,
    data: int = 0,
    transposed: bool = False,
    channels_last: bool = False,
    unshown: Callable[[CallShapes], Shape] | None = None,
) -> Formula:
    """Every weight is used once at each position of the output or, if transposed, of the input.

    `unshown` works out the weights' shape where a dump leaves it out.
    """
    return partial(_convolution, weight, data, transposed, channels_last, unshown)


def _convolution(
    weight: int,
    data: int,
    transposed: bool,
    channels_last: bool,
    unshown: Callable[[CallShapes], Shape] | None,
    call: CallShapes,
) -> Sequence[int | None]:
    layout = word(call.attrs, "data_layout")
    if transposed or flag(call.attrs, "transposed"):
        shape = call.shape(data)
    else:
        shape, layout = call.shape(), word(call.attrs, "out_layout", layout)
    if layout:
        axes = re.findall("[A-Za-z]", layout)
        positions = [size for axis, size in zip(axes, shape, strict=True) if axis not in "Cc"]
    else:
        positions = list(shape)
        # PyTorch allows a convolution with no batch axis.
        del positions[-1 if channels_last else 1 - len(call.inputs[weight] or shape)]
    return [*positions, *(call.inputs[weight] or (unshown(call) if unshown else [None]))]


def matmul(left: int = 0) -> Formula:
    """Each element of the result sums over the left operand's rows."""
    return partial(_matmul, left)


def _matmul(left: int, call: CallShapes) -> Sequence[int | None]:
    is_transposed = flag(call.attrs, "transpose_a", "transA", "adj_x")
    return [*call.shape(), call.shape(left)[-2 if is_transposed else -1]]


def fully_connected(call: CallShapes) -> Sequence[int | None]:
    return [*call.shape(), call.shape(1)[-1]]


def attention(keys_axis: int) -> Formula:
    """Queries by keys, then scores by values. Masked positions are counted too."""
    return partial(_attention, keys_axis)


def _attention(keys_axis: int, call: CallShapes) -> Sequence[int | None]:
    query, key, value = call.shape(0), call.shape(1), call.shape(2)
    return [*query[:-1], key[keys_axis], query[-1] and value[-1] and query[-1] + value[-1]]


def einsum(call: CallShapes) -> Sequence[int | None]:
    terms = (word(call.attrs, "equation") or word(call.attrs, "subscripts")).replace(" ", "").split("->")[0].split(",")
    if len(call.inputs) == 1:
        return [0]
    if len(terms) != 2:  # the count depends on the order of contraction
        raise ValueError
    sizes: Counter[str | int] = Counter()
    for operand, term in enumerate(terms):
        shape = call.shape(operand)
        head, dots, tail = term.partition("...")
        axes: list[str | int] = [*head, *range(len(head + tail) - len(shape) if dots else 0, 0), *tail]
        for axis, size in zip(axes, shape, strict=True):
            if size is None:
                raise LookupError
            sizes[axis] = max(sizes[axis], size)
    return list(sizes.values())


def recurrent(*matrices: int) -> Formula:
    """Every weight is used once for each step of each sequence. An optional matrix that is left out has no type."""
    return partial(_recurrent, matrices)


def _recurrent(matrices: tuple[int, ...], call: CallShapes) -> Sequence[int | None]:
    sizes = [product(shape) for index, shape in enumerate(call.inputs) if index in matrices and shape]
    complete = len(sizes) > 1 and all(sizes)
    return [*call.shape(0)[:-1], sum(filter(None, sizes)) if complete else None]

"""Smaller sizes, another order of axes, and a lower rank.

No schema says which sizes must agree, as a convolution's channels do with its weights'. So sizes that are equal are
changed together in several ways, and the first way that gives a valid model is taken.
"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations, islice
from math import prod
from typing import Any, NamedTuple

import numpy as np

from opmap.formats.operation import Operand, Operation
from opmap.probing.changes.change import Candidate, Change, Kind, Limit
from opmap.probing.changes.settings import AXES, EXTENTS, PADS, with_entry

_MOST_WAYS = 12
_MOST_OPERANDS = 4  # whose sizes are changed, of a concatenation's hundreds


class _Size(NamedTuple):
    """An entry of an operand's shape, or of a setting."""

    owner: str
    position: int
    is_setting: bool = False

    def __str__(self) -> str:
        return f"{self.owner}{'' if self.is_setting else '.shape'}[{self.position}]"


def _tensors(operation: Operation) -> list[Operand]:
    return [operand for operand in operation.operands if operand.role != "parameter"]


def size_trials(operation: Operation) -> Iterator[Candidate]:
    """For each size, the ways to change it. Each belongs to a limit, which is worth trying if the way is valid."""
    sizes = {_Size(each.name, axis): size for each in _tensors(operation) for axis, size in enumerate(each.shape)}
    for name, value in operation.settings.items():
        if name not in (*AXES, *PADS, *operation.choices, "perm") and np.array(value).dtype.kind == "i":
            sizes.update({_Size(name, index, True): size for index, size in enumerate(np.ravel(value).tolist())})
    for operand in _tensors(operation)[:_MOST_OPERANDS]:
        for axis, size in enumerate(operand.shape):
            if size > 1:
                equal = [other for other in sizes if sizes[other] == size and other.owner != operand.name]
                ways = islice(_ways(operation, _Size(operand.name, axis), equal), _MOST_WAYS)
                limits = [Limit(str(way[0]), size, partial(_resizing, way)) for way in dict.fromkeys(ways)]
                # Not 1, which is valid by broadcasting.
                yield [limit.at(size // 2 if size > 3 else 2 * size) for limit in limits]


def _ways(operation: Operation, size: _Size, equal: list[_Size]) -> Iterator[tuple[_Size, ...]]:
    def from_last(each: _Size) -> int:
        return len(operation.operand(each.owner).shape) - each.position

    def is_data(each: _Size) -> bool:
        return not each.is_setting and operation.operand(each.owner).role == "data"

    yield (size, *[each for each in equal if is_data(each) and is_data(size) and from_last(each) == from_last(size)])
    yield (size,)
    yield from ((size, other) for other in equal[: _MOST_WAYS // 2])
    # All of them, but at most one of each owner: its first, and then its last.
    for order in (reversed(equal), equal):
        yield (size, *{other.owner: other for other in order}.values())
    yield from ((size, *pair) for pair in combinations(equal, 2))


def _resizing(sizes: tuple[_Size, ...], most: int) -> Change:
    def apply(operation: Operation) -> Operation:
        variant = operation
        for size in sizes:
            if size.is_setting:
                variant = with_entry(variant, size.owner, size.position, most)
            else:
                shape = list(variant.operand(size.owner).shape)
                shape[size.position] = most
                variant = variant.with_shape(size.owner, shape)
        return _with_fitting_shape(operation, variant)

    text = ", ".join(f"{size}={most}" for size in sizes if not size.is_setting)
    return Change(Kind.SIZE, frozenset(map(str, sizes)), apply, text)


def _target(operation: Operation) -> list[int] | None:
    """For a reshape, the new shape in full."""
    if operation.op.lower() != "reshape" or not any(each.name == "shape" for each in operation.operands):
        return None
    given, wanted = operation.data.shape, operation.operand("shape").values.ravel().tolist()
    wanted = [size or (given[axis] if axis < len(given) else 1) for axis, size in enumerate(wanted)]
    return [size if size > 0 else prod(given) // -prod(wanted) for size in wanted]


def explicit_shape(operation: Operation) -> Iterator[Candidate]:
    """A reshape's new shape as a plain list of sizes, without 0 or -1."""
    if "shape" in operation.settings and (target := _target(operation)) and target != operation.settings["shape"]:
        yield [Change(Kind.FORM, frozenset(["shape"]), lambda each: each.with_setting("shape", _target(each)))]


def _with_fitting_shape(before: Operation, variant: Operation) -> Operation:
    """A reshape must keep the number of elements. Its largest size makes up the difference, or else all do."""
    elements = prod(variant.data.shape)
    if not (target := _target(before)) or prod(target) == elements:
        return variant
    largest = target.index(max(target))
    if elements % (rest := prod(target) // target[largest]):
        target, rest = [1] * len(target), 1
    target[largest] = elements // rest
    return variant.with_setting("shape", target)


def layout_changes(operation: Operation) -> Iterator[Candidate]:
    """Transposing the only input, so that the axis to work along is the last. Many accelerators have no other."""
    data, axis = operation.data, operation.settings.get("axis")
    if len(_tensors(operation)) > 1 or data.is_constant or data.symbolic or np.size(axis) != 1 or axis is None:
        return
    position, last = int(np.ravel(axis)[0]), len(data.shape) - 1
    if not -last - 1 <= position < last or position == -1:
        return

    def apply(operation: Operation) -> Operation:
        shape = list(operation.data.shape)
        shape.append(shape.pop(position))
        moved = operation.with_operand(operation.data.name, shape=tuple(shape))
        return with_entry(moved, "axis", 0, len(shape) - 1)

    yield [Change(Kind.LAYOUT, frozenset(["axis[0]", "layout"]), apply, f"axis {position} of {data.name} moved last")]


def rank_changes(operation: Operation) -> Iterator[Candidate]:
    rank = max([len(each.shape) for each in _tensors(operation)] + [len(_target(operation) or ())])
    # The second way is for operators on images, whose first two axes are the batch and, in some layouts, the channels.
    limits = [Limit("rank", rank, partial(_lowering, first)) for first in (0, 2)]
    for lower in range(rank - 1, max(rank - 4, 0), -1):
        yield [limit.at(lower) for limit in limits]


def _lowering(first: int, rank: int) -> Change:
    def apply(operation: Operation) -> Operation:
        if target := _target(operation):
            shape = _merged(list(operation.data.shape), rank)
            operation = operation.with_operand(operation.data.name, shape=tuple(shape), values=None)
            return operation.with_setting("shape", _merged(target, rank))
        while (current := max(len(each.shape) for each in _tensors(operation))) > rank:
            operation = _without_axis(operation, _spare_axis(operation, first, current), current)
        return operation

    return Change(Kind.RANK, frozenset(["rank"]), apply, f"rank={rank}")


def _merged(shape: list[int], rank: int) -> list[int]:
    extra = max(len(shape) - rank, 0)
    return [prod(shape[: extra + 1]), *shape[extra + 1 :]]


def _spare_axis(operation: Operation, first: int, rank: int) -> int:
    """The smallest fixed axis that no setting names. Raises ValueError if there is none."""
    settings = operation.settings
    named = {axis % rank for name in AXES for axis in np.ravel(settings.get(name, [])).tolist()}
    widest = next(each for each in _tensors(operation) if len(each.shape) == rank)
    return min(sorted(set(range(first, rank)) - named - widest.symbolic), key=widest.shape.__getitem__)


def _without_axis(operation: Operation, axis: int, rank: int) -> Operation:
    for operand in _tensors(operation):
        # Broadcasting aligns shapes by their last axes.
        if (own := axis - rank + len(operand.shape)) >= 0 and (operand.role == "data" or len(operand.shape) == rank):
            values = None if operand.values is None else operand.values.take(0, own)
            symbolic = frozenset(other - (other > own) for other in operand.symbolic - {own})
            shape, found = operand.shape[:own] + operand.shape[own + 1 :], operand.quantisation
            found = found and found._replace(axis=found.axis - (found.axis > own))
            operation = operation.with_operand(
                operand.name, shape=shape, symbolic=symbolic, values=values, quantisation=found
            )
    for name, value in operation.settings.items():
        if (lowered := _lowered(name, value, axis, rank)) != value:
            operation = operation.with_setting(name, lowered)
    return operation


def _lowered(name: str, value: Any, axis: int, rank: int) -> Any:
    """A setting for an operator that has lost an axis."""

    def renumbered(other: int) -> int:
        return other - (other > axis) if other >= 0 else other + (other + rank < axis)

    if name in (*AXES, "perm"):
        if isinstance(value, list):
            return [renumbered(other) for other in value if other % rank != axis]
        return renumbered(value)
    if not isinstance(value, list):
        return value
    # A list has an entry, or two, for each axis or else for each but the batch and the channels.
    for length, position in ((rank, axis), (rank - 2, axis - 2)):
        is_doubled = name in PADS and np.ndim(value) == 1
        if position >= 0 and len(value) == length * (1 + is_doubled) and (length == rank or name not in EXTENTS):
            return [entry for index, entry in enumerate(value) if index % length != position]
    return value

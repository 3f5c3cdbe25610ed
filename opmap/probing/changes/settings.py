"""Other values for an operator's attributes and constant parameters."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import Any

import numpy as np

from opmap.formats.operation import Operation
from opmap.probing.changes.change import Candidate, Change, Kind, Limit

AXES = ("axis", "axes")
PADS = ("pads", "paddings", "crops")
# These must agree with the operands' sizes, and change with them.
EXTENTS = ("shape", "output_shape", "end", "ends", "extent", "split", "size_splits")
_TARGETS = ("size", "sizes", "scales")  # what a resize leads to
_FROM_ZERO = (*PADS, "batch_dims", "begin", "output_padding", "starts")
_PER_AXIS = re.compile(r"_(?:[dhw]|height|width)(?:_factor)?$")  # as in stride_w and stride_h
_MOST_ENTRIES = 16  # a longer list is a table
_MOST_PEER_VALUES = 3
_FACTORS = (2, 4, 8)


def setting_changes(operation: Operation, peers: Sequence[Operation]) -> Iterator[Candidate]:
    """`peers` are offloaded operators of the same kind."""
    families: dict[str, list[tuple[str, int]]] = {}
    for name, value in operation.settings.items():
        entries = np.array(value, object).ravel().tolist()
        if len(entries) > _MOST_ENTRIES or not all(isinstance(entry, int | float | str | bytes) for entry in entries):
            continue
        others = list(_other_values(operation, name, value)) if entries else []
        if name not in EXTENTS:
            others += _unique([peer.settings.get(name, value) for peer in peers], value)[:_MOST_PEER_VALUES]
        subjects = frozenset(f"{name}[{index}]" for index in range(len(entries)))
        for other in _unique(others, value):
            yield [_assignment(name, other, subjects)]
        if name in PADS:
            yield from _without_padding(name, value)
        is_count = name not in (*operation.choices, *AXES, *EXTENTS, "perm") and not name.endswith("_zero_point")
        if is_count and not name.endswith("_mask") and all(type(entry) is int for entry in entries):
            families.setdefault(_PER_AXIS.sub("", name), []).extend((name, index) for index in range(len(entries)))
    for family, members in families.items():
        yield from _limits(operation, family, members)


def _unique(values: list[Any], current: Any) -> list[Any]:
    return list({repr(value): value for value in values if value != current}.values())


def _assignment(name: str, value: Any, subjects: frozenset[str]) -> Change:
    return Change(Kind.VALUE, subjects, lambda operation: operation.with_setting(name, value))


def _other_values(operation: Operation, name: str, value: Any) -> Iterator[Any]:
    rank = len(operation.data.shape)
    yield from operation.choices.get(name, ())
    if name in AXES:
        yield from _other_axes(value, rank)
    elif name == "perm":
        yield from _other_orders(value)
    elif name in _TARGETS and isinstance(value, list):
        yield from _other_targets(operation.data.shape, name, value)
    elif name.endswith("_mask"):
        yield 0
    elif isinstance(value, float) and not name.endswith("_scale"):
        yield from (abs(value), 1.0, 0.0)
    elif name not in (*EXTENTS, *operation.choices) and np.array(value).dtype.kind == "i" and np.min(value) < 0:
        yield np.maximum(value, 0).tolist() if name in _FROM_ZERO else np.abs(value).tolist()


def _other_axes(value: int | list[int], rank: int) -> Iterator[Any]:
    for axis in reversed(range(rank)):
        yield [axis] if isinstance(value, list) else axis
    if isinstance(value, list) and len(value) > 1:
        yield from map(list, combinations(value, len(value) - 1))
        yield from (list(range(first, first + len(value))) for first in range(rank - len(value) + 1))


def _other_orders(order: list[int]) -> list[list[int]]:
    """The nearest first: all orders of up to four axes, and beyond that those that differ by one swap."""
    if len(order) <= 4:
        others = list(map(list, permutations(order)))
    else:
        others = [[{a: b, b: a}.get(axis, axis) for axis in order] for a, b in combinations(order, 2)]
    return sorted(others, key=lambda other: sum(new != old for new, old in zip(other, order, strict=True)))


def _other_targets(shape: tuple[int, ...], name: str, value: list[Any]) -> Iterator[list[Any]]:
    """Whole multiples of the input's sizes, and each resized axis left alone."""
    # A list that leaves out axes names the height and the width.
    given = [1.0] * len(value) if name == "scales" else list(shape if len(value) == len(shape) else shape[1:3])
    if len(given) != len(value):
        return
    kept = [len(value) > 2 and new == old for new, old in zip(value, given, strict=True)]
    for factor in _FACTORS:
        yield [old if is_kept else old * factor for is_kept, old in zip(kept, given, strict=True)]
        if name != "scales":  # with aligned corners, it is the gaps that multiply
            yield [old if is_kept else (old - 1) * factor + 1 for is_kept, old in zip(kept, given, strict=True)]
    for axis in range(len(value)):
        yield [*value[:axis], given[axis], *value[axis + 1 :]]
    yield [*given[:2], *value[2:]]


def _without_padding(name: str, value: list[Any]) -> Iterator[Candidate]:
    """No padding on one axis; or, if only one is padded, the same on another."""
    entries, is_nested = np.ravel(value).tolist(), np.ndim(value) > 1
    rank = len(entries) // 2
    ends = [(2 * axis, 2 * axis + 1) if is_nested else (axis, rank + axis) for axis in range(rank)]
    padded = [pair for pair in ends if any(entries[index] for index in pair)]
    for pair in padded:
        cleared = {(name, index): 0 for index in pair}
        yield [_entries(Kind.VALUE, cleared)]
        for other in ends if len(padded) == 1 else ():
            if other != pair:
                moved = {(name, new): entries[old] for new, old in zip(other, pair, strict=True)}
                yield [_entries(Kind.VALUE, {**cleared, **moved})]


def _limits(operation: Operation, family: str, members: list[tuple[str, int]]) -> Iterator[Candidate]:
    """An upper bound on all the numbers of a family, such as the strides, and on each of them."""
    settings, least = operation.settings, 0 if family in _FROM_ZERO else 1
    numbers = {(name, index): int(np.ravel(settings[name])[index]) for name, index in members}
    numbers = {member: number for member, number in numbers.items() if number > least}

    def limit(title: str, bounded: list[tuple[str, int]]) -> Candidate:
        def change(most: int) -> Change:
            return _entries(Kind.BOUND, {member: min(numbers[member], most) for member in bounded})

        return Limit(title, max(numbers[member] for member in bounded), change).lowest(least)

    if len(numbers) > 1:
        yield limit(family if family in settings else f"{family} sizes".replace("stride sizes", "strides"), [*numbers])
    for name, index in numbers if family not in PADS or len(numbers) == 1 else ():
        yield limit(f"{name}[{index}]" if np.size(settings[name]) > 1 else name, [(name, index)])


def with_entry(operation: Operation, name: str, index: int, number: int) -> Operation:
    """A copy with another number in a setting, which may be a single number or a nested list."""
    entries = np.array(operation.settings[name])
    entries.flat[index] = number
    return operation.with_setting(name, entries.tolist())


def _entries(kind: Kind, numbers: dict[tuple[str, int], int]) -> Change:
    def apply(operation: Operation) -> Operation:
        for (name, index), number in numbers.items():
            operation = with_entry(operation, name, index, number)
        return operation

    return Change(kind, frozenset(f"{name}[{index}]" for name, index in numbers), apply)

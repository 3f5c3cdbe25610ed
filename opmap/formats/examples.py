"""Made-up values for an operator's inputs, with which it can be run or passed on to others."""

from math import prod
from typing import Any

import numpy as np
from numpy.random import default_rng  # here, or each forked trial would import it again

from opmap.formats.operation import InvalidError, Operand, Operation, Shape

_LARGEST = 7  # of made-up integers; it fits four bits
_NEEDS_POSITIVE = ("log", "rsqrt", "sqrt")
_FROM_AXIS_ON = ("Flatten", "LayerNormalization", "RMSNormalization")  # they work along all later axes too


def values_of(operation: Operation, operand: Operand) -> Any:
    """An operand's own values, or else some that any operator can take: no zero divisor, no index out of range."""
    if operand.values is not None:
        return operand.values
    if operand.role == "indices":
        return np.zeros(operand.shape, operand.dtype)
    if operand.dtype in ("object", "string"):
        return np.full(operand.shape, "a", object)
    # Random, or a compiler could simplify the operator; and signed, or a ReLU would seem to do nothing.
    random = default_rng(list(operand.name.encode()))
    values = random.integers(1, _LARGEST + 1, operand.shape, np.int8)
    if operand.dtype == "bool":
        return np.asarray(values > 2)
    if operand is operation.data and operation.op.lower() not in _NEEDS_POSITIVE and operand.dtype[0] != "u":
        values = values * random.choice(np.array([-1, 1], np.int8), operand.shape)
    if "float" in operand.dtype:
        values = values * np.float32(1.25)
    elif operand.quantisation and operand.quantisation.zero_point.size == 1 and not operand.is_constant:
        values = values + operand.quantisation.zero_point.astype(np.int64).reshape(())
    return np.asarray(values).astype(operand.dtype)


def made_up_weights(shape: Shape, dtype: Any, seed: int) -> Any:
    """Small positive values, which any operator can take."""
    values = default_rng(seed).integers(1, _LARGEST + 1, shape, np.int8)
    if dtype.kind == "O":
        return np.full(shape, "a", object)
    if dtype.kind == "b":
        return values > 2
    return (values / np.float32(8) if "float" in dtype.name else values).astype(dtype)


def without_weights(operation: Operation) -> Operation:
    """A copy in which only the parameters and indices keep their values."""
    for operand in operation.operands:
        if operand.role not in ("parameter", "indices"):
            operation = operation.with_operand(operand.name, values=None)
    return operation


def check_results(original: Operation, operation: Operation, results: list[Any]) -> None:
    """Refuse a variant whose change leaves it nothing to compute, since compilers drop it or make it a copy."""
    if any(result.size == 0 for result in results):
        raise InvalidError("its result is empty")
    given = values_of(operation, operation.data)
    # Other operators may return their input by chance, as MAXIMUM can.
    is_alone = all(each.role == "parameter" or each is operation.data for each in operation.operands)
    is_same = len(results) == 1 and results[0].dtype == given.dtype and np.array_equal(results[0], given)
    is_changed = (operation.settings, operation.data.shape) != (original.settings, original.data.shape)
    if is_same and is_alone and is_changed and operation.settings:
        raise InvalidError("it returns its input")
    has_one_input = all(each is operation.data or each.role not in ("data", "indices") for each in operation.operands)
    adds_axes = any(result.ndim > given.ndim for result in results)
    if has_one_input and not adds_axes and _has_unit_axes(operation) and not _has_unit_axes(original):
        raise InvalidError("it works along an axis of size 1")


def _has_unit_axes(operation: Operation) -> bool:
    """Whether each axis that it works along has one element, so that there is nothing to compare, sum or reorder."""
    shape, settings = operation.data.shape, operation.settings
    axes = [axis for name in ("axis", "axes") for axis in np.ravel(settings.get(name, [])).tolist() if axis is not None]
    if operation.op in _FROM_AXIS_ON:
        return bool(axes) and prod(shape[axes[0] :]) == 1
    return bool(axes) and all(-len(shape) <= axis < len(shape) and shape[axis] == 1 for axis in axes)


def with_parameters(operation: Operation, result: Shape | None) -> Operation:
    """Give an example to each computed parameter that has none: one that leads to the result's shape, if known."""
    for operand in operation.operands:
        if operand.role == "parameter" and operand.values is None:
            guess = _guess(operation, operand, result)
            values = np.resize(np.array(guess if len(guess) else [1]), operand.shape).astype(operand.dtype)
            operation = operation.with_operand(operand.name, values=values)
    return operation


def _guess(operation: Operation, operand: Operand, result: Shape | None) -> list[float]:
    name, length, given = operand.name, prod(operand.shape), operation.data.shape
    rank = len(given)
    # What an operator that keeps the rank makes of the sizes: by default, it doubles or halves the last.
    is_known = result is not None and len(result) == rank
    grown = result if result and is_known else (*given[:-1], *[2 * size for size in given[-1:]])
    shrunk = result if result and is_known else (*given[:-1], *[-(-size // 2) for size in given[-1:]])
    changed = [axis for axis in range(rank) if shrunk[axis] != given[axis]]
    sliced = range(rank) if length == rank else [*changed, *range(rank - 1, -1, -1)][:length]
    extra = [new - old for new, old in zip(grown, given, strict=True)]
    before, after = [amount // 2 for amount in extra], [amount - amount // 2 for amount in extra]
    guesses: dict[str, Any] = {
        "axes axis": _extra_axes(given, result) if result is not None and not is_known else sliced,
        "begin constant_value min ratio roi start starts": [0],
        "end ends extent K k": [shrunk[axis] for axis in sliced],
        "limit max": [6],
        "multiples repeats scales": [new / (old or 1) for new, old in zip(grown, given, strict=True)],
        "paddings": [amount for pair in zip(before, after, strict=True) for amount in pair],
        "pads": [*before, *after],
        "perm": _permutation(given, shrunk if is_known else given[::-1]),
        "shape output_shape": result or [*[1] * (length - 1), prod(given)],
        "size": grown[1:3],
        "sizes": grown,
        "split size_splits": _parts(operation),
    }
    return next((list(guess) for names, guess in guesses.items() if name in names.split()), [1])


def _extra_axes(given: Shape, result: Shape) -> list[int]:
    """The axes that only the longer of two shapes has."""
    shorter, longer = sorted((list(given), list(result)), key=len)
    extra = []
    for axis, size in enumerate(longer):
        if shorter[:1] == [size]:
            del shorter[0]
        else:
            extra.append(axis)
    return extra


def _permutation(given: Shape, result: Shape) -> list[int]:
    """Of equal sizes, it takes the last first, so as not to be the identity."""
    left = list(reversed(range(len(given))))
    order = []
    for size in result:
        order.append(next((axis for axis in left if given[axis] == size), left[0]))
        left.remove(order[-1])
    return order


def _parts(operation: Operation) -> list[int]:
    """The results' sizes along the axis on which they differ from the input."""
    pairs = zip(operation.data.shape, *[result.shape for result in operation.results], strict=False)
    return next((list(parts) for whole, *parts in pairs if sum(parts) == whole), [])

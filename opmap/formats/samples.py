"""Inputs on which a rewrite is run beside the original, and the tolerance within which their results must agree."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from opmap.reports.proofs import Proof

# By the bytes of a float. A difference is measured against the expected element plus a typical one of its tensor.
TOLERANCES = {2: 4e-3, 4: 1e-5, 8: 1e-12}
_OPEN_SIZES = (3, 1, 8)  # tried for dimensions that are not static
_ROUNDING_STEPS = 4  # by how many units in the last place a nearby input differs
_SENSITIVITY_FACTOR = 8


class Operand(NamedTuple):
    dtype: Any
    shape: Sequence[int | str | None]
    bounds: tuple[float, float] | None = None
    takes_extremes: bool = True  # whether to try the largest floats, and infinity
    takes_nan: bool = False  # for an operator that is there to find what is not finite


class Case(NamedTuple):
    name: str
    inputs: list[Any]
    nearby: list[Any] | None = None  # the same but for rounding, where large inputs may amplify it


def is_float(dtype: Any) -> bool:
    return "float" in np.dtype(dtype).name


def edge_cases(operands: Sequence[Operand]) -> Iterator[Case]:
    """Random inputs at several scales, and then the edge values of each operand in turn."""
    random = np.random.default_rng(0)
    is_static = all(isinstance(size, int) for each in operands for size in each.shape)
    for open_size in _OPEN_SIZES[:1] if is_static else _OPEN_SIZES:
        shapes = [[size if isinstance(size, int) else open_size for size in each.shape] for each in operands]
        for case in _cases(operands, shapes, random):
            yield case._replace(inputs=list(map(_bounded, case.inputs, operands)))


def _cases(operands: Sequence[Operand], shapes: list[list[int]], random: Any) -> Iterator[Case]:
    def draw(scale: float) -> list[Any]:
        return [_random(each, shape, scale, random) for each, shape in zip(operands, shapes, strict=True)]

    usual = draw(1)
    yield Case("random inputs", usual)
    if not operands:
        return
    yield Case("positive inputs", [np.asarray(np.abs(each)) for each in draw(3)])
    yield Case("small inputs", draw(1e-3))
    for scale in (8, 100):
        large = list(map(_bounded, draw(scale), operands))
        yield Case("large inputs", large, [nudged(each, random) for each in large])
    yield Case("zeros", [np.zeros_like(each) for each in usual])
    for at, operand in enumerate(operands):
        for name, array in _edges(operand, usual[at], random):
            yield Case(name, [*usual[:at], array, *usual[at + 1 :]])


def _random(operand: Operand, shape: list[int], scale: float, random: Any) -> Any:
    """Integers at scale 1 are 0 or 1, which are valid as most indices and masks."""
    dtype = np.dtype(operand.dtype)
    if is_float(dtype):
        return np.asarray(random.standard_normal(shape) * scale).astype(dtype)
    if dtype.kind not in "iu":
        return np.asarray(random.integers(0, 2, shape)).astype(dtype)
    low, high = (0, 1) if scale <= 1 else (-int(scale), int(scale))
    if dtype.itemsize == 1 and scale >= 1:  # quantised data
        low, high = -128, 255
    return np.asarray(random.integers(low, high + 1, shape)).astype(dtype)


def _edges(operand: Operand, usual: Any, random: Any) -> Iterator[tuple[str, Any]]:
    def drawn_from(values: Sequence[float]) -> Any:
        return np.asarray(random.choice(np.array(values, usual.dtype), usual.shape))

    def with_first_row(value: float) -> Any:
        array = usual.copy()
        array[(slice(0, 1),) * (array.ndim - 1) or ...] = value
        return array

    yield "a row of zeros", with_first_row(0)
    yield "ones", np.ones_like(usual)
    if usual.dtype.kind in "iu":
        limits = np.iinfo(usual.dtype)
        low, high = map(int, operand.bounds or (limits.min, limits.max))
        low, high = max(low, limits.min), min(high, limits.max)
        yield "negative integers", np.full(usual.shape, max(-1, low), usual.dtype)
        # The lowest integer is left out, since dividing it by -1 stops the process.
        yield "extreme integers", drawn_from([low + (low == limits.min and low < -128), high, max(low, high - 1)])
        yield "wide integers", np.asarray(random.integers(low, high, usual.shape, usual.dtype, endpoint=True))
    elif usual.dtype.kind == "f":
        yield "whole numbers and halves", drawn_from(np.arange(-6, 6.5, 0.5).tolist())
        if operand.takes_nan:
            yield "values that are not finite", drawn_from([np.nan, np.inf, -np.inf, 1])
        if operand.takes_extremes:
            largest = float(np.finfo(usual.dtype).max)
            yield "extreme floats", drawn_from([-largest, largest, -1e4, 1e4])
            yield "a fully masked row", with_first_row(-largest)
            yield "a row of -inf", with_first_row(-np.inf)


def _bounded(array: Any, operand: Operand) -> Any:
    if operand.bounds is None:
        return array
    low, high = operand.bounds
    if array.dtype.kind in "iu":
        low, high = int(max(low, np.iinfo(array.dtype).min)), int(min(high, np.iinfo(array.dtype).max))
    return np.asarray(np.clip(array, low, high)).astype(array.dtype)


def nudged(array: Any, random: Any) -> Any:
    """Floats, each changed in its last few bits."""
    if array.dtype.kind != "f":
        return array
    steps = random.integers(-_ROUNDING_STEPS, _ROUNDING_STEPS + 1, array.shape)
    return np.asarray(array * (1 + steps * float(np.finfo(array.dtype).eps))).astype(array.dtype)


def compare(runs: Iterable[tuple[str, list[Any], list[Any], list[Any] | None]]) -> Proof:
    """Judge runs, each a name and the outputs of the original, the rewrite, and the original on nearby inputs."""
    count, largest, tolerance = 0, 0.0, 0.0
    typical: dict[int, float] = {}
    for name, expected, actual, nearby in runs:
        count += 1
        for at, (old, new) in enumerate(zip(expected, actual, strict=True)):
            old, new = np.asarray(old), np.asarray(new)
            if old.shape != new.shape or old.dtype != new.dtype:
                return Proof(count, failure=f"the result has another type or shape for {name}")
            allowed = TOLERANCES.get(old.dtype.itemsize, 0) if is_float(old.dtype) else 0
            floor = typical.setdefault(at, magnitude(old) if allowed else 0)
            error = difference(old, new, floor)
            if error > allowed and nearby and allowed:
                # The original's own answer to rounding is no fault of the rewrite.
                error = allowed if error <= _SENSITIVITY_FACTOR * difference(old, nearby[at], floor) else error
            if error > allowed:
                return Proof(count, failure=f"the results differ for {name}")
            largest, tolerance = max(largest, error), max(tolerance, allowed)
    return Proof(count, largest, tolerance) if count else Proof(failure="the original accepts none of the inputs tried")


def magnitude(array: Any) -> float:
    """The size of a typical element: the median of those that are finite and not zero."""
    sizes = np.abs(array.ravel()[:: array.size // 4099 + 1].astype(np.float64))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.median(sizes)) if sizes.size else 0.0


def difference(expected: Any, actual: Any, floor: float = 0) -> float:
    """The largest relative difference. It is infinite for unequal integers, and for NaN on one side only."""
    if expected.shape != actual.shape:
        return np.inf
    if np.array_equal(expected, actual):
        return 0.0
    if not is_float(expected.dtype):
        return np.inf
    differs = (expected != actual) & ~(np.isnan(expected) & np.isnan(actual))
    old, new = expected[differs].astype(np.float64), actual[differs].astype(np.float64)
    with np.errstate(all="ignore"):
        errors = np.abs(old - new) / (np.abs(old) + max(floor, magnitude(expected)))
    return float(np.where(np.isnan(errors), np.inf, errors).max(initial=0))

"""Inputs that settle whether two quantised means or sums round alike.

Such a result depends only on the sum of its elements, and never falls as that grows. Two kernels thus agree on every
sum if they agree on both sides of each step of one of them. Random inputs seldom come near a step.
"""

from collections.abc import Iterator
from math import ceil, prod
from typing import Any

import numpy as np

from opmap.formats.tflite.fixing.execution import Runner
from opmap.formats.tflite.fixing.kinds import reduced_axes
from opmap.formats.tflite.fixing.tensors import Operator, Tensor


class Sums:
    """The sums of one operator, counted from the lowest."""

    def __init__(self, operator: Operator) -> None:
        self._x: Tensor = operator.inputs[0]
        self._y, self._axes = operator.output, reduced_axes(operator)
        self._terms = prod(self._x.shape[axis] for axis in self._axes)
        self._limits = np.iinfo(self._x.dtype)
        self.count: int = self._terms * (self._limits.max - self._limits.min) + 1
        self._levels: Any = np.arange(np.iinfo(self._y.dtype).min + 1, np.iinfo(self._y.dtype).max + 1)

    @property
    def work(self) -> int:
        """How many elements of input the search for the steps runs."""
        return ceil(len(self._levels) / self._y.size) * self._x.size * self.count.bit_length()

    def beside_steps(self, runner: Runner) -> Any:
        """For each value of the result, the least sum that reaches it and the sum before, found by bisection."""
        low: Any = np.zeros_like(self._levels, np.int64)
        high = low + self.count - 1
        while (low < high).any():
            middle = (low + high) // 2
            results = np.concatenate([runner.run(each)[0].ravel() for each in self.inputs(middle)])
            reaches = results[: len(middle)] >= self._levels
            low, high = np.where(reaches, low, np.minimum(middle + 1, high)), np.where(reaches, middle, high)
        return np.unique([0, *np.maximum(low - 1, 0), *low, self.count - 1])

    def inputs(self, sums: Any) -> Iterator[list[Any]]:
        """Inputs in which the elements of one result after another have these sums."""
        shape = self._x.shape
        order = [*(axis for axis in range(len(shape)) if axis not in self._axes), *self._axes]
        for start in range(0, len(sums), self._y.size):
            share, rest = np.divmod(np.resize(sums[start:], (self._y.size, 1)), self._terms)
            rows = (share + self._limits.min).astype(self._x.dtype) + (np.arange(self._terms) < rest)
            yield [rows.reshape([shape[axis] for axis in order]).transpose(np.argsort(order)).copy()]

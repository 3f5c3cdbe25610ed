"""Running TFLite models with LiteRT, on made-up inputs."""

from collections.abc import Iterator, Sequence
from itertools import count
from math import prod
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

# LiteRT's sets of kernels round differently. A microcontroller's follow the first; an application gets the last.
REFERENCE, OPTIMISED = OpResolverType.BUILTIN_REF, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
KERNELS = (REFERENCE, OPTIMISED, OpResolverType.AUTO)
REFUSALS = (RuntimeError, ValueError)  # what LiteRT raises for a model that it cannot load or run


class Runner:
    def __init__(self, content: bytes, kernels: Any, shapes: Sequence[Sequence[int]] = ()) -> None:
        """`shapes` resizes the inputs."""
        self._interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
        self.inputs = self._interpreter.get_input_details()
        for detail, shape in zip(self.inputs, shapes, strict=False):
            if list(shape) != list(detail["shape"]):
                self._interpreter.resize_tensor_input(detail["index"], shape)
        self._interpreter.allocate_tensors()
        self._outputs = [detail["index"] for detail in self._interpreter.get_output_details()]

    def run(self, values: Sequence[Any]) -> list[Any]:
        for detail, each in zip(self.inputs, values, strict=True):
            self._interpreter.set_tensor(detail["index"], each)
        self._interpreter.invoke()
        return [np.asarray(self._interpreter.get_tensor(index)) for index in self._outputs]

    def signatures(self) -> list[Any]:
        """LiteRT's runner for each. They share the model's state."""
        return list(map(self._interpreter.get_signature_runner, sorted(self._interpreter.get_signature_list())))


def differences(first: Sequence[Any], second: Sequence[Any]) -> int:
    """How many elements of two models' results differ in any bit."""
    total = 0
    for a, b in zip(first, second, strict=True):
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            total += max(a.size, b.size, 1)
        elif a.dtype.kind == "f":
            total += int(np.sum(((a != b) | (np.signbit(a) != np.signbit(b))) & ~(np.isnan(a) & np.isnan(b))))
        else:
            total += int(np.sum(a != b))
    return total


def samples(dtype: Any, shape: Sequence[int], seed: int) -> Iterator[Any]:
    """Endless inputs: random ones, and first some at the edges.

    The maximum of many uniform values is nearly always the largest. Ramps and rare peaks show where a window lies.
    """
    rng, dtype, size = np.random.default_rng(seed), np.dtype(dtype), prod(shape)
    low, high = _span(dtype)

    def scaled(shares: Any) -> Any:
        values = low + shares * (high - low)
        return (values if dtype.kind == "f" else np.rint(values)).astype(dtype).reshape(shape)

    yield scaled(rng.random(size))
    for shares in (np.zeros(size), np.ones(size), np.full(size, 0.5), np.linspace(0, 1, size), np.linspace(1, 0, size)):
        yield scaled(shares)
    for power in count():
        yield scaled(rng.random(size) ** (16 ** (power % 3)))


def _span(dtype: Any) -> tuple[float, float]:
    if dtype.kind in "iu":
        return max(np.iinfo(dtype).min, -(2**31)), min(np.iinfo(dtype).max, 2**31 - 1)
    return (-8, 8) if dtype.kind == "f" else (0, 1)

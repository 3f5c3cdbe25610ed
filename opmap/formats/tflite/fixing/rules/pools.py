"""A pool as several whose windows hold the same elements.

A maximum can be taken in steps. An average cannot, since each step rounds: each window must stay whole.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import prod
from typing import NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opmap.formats.tflite.fixing.model import Model
from opmap.formats.tflite.fixing.rule import Offer, rule
from opmap.formats.tflite.fixing.tensors import Operator, Tensor, integers, joined, make, sliced, transposed

_SAME, _VALID = schema.Padding.SAME, schema.Padding.VALID
_POOLS = "AVERAGE_POOL_2D MAX_POOL_2D"
_SMALL_STRIDE, _SMALL_KERNEL = 3, 256  # what NPUs commonly take; this only ranks the choices
_MOST_TILES = 100


class _Axis(NamedTuple):
    """A pool along one axis."""

    size: int
    kernel: int
    stride: int
    padding: int

    @property
    def results(self) -> int:
        return max((self.size - (1 if self.padding == _SAME else self.kernel)) // self.stride + 1, 0)

    @property
    def pads(self) -> tuple[int, int]:
        total = max((self.results - 1) * self.stride + self.kernel - self.size, 0)
        return total // 2, total - total // 2

    def window(self, index: int) -> range:
        start = index * self.stride - self.pads[0]
        return range(max(start, 0), min(start + self.kernel, self.size))


@rule("two-pools", _POOLS)
def two_pools(model: Model, root: Operator) -> Iterator[Offer]:
    """Two pools of smaller strides or kernels. The second of two averages only skips results."""
    choices = []
    for paddings in ((_VALID, _VALID), (_SAME, _VALID), (_VALID, _SAME), (_SAME, _SAME)):
        rows, columns = (min(_splits(each, paddings, root.op), key=_rank, default=None) for each in _axes(root))
        if rows and columns and _excess([*rows, *columns]) < _excess(_axes(root)):
            choices.append((rows[0], columns[0], rows[1], columns[1]))
    if choices:
        best = min(choices, key=_rank)
        yield Offer(f"two {root.op}s", _pooled(root, _pooled(root, root.inputs[0], best[:2]), best[2:]))


@rule("padded-pool", "MAX_POOL_2D")
def padded_pool(model: Model, root: Operator) -> Iterator[Offer]:
    """Padding with the lowest value changes no maximum."""
    x, axes = root.inputs[0], _axes(root)
    if x.is_quantised and any(sum(each.pads) for each in axes):
        pads = [(0, 0), *(each.pads for each in axes), (0, 0)]
        result = x.like([size + sum(each) for size, each in zip(x.shape, pads, strict=True)])
        padded = make("PADV2", [x, integers(pads), x.like(values=np.array([np.iinfo(x.dtype).min]))], result)
        whole = [each._replace(size=each.size + sum(each.pads), padding=_VALID) for each in axes]
        yield Offer("PADV2, and a pool without padding", _pooled(root, padded, whole))


@rule("transposed-pool", _POOLS)
def transposed_pool(model: Model, root: Operator) -> Iterator[Offer]:
    """A tall kernel as a wide one."""
    rows, columns = _axes(root)
    if rows.kernel > _SMALL_KERNEL >= columns.kernel:
        pooled = _pooled(root, transposed(root.inputs[0], (0, 2, 1, 3)), (columns, rows))
        yield Offer("a pool with height and width exchanged", transposed(pooled, (0, 2, 1, 3)))


@rule("tiled-pool", _POOLS)
def tiled_pool(model: Model, root: Operator) -> Iterator[Offer]:
    """A window at the border is a whole window of a smaller kernel, since padding does not count in an average."""
    x, (rows, columns) = root.inputs[0], map(_runs, _axes(root))
    if root.options.padding == _SAME and len(rows) * len(columns) <= _MOST_TILES:
        bands = [
            joined([_pooled(root, sliced(x, {1: down, 2: across}), (row, column)) for across, column in columns], 2)
            for down, row in rows
        ]
        yield Offer("pools without padding, for the inside and for each window at the border", joined(bands, 1))


def _axes(pool: Operator) -> tuple[_Axis, _Axis]:
    (_, height, width, _), options = pool.inputs[0].shape, pool.options
    rows = _Axis(height, options.filterHeight, options.strideH, options.padding)
    return rows, _Axis(width, options.filterWidth, options.strideW, options.padding)


def _pooled(pool: Operator, x: Tensor, axes: Sequence[_Axis]) -> Tensor:
    """Each pool keeps the fused activation, as clipping twice changes nothing."""
    rows, columns = axes
    result = pool.output.like((x.shape[0], rows.results, columns.results, x.shape[3]))
    kernel = {"filterHeight": rows.kernel, "filterWidth": columns.kernel}
    return pool.again([x], result, padding=rows.padding, strideH=rows.stride, strideW=columns.stride, **kernel)


def _splits(whole: _Axis, paddings: tuple[int, int], op: str) -> Iterator[tuple[_Axis, _Axis]]:
    """The pairs of pools whose windows together are those of `whole`. The first pool's leave no gaps."""
    stride = whole.stride if whole.results > 1 else whole.kernel
    for first_stride in range(1, stride + 1):
        if whole.results > 1 and stride % first_stride:
            continue
        for second_kernel in range(1, whole.kernel // first_stride + 2) if op == "MAX_POOL_2D" else [1]:
            kernel = whole.kernel - (second_kernel - 1) * first_stride
            if kernel < 1 or (kernel < first_stride and second_kernel > 1):
                continue
            first = _Axis(whole.size, kernel, first_stride, paddings[0])
            second_stride = stride // first_stride if whole.results > 1 else max(min(first.results, _SMALL_STRIDE), 1)
            second = _Axis(first.results, second_kernel, second_stride, paddings[1])
            if second.results == whole.results and _has_windows_of(whole, first, second):
                yield first, second


def _has_windows_of(whole: _Axis, first: _Axis, second: _Axis) -> bool:
    for index in range(whole.results):
        inner = second.window(index)
        if not inner or range(first.window(inner[0]).start, first.window(inner[-1]).stop) != whole.window(index):
            return False
    return True


def _excess(axes: Sequence[_Axis]) -> float:
    return max(1, *(max(each.stride / _SMALL_STRIDE, each.kernel / _SMALL_KERNEL) for each in axes))


def _rank(axes: Sequence[_Axis]) -> tuple[float, int]:
    """First how far the pools exceed what is commonly taken, then their work."""
    return _excess(axes), sum(prod((each.results, each.kernel)) for each in axes)


def _runs(axis: _Axis) -> list[tuple[range, _Axis]]:
    """The input and the unpadded pool for each run of windows: the whole ones together, and each other alone."""
    found = []
    windows = enumerate(map(axis.window, range(axis.results)))
    for _, same in groupby(windows, lambda each: -1 if len(each[1]) == axis.kernel else each[0]):
        run = [window for _, window in same]
        span = range(run[0].start, run[-1].stop)
        found.append((span, _Axis(len(span), len(run[0]), axis.stride if run[1:] else 1, _VALID)))
    return found

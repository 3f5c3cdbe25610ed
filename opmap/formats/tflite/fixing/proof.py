"""Running a replacement beside the operators that it replaces. The results must be the same, bit for bit.

They must be so with each of LiteRT's sets of kernels that runs the original.

Those are the reference, optimised and XNNPACK kernels. Element-wise rewrites of quantised data are run on every value,
means and sums on both sides of each rounding step, and the rest on samples.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from math import prod
from typing import Any

import numpy as np

from opmap.formats.tflite.fixing.execution import KERNELS, REFUSALS, Runner, differences, samples
from opmap.formats.tflite.fixing.kinds import ELEMENTWISE
from opmap.formats.tflite.fixing.model import standalone
from opmap.formats.tflite.fixing.rule import Replacement
from opmap.formats.tflite.fixing.sums import Sums
from opmap.formats.tflite.fixing.tensors import Operator, Tensor, integers, make, operators_between
from opmap.reports.proofs import Proof

_FEWEST_RUNS, _MOST_RUNS = 9, 300
_ENOUGH_RESULTS = 2**14  # a rounding that differs shows in only some of them
_MOST_WORK = 2**22  # elements of input, after which only the fewest runs are made
_LARGEST_TABLE = 2**24
_LONGEST_BISECTION = 2**29  # elements of input
_PROOFS: dict[bytes, Proof] = {}  # a worker applies the same rewrite to several drafts

_Pair = tuple[bytes, bytes]  # the old model and the new


def prove(replacement: Replacement) -> Proof:
    sources = replacement.sources
    pair = _pair(sources, replacement.root.output, replacement.offer.result)
    if (key := sha256(b"".join(pair)).digest()) not in _PROOFS:
        table = _on_every_value(replacement) if replacement.offer.needs_table else _on_every_sum(replacement, pair)
        found = table if table.failure else _on_samples(pair, sources, replacement.root.output.size)
        _PROOFS[key] = Proof(found.inputs, failure=found.failure, values=table.values)
    return _PROOFS[key]


def _on_samples(pair: _Pair, sources: Sequence[Tensor], results: int) -> Proof:
    """At the real shapes, and with a larger batch if the model leaves that open."""
    if not (work := sum(each.size for each in sources)):
        return Proof(1, failure=_failure(pair, [()], "results"))
    runs = max(_FEWEST_RUNS, min(_ENOUGH_RESULTS // results, _MOST_WORK // work, _MOST_RUNS))

    def inputs(shapes: list[tuple[int, ...]], number: int) -> list[tuple[Any, ...]]:
        streams = [samples(each.dtype, shapes[at], at) for at, each in enumerate(sources)]
        return list(islice(zip(*streams, strict=True), number))

    failure = _failure(pair, inputs([each.shape for each in sources], runs), "results")
    if not failure and any(each.open_axes for each in sources):
        doubled = [(2 * each.shape[0], *each.shape[1:]) if each.open_axes else each.shape for each in sources]
        failure = _failure(pair, inputs(doubled, 1), "results of a larger batch", must_run=False)
    return Proof(runs, failure=failure)


def _on_every_value(replacement: Replacement) -> Proof:
    """Run element-wise operators on a table: a row for each combination of inputs, a column for each of constants."""
    sources, operators = replacement.sources, [*replacement.old, *replacement.new]
    rows = prod(2 ** (8 * np.dtype(each.dtype).itemsize) for each in sources)
    constants = _distinct_columns(each for each in operators if each.op in ELEMENTWISE)
    shape = rows, max((each.size for each in constants.values()), default=1)
    if prod(shape) > _LARGEST_TABLE:
        return Proof(failure="its operands have too many values to try them all")
    limits = [np.iinfo(each.dtype) for each in sources]
    ranges: list[Any] = [np.arange(each.min, each.max + 1, dtype=each.dtype) for each in limits]
    values = [np.repeat(each.reshape(-1, 1), shape[1], axis=1) for each in np.meshgrid(*ranges)]
    small = {each: _closed(each, shape) for each in sources} | constants
    for operator in operators:
        result = _closed(operator.output, shape)
        if operator.op not in ELEMENTWISE:  # it only selects elements, which `_on_samples` checks
            small[operator.output] = make("RESHAPE", [small[operator.inputs[0]], integers(shape)], result)
        else:
            operands = [small[each] for each in operator.inputs]
            result = result.like(np.broadcast_shapes(*(each.shape for each in operands)))
            small[operator.output] = operator.again(operands, result)
    pair = _pair([small[each] for each in sources], small[replacement.root.output], small[replacement.offer.result])
    return Proof(1, failure=_failure(pair, [values], "values"), values=rows)


def _on_every_sum(replacement: Replacement, pair: _Pair) -> Proof:
    """Only for a quantised mean or sum on its own. LiteRT picks their kernel, and so their rounding, by the axes."""
    root = replacement.root
    if root.op not in ("MEAN", "SUM") or not root.output.is_quantised or replacement.old != [root]:
        return Proof()
    if (sums := Sums(root)).work > _LONGEST_BISECTION:
        return Proof(failure="it has too many sums to try them all")
    found = []
    for kernels in KERNELS:
        with suppress(*REFUSALS):
            found.append(sums.beside_steps(Runner(pair[0], kernels)))
    inputs = list(sums.inputs(np.unique(np.concatenate([[0], *found]))))
    return Proof(1, failure=_failure(pair, inputs, "results"), values=sums.count)


def _distinct_columns(operators: Iterable[Operator]) -> dict[Tensor, Tensor]:
    """Each constant as one row, such that the rows have every combination of values that meets at some position."""
    constants = list(dict.fromkeys(each for operator in operators for each in operator.inputs if each.is_constant))
    if not constants:
        return {}
    rows = [each.ravel() for each in np.broadcast_arrays(*(each.values for each in constants))]
    columns = np.unique(np.stack(rows).astype(np.float64), axis=1, return_index=True)[1]
    return {each: each.like(values=row[columns][np.newaxis]) for each, row in zip(constants, rows, strict=True)}


def _closed(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    made = tensor.like(shape)
    made.record.shapeSignature = None
    return made


def _pair(sources: Sequence[Tensor], old: Tensor, new: Tensor) -> _Pair:
    first, second = (standalone(operators_between(sources, each), sources, [each]) for each in (old, new))
    return first, second


def _failure(pair: _Pair, inputs: Sequence[Sequence[Any]], noun: str, must_run: bool = True) -> str | None:
    shapes, has_run = [each.shape for each in inputs[0]], False
    for kernels in KERNELS:
        if (expected := _results(pair[0], kernels, shapes, inputs)) is None:
            continue
        if (found := _results(pair[1], kernels, shapes, inputs)) is None:
            return "LiteRT does not run the replacement"
        if wrong := differences(expected, found):
            return f"{wrong:,} of {sum(each.size for each in expected):,} {noun} would differ"
        has_run = True
    return "LiteRT does not run the original" if must_run and not has_run else None


def _results(content: bytes, kernels: Any, shapes: list[Any], inputs: Sequence[Sequence[Any]]) -> list[Any] | None:
    try:
        runner = Runner(content, kernels, shapes)
        return [result for values in inputs for result in runner.run(values)]
    except REFUSALS:
        return None

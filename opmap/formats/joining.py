"""Running a model's parts in order, joined by tensor names, beside the model. They hold the very same operators, so
their results must be identical. One model is loaded at a time, to bound the memory.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from opmap.formats.parts import Arrays, PartWriter, RunError
from opmap.formats.samples import Operand, edge_cases
from opmap.graph import TensorType
from opmap.reports.proofs import Comparison, Proof

_OPEN_SIZES = (64, 8, 1, 224)  # tried in turn for a dimension that is not static, other than the batch
_CASES = 4  # in a row, so that state is carried from one to the next


class Run(NamedTuple):
    inputs: Arrays
    outputs: Arrays


def run_whole(writer: PartWriter, model: Path, types: Sequence[TensorType | None]) -> list[Run]:
    """Run a model on the made-up inputs of these types that it accepts. Raises RunError if there are none."""
    runner, failure = writer.load(model), RunError()
    for open_size in _OPEN_SIZES:
        runs = []
        for case in islice(edge_cases(list(_operands(types, open_size))), _CASES):
            inputs = dict(zip(runner.inputs, case.inputs, strict=True))
            try:
                runs.append(Run(inputs, runner.run(inputs)))
            except RunError as error:
                failure = error
        if runs:
            return runs
    raise failure


def compare_parts(writer: PartWriter, model: Path, parts: Sequence[Path], runs: Sequence[Run]) -> Comparison:
    try:
        if _agree(writer, parts, runs):
            return Comparison("equal", Proof(len(runs)))
    except RunError as error:
        return Comparison("different", Proof(failure=str(error)))
    return Comparison("different" if _agree(writer, [model], runs) else "unstable")  # it may draw random numbers


def _agree(writer: PartWriter, parts: Sequence[Path], runs: Sequence[Run]) -> bool:
    known = [dict(run.inputs) for run in runs]
    for path in parts:
        runner = writer.load(path)
        for arrays in known:
            arrays.update(runner.run(arrays))
        del runner
    pairs = zip(runs, known, strict=True)
    return all(_same(value, arrays.get(name)) for run, arrays in pairs for name, value in run.outputs.items())


def _same(first: Any, second: Any) -> bool:
    """An output may also be a sequence of tensors, or of maps."""
    try:
        np.testing.assert_equal(first, second)
    except AssertionError:
        return False
    return all(getattr(first, name, None) == getattr(second, name, None) for name in ("dtype", "shape"))


def _operands(types: Sequence[TensorType | None], open_size: int) -> Iterator[Operand]:
    for each in types:
        if not each or each.shape is None or each.dtype not in np.sctypeDict:
            raise RunError("an input is no numeric tensor of known rank")
        sizes = [open_size if axis or not each.shape[1:] else 1 for axis in range(len(each.shape))]
        yield Operand(np.dtype(each.dtype), [a if b is None else b for a, b in zip(sizes, each.shape, strict=True)])

"""Running a whole rewritten model beside the original."""

from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from opmap.formats.editing import Sizes
from opmap.formats.tflite.fixing.execution import OPTIMISED, REFUSALS, Runner, differences, samples
from opmap.reports.proofs import Comparison, Proof

_RUNS = 10


def compare(first: Path, draft: Path, rewritten: Collection[str], sizes: Sizes) -> Comparison:
    try:
        details = Runner(first.read_bytes(), OPTIMISED).inputs
        inputs = list(islice(zip(*map(_inputs, details), strict=True), _RUNS))
        expected = _results(first, inputs)
    except REFUSALS as error:
        return Comparison("not run", Proof(failure=str(error)))
    try:
        if not differences(expected, _results(draft, inputs)):
            return Comparison("equal", Proof(len(inputs)))
    except REFUSALS as error:
        return Comparison("different", Proof(failure=str(error)))
    return Comparison("unstable" if differences(expected, _results(first, inputs)) else "different")


def _inputs(detail: dict[str, Any]) -> Iterator[Any]:
    """Wide integers are most often indices or counts, for which 0 and 1 are valid."""
    dtype = np.dtype(detail["dtype"])
    is_index = dtype.kind in "iu" and dtype.itemsize > 2
    return (each.astype(dtype) for each in samples(bool if is_index else dtype, detail["shape"], detail["index"]))


def _results(model: Path, inputs: list[tuple[Any, ...]]) -> list[Any]:
    """One interpreter runs them all in turn, so that a model's state is compared too."""
    runner = Runner(model.read_bytes(), OPTIMISED)
    return [result for values in inputs for result in runner.run(values)]

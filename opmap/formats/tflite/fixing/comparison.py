"""Running a whole rewritten model beside the original."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from opmap.formats.editing import Sizes
from opmap.formats.tflite.fixing.execution import OPTIMISED, REFUSALS, Runner, differences, samples
from opmap.reports.proofs import Comparison, Proof

_RUNS = 10


def compare(first: Path, draft: Path, rewritten: Collection[str], sizes: Sizes) -> Comparison:
    try:
        expected = _results(first)
    except REFUSALS as error:
        return Comparison("not run", Proof(failure=str(error)))
    try:
        if not differences(expected, _results(draft)):
            return Comparison("equal", Proof(_RUNS))
    except REFUSALS as error:
        return Comparison("different", Proof(failure=str(error)))
    return Comparison("unstable" if differences(expected, _results(first)) else "different")


def _results(model: Path) -> list[Any]:
    """Of the main subgraph, and of each signature if there are several.

    One interpreter runs all inputs in turn, so that a model's state is compared too.
    """
    runner = Runner(model.read_bytes(), OPTIMISED)
    results = [result for values in _inputs(runner.inputs) for result in runner.run(values)]
    for signature in signatures if len(signatures := runner.signatures()) > 1 else ():
        details = signature.get_input_details()
        for values in _inputs(details.values()):
            results += signature(**dict(zip(details, values, strict=True))).values()
    return results


def _inputs(details: Iterable[dict[str, Any]]) -> Iterator[list[Any]]:
    streams = [_samples(each, seed) for seed, each in enumerate(details)]
    return ([next(each) for each in streams] for _ in range(_RUNS))


def _samples(detail: dict[str, Any], seed: int) -> Iterator[Any]:
    """Wide integers are most often indices or counts, for which 0 and 1 are valid."""
    dtype = np.dtype(detail["dtype"])
    is_index = dtype.kind in "iu" and dtype.itemsize > 2
    return (each.astype(dtype) for each in samples(bool if is_index else dtype, detail["shape"], seed))

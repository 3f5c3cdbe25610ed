"""Knowing more is no regression. Each baseline was saved by the first release, from the files beside it."""

from pathlib import Path

import pytest

import opmap
from tests.support import EXAMPLES, pair

BASELINES = sorted((Path(__file__).parent / "released").glob("*.json"))


def graph(path):
    if path.suffix != ".txt":
        return path
    return pytest.importorskip("onnx.parser").parse_model(path.read_text()).SerializeToString()


@pytest.mark.parametrize("baseline", BASELINES, ids=lambda path: path.stem)
def test_a_released_baseline_passes_against_the_same_build(baseline):
    """A case without a partitioned graph is one that the compiler left as it was."""
    source = next(baseline.parent.glob(f"{baseline.stem}.source.*"))
    partitioned = next(baseline.parent.glob(f"{baseline.stem}.partitioned.*"), source)
    assert opmap.diff(baseline, opmap.report(graph(source), graph(partitioned))).regressions == []


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_region_of_operators_that_were_unknown_is_not_a_new_one(is_listed):
    old, new = (opmap.report(*pair(EXAMPLES / "doorbell-v2")) for _ in range(2))
    last = old.regions[-1]
    for operator in old.operators:
        if any(placement.region == last.name for placement in operator.placements):
            operator.status, operator.placements = "unknown", ()
    last.operators = 0
    old.regions = old.regions if is_listed else old.regions[:-1]
    assert opmap.diff(old, new).regressions == []
    del old.regions[0]
    assert any("ethos-u went from" in regression for regression in opmap.diff(old, new).regressions)

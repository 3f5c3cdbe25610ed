"""Knowing more is no regression. Each baseline was saved by the first release, from the files beside it."""

from pathlib import Path

import pytest

import opmap
from opmap.graph import ON_HOST
from tests.support import EXAMPLES, pair

RELEASED = Path(__file__).parent / "released"
BASELINES = sorted(RELEASED.glob("*.json"))


def graph(path):
    if path.suffix != ".txt":
        return path
    return pytest.importorskip("onnx.parser").parse_model(path.read_text()).SerializeToString()


def rebuilt(case):
    """A case with neither a profile nor a partitioned graph is one that the compiler left as it was."""
    source = next(RELEASED.glob(f"{case}.source.*"))
    if profiles := list(RELEASED.glob(f"{case}.profile.*")):
        return opmap.report(source, profiles=profiles)
    return opmap.report(graph(source), graph(next(RELEASED.glob(f"{case}.partitioned.*"), source)))


@pytest.mark.parametrize("baseline", BASELINES, ids=lambda path: path.stem)
def test_a_released_baseline_passes_against_the_same_build(baseline):
    assert opmap.diff(baseline, rebuilt(baseline.stem)).regressions == []


@pytest.mark.parametrize("case", ["flex-is-host", "gpu-kernels", "retyped"])
def test_a_correction_is_shown_and_explained(case):
    found = opmap.diff(RELEASED / f"{case}.json", rebuilt(case))
    assert found.changes
    assert not any(change.regression for change in found.changes)
    assert any("an earlier opmap read differently" in note for note in found.notes)


@pytest.mark.parametrize("case", ["flex-is-host", "gpu-kernels", "profile-broken-row", "retyped"])
def test_the_same_difference_between_two_reports_of_today_is_a_regression(case):
    old, new = opmap.load(RELEASED / f"{case}.json"), rebuilt(case)
    old.revision = new.revision
    assert opmap.diff(old, new).regressions


@pytest.mark.parametrize(("status", "placements"), [("host", (ON_HOST,)), ("unknown", ())])
def test_an_operator_that_leaves_a_delegate_is_no_correction(status, placements):
    """A runtime delegates as it loads, so the program is the same."""
    new = rebuilt("gpu-kernels")
    new.operators[2].status, new.operators[2].placements = status, placements
    assert opmap.diff(RELEASED / "gpu-kernels.json", new).regressions


def test_a_delegate_with_other_kernels_is_no_correction():
    old = opmap.load(RELEASED / "gpu-kernels.json")
    old.timings[0].name = "Delegate/Convolution (NHWC, F32) IGEMM:0"
    assert opmap.diff(old, rebuilt("gpu-kernels")).regressions == ["3 operators moved from xnnpack to gpu: %0-%2"]


def test_a_source_that_was_retyped_after_the_baseline_is_no_correction():
    compiled = RELEASED / "retyped.partitioned.relay"
    old = opmap.report(compiled, compiled)
    old.revision = 0
    assert any("do not match" in regression for regression in opmap.diff(old, rebuilt("retyped")).regressions)


@pytest.mark.parametrize("has_program", [True, False])
def test_an_operator_that_falls_to_the_host_is_no_correction(has_program):
    old, new = (opmap.report(*pair(EXAMPLES / "doorbell-v2")) for _ in range(2))
    old.revision = 0
    fallen = next(operator for operator in new.operators if operator.status == "offloaded")
    fallen.status, fallen.placements = "host", (ON_HOST,)
    if not has_program:
        old.program = new.program = []
    assert "1 operator moved" in opmap.diff(old, new).regressions[0]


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

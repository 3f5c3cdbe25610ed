"""The estimate of a fix's gain, by rule and against the real compilers."""

from dataclasses import replace

import pytest

from opmap.analysis import analyse
from opmap.analysis.what_if import WhatIf
from opmap.formats.relay.costs import COSTS
from opmap.graph import Node, Placement
from opmap.reports.model import Gain
from tests.analysis import rebuilds
from tests.analysis.models import Op, chain, mapping_of, report_of


def two_branches(*regions):
    """Each branch is a relu, a host operator and a relu, and an add joins them."""
    places = [f"npu/{region}" for region in regions]
    return [
        Op("a", "relu", place=places[0]),
        Op("b", "erf", ("a",), "host"),
        Op("c", "relu", ("b",), places[1]),
        Op("d", "relu", place=places[2]),
        Op("e", "sin", ("d",), "host"),
        Op("f", "relu", ("e",), places[3]),
        Op("g", "add", ("f", "c"), places[4]),
    ]


@pytest.mark.parametrize(
    ("regions", "saved"),
    [((0, 1, 0, 1, 1), [0, 0, 1]), ((0, 1, 1, 2, 2), [1, 1, 2]), ((0, 2, 1, 2, 2), [0, 0, 2])],
    ids=["greedy", "depth first", "connected"],
)
def test_the_rule_is_the_one_that_gives_the_real_regions(regions, saved):
    what_if = WhatIf(report_of(two_branches(*regions)), COSTS)
    assert [what_if.gain(fixed).regions for fixed in ([1], [4], [1, 4])] == saved


def test_no_region_is_promised_for_a_compiler_that_joins_no_neighbours():
    ops = chain(*(f"conv@npu/{n}" for n in range(4)), "erf@host", *(f"conv@npu/{n}" for n in range(4, 8)))
    assert report_of(ops).findings[0].gain == Gain(0, None, 0)


def test_a_huge_model_has_gains_for_its_top_findings_only(monkeypatch):
    monkeypatch.setattr("opmap.analysis.findings._MOST_VISITS", 0)
    ops = chain(*(step for n in range(6) for step in (f"conv@npu/{n}", f"op{n}@host")), "conv@npu/6")
    ops[-2] = replace(ops[-2], shape=(1, 8, 8, 16))
    islands = [finding for finding in report_of(ops).findings if finding.code == "host-island"]
    assert (islands[0].causes, [bool(finding.gain) for finding in islands]) == ((11,), [True] * 4 + [False] * 2)


def test_a_split_operator_does_not_hide_the_gain_of_another_fix():
    ops = chain("conv@" + "+".join(f"npu/{n}" for n in range(6)), "erf@host", "conv@npu/6")
    assert [f.gain for f in report_of(ops).findings if f.code == "host-island"] == [Gain(1, 512, 0)]


def test_a_region_that_only_converts_an_output_stays_as_long_as_the_host_computes_that_output():
    def gain(last):
        mapping = mapping_of(chain("conv", "erf@host", "conv@npu/1", f"{last}@host"))
        end = mapping.partitioned.add(Node("operator", last))
        mapping.partitioned.add(Node("opaque", "transpose", [end], placement=Placement("npu", "npu_2", None, None)))
        mapping.matches[mapping.source.operators[-1]].counterparts = (end,)
        return analyse(mapping).findings[0].gain.regions

    assert (gain("erf"), gain("sin")) == (2, 1)


@pytest.mark.parametrize(
    ("build", "seed"),
    [
        pytest.param(rebuilds.vela, 0, marks=pytest.mark.vela),
        pytest.param(rebuilds.vela, 3, marks=pytest.mark.vela),
        pytest.param(rebuilds.qnn, 3, marks=pytest.mark.onnxruntime),
    ],
)
def test_removing_a_cause_gives_the_predicted_regions(tmp_path, build, seed):
    outcomes = list(rebuilds.outcomes(build, tmp_path, seed, blocks=25))
    assert any(outcome.after < outcome.before for outcome in outcomes)
    assert [outcome.predicted for outcome in outcomes] == [outcome.after for outcome in outcomes]

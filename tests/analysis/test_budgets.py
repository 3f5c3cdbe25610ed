"""`opmap.check`, as a user's own test calls it."""

import pytest

import opmap
from opmap import BudgetError
from tests.analysis.models import chain, report_of


def breach(report, **budgets):
    with pytest.raises(AssertionError) as caught:
        opmap.check(report, **budgets)
    return str(caught.value)


def test_each_breach_names_its_operators(doorbell):
    report = doorbell[1]
    assert "81.25% is offloaded (26 of 32)" in breach(report, min_offloaded=90)
    assert "erf %14 on host" in breach(report, min_offloaded=90)
    assert "4 regions (3 ethos-u, 1 cmsis-nn)" in breach(report, max_regions=3)
    assert "%13-%15" in breach(report, max_regions=3)
    assert "qnn.conv2d %21 on cmsis-nn (hint: " in breach(report, require={"*conv2d": "ethos-u"})
    assert "%13-%15" in breach(report, deny="host-island")
    opmap.check(report, min_offloaded=81.25, max_regions=4, require=["erf=host"], deny=["heavy-host-operator"])


def test_unknown_is_never_offloaded_and_removed_is_not_counted():
    report = report_of(chain("conv", "conv@removed", "relu@unknown"))
    opmap.check(report, min_offloaded=50, require={"nn.conv2d": "npu"})
    assert "relu %2 with an unknown target" in breach(report, min_offloaded=50.1)
    assert "relu %2" in breach(report, require="relu=npu")


def test_every_copy_of_a_required_operator_must_be_on_the_target():
    assert "on npu and host" in breach(report_of(chain("pad@npu+host")), require="pad=npu")


@pytest.mark.parametrize(
    ("budgets", "message"),
    [
        ({}, "no budget"),
        ({"min_offloaded": 101}, "from 0 to 100"),
        ({"min_offloaded": float("nan")}, "from 0 to 100"),
        ({"max_regions": -1}, "0 or more"),
        ({"require": ["erf"]}, "expected OP=TARGET"),
        ({"require": ["conv2d=ethos-u"]}, "has no conv2d; did you mean qnn.conv2d"),
        ({"deny": ["island"]}, "no such finding; choose from host-island"),
    ],
)
def test_a_mistyped_budget_neither_passes_nor_fails(doorbell, budgets, message):
    with pytest.raises(opmap.OpmapError, match=message) as caught:
        opmap.check(doorbell[0], **budgets)
    assert not isinstance(caught.value, BudgetError)

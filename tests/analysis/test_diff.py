"""What a diff calls a change, and what a regression."""

import re
from dataclasses import replace

import pytest

import opmap
from opmap.diffing.model import Edit
from tests.analysis.models import Op, chain, report_of, summary
from tests.support import EXAMPLES, pair

DOORBELL = [
    *(("added", None, f"%{number}") for number in (5, 6, 7, 8, 13, 14, 15)),
    *(("moved", f"%{number}", f"%{number + 7}") for number in range(14, 18)),
]


def compare(old, new, **options):
    return opmap.diff(report_of(old), report_of(new), **options)


def test_doorbell(doorbell):
    found = opmap.diff(*doorbell)
    assert summary(found) == DOORBELL
    assert found.changes[7].edits == (Edit("dilation", None, "[3, 3]"), Edit("padding", "[1, 1, 1, 1]", "[3, 3, 3, 3]"))
    assert "dilation=[3, 3]" in found.changes[7].reason.text
    assert found.regressions == [
        "3 operators added on host: %13-%15",
        "4 operators moved from ethos-u to cmsis-nn: %21-%24",
        "ethos-u went from 1 region to 3",
    ]


def test_doorbell_with_no_names_at_all():
    def nameless(case):
        source, partitioned = (re.sub(r"span=\S+", "", path.read_text()) for path in pair(EXAMPLES / case))
        for number, name in enumerate(dict.fromkeys(re.findall(r"%\w+_(?:weight|bias)\b", source))):
            source, partitioned = (text.replace(name, f"%p{number}_") for text in (source, partitioned))
        return opmap.report(source, partitioned)

    old, new = nameless("doorbell-v1"), nameless("doorbell-v2")
    assert not any(operator.name for operator in new.operators)
    assert summary(opmap.diff(old, new)) == DOORBELL


@pytest.mark.parametrize(
    ("old", "new", "prefer", "kind", "worse"),
    [
        ("npu", "host", "", "moved", True),
        ("npu", "dsp", "", "moved", True),
        ("npu", "dsp", "dsp,npu", "moved", False),
        ("npu", "dsp", "dsp", "moved", False),
        ("npu", "dsp", "npu,dsp", "moved", True),
        ("npu", "host", "host", "moved", False),
        ("host", "npu", "", "moved", False),
        ("npu", "unknown", "", "moved", True),
        ("host", "unknown", "", "moved", True),
        ("unknown", "host", "", "moved", False),
        ("npu", "removed", "", "moved", False),
        ("removed", "host", "", "moved", True),
        ("npu", "npu+host", "", "moved", True),
        ("npu+host", "npu", "", "moved", False),
        ("npu/0/npu.a", "npu/0/npu.b", "", "regrouped", False),
        ("npu", "npu/0/npu.b", "", "regrouped", False),
        ("host//fused_relu", "host//fused_add_relu", "", "regrouped", False),
        ("host//fused_add1_relu", "host//fused_add2_relu3", "", None, False),
        ("unknown", "unknown", "", None, False),
    ],
)
def test_a_change_of_place(old, new, prefer, kind, worse):
    found = compare(chain("conv", f"relu@{old}"), chain("conv", f"relu@{new}"), prefer=prefer)
    assert summary(found) == ([(kind, "%1", "%1")] if kind else [])
    assert bool(found.regressions) == worse


@pytest.mark.parametrize(("place", "worse"), [("host", True), ("unknown", True), ("npu", False), ("removed", False)])
def test_an_added_operator(place, worse):
    old, new = chain("conv", "relu"), chain("conv", "relu", f"erf@{place}")
    assert bool(compare(old, new).regressions) == worse
    assert not compare(new, old).regressions


def test_regions_that_multiply_are_a_regression_though_no_operator_changed():
    one, two = chain("conv", "relu"), chain("conv", "relu@npu/1")
    assert compare(one, two).regressions == ["npu went from 1 region to 2"]
    assert compare(two, one).changed
    assert not compare(two, one).regressions


def test_the_first_regions_of_a_target_are_no_regression():
    assert not compare(chain("conv@host", "erf@host", "conv@host"), chain("conv", "erf@host", "conv@npu/1")).regressions


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"a": "meta[relay.Constant][3]"}, {"a": "meta[relay.Constant][4]"}),
        ({"a": "[1, 2]", "b": '"x"'}, {"b": "'x'", "a": "[1i64,2i64]"}),
        ({"out_dtype": '"void"'}, {"out_dtype": "None"}),
        ({"body_subgraph_index": "1"}, {"body_subgraph_index": "2"}),
    ],
)
def test_another_spelling_is_no_edit(old, new):
    assert not compare([Op("0", "f", attrs=old)], [Op("0", "f", attrs=new)]).changed


def test_a_kernel_size_that_only_the_weights_show_is_an_edit():
    old, new = ([Op("0", "CONV_2D", weights=((4, size, size, 4),))] for size in (3, 5))
    assert compare(old, new).changes[0].edits == (Edit("weight shape", "(4, 3, 3, 4)", "(4, 5, 5, 4)"),)
    assert not compare(old, [replace(old[0], weights=(None,))]).changed


def test_a_skip_connection_from_elsewhere_is_an_edit():
    body = chain("conv", "relu", "conv", "tanh")
    found = compare([*body, Op("sum", "add", ("3", "1"))], [*body, Op("sum", "add", ("3", "0"))])
    assert summary(found) == [("edited", "%4", "%4")]
    assert found.changes[0].edits == (Edit("inputs", "%3, %1", "%3, %0"),)


def test_a_regrouped_operator_with_several_placements_names_them_all():
    (change,) = compare(chain("pad@npu+npu/1/npu.a"), chain("pad@npu+npu/1/npu.b")).changes
    assert (change.before.composite, change.after.composite) == ("no composite and npu.a", "no composite and npu.b")


def test_bodies_that_an_earlier_report_did_not_list_are_no_regression():
    old, new = report_of(chain("conv", "If")), report_of(chain("conv", "If", "erf@host", "conv@npu/1"))
    for operator in new.operators[2:]:
        operator.function = "If.then_branch"
    new.opsets = {"ai.onnx": 17}
    assert not opmap.diff(old, new).regressions
    old.opsets = new.opsets
    assert len(opmap.diff(old, new).regressions) == 2


def test_a_huge_dimension_is_compared():
    old, new = (report_of([Op("0", "relu", shape=(size,))]) for size in (1, 10**30))
    assert opmap.diff(old, new).pairs == [(0, 0)]


def test_an_empty_model():
    assert not compare([], []).changed
    assert summary(compare([], chain("relu"))) == [("added", None, "%0")]


def corpus_report(corpus, case):
    return opmap.report(*pair(corpus / case))


def test_one_model_on_two_npus(corpus):
    u55, u85 = (corpus_report(corpus, f"vela/audio-{npu}") for npu in ("u55", "u85"))
    assert summary(opmap.diff(u55, u85)) == [("moved", index, index) for index in ("6", "7", "17", "19", "20")]
    assert not opmap.diff(u55, u85).regressions
    assert opmap.diff(u85, u55).regressions == ["5 operators moved from ethos-u to host: %6-%7, %17, %19-%20"]


def test_one_model_on_two_releases_of_a_compiler(corpus):
    old, new = (corpus_report(corpus, f"relax/{tvm}llama-cublas-runcodegen-fusetir") for tvm in ("tvm0.26-", ""))
    assert not opmap.diff(old, new).changed

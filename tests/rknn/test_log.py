"""`opmap report` on the toolkit's log and a board's profile, with no compiler installed."""

import pytest

import opmap
from tests.rknn.support import REWRITES, TOO_WIDE, eval_perf, log, model, native_half, places

pytest.importorskip("onnx")

PLACES = [
    ("Conv", "rknpu#0"),
    ("Relu", "rknpu#0"),
    ("Celu", "host"),
    ("Sigmoid", "rknpu#1"),
    ("Mul", "rknpu#1"),
    ("CumSum", "rknpu#2"),
]
both_layouts = pytest.mark.parametrize("old", [False, True])


def report(*logs, profiles=(), **edits):
    return opmap.report(model(**edits), logs=logs, profiles=profiles)


def without(text, word):
    return "".join(line for line in text.splitlines(keepends=True) if word not in line)


@both_layouts
def test_each_operator_has_its_layer_cycles_and_reason(old):
    found = report(log(old))
    assert places(found) == PLACES
    assert [each.placements[0].composite for each in found.operators] == [
        *["ConvRelu"] * 2,
        None,
        *["exSwish"] * 2,
        None,
    ]
    assert [each.cycles for each in found.operators] == [2304, None, None, None, None, 512]
    assert found.operators[2].reason.refusal == "no kernel"
    assert (found.estimate.cycles, found.memory) == (3116, {"internal": 12288, "weights": 1536})
    assert "no estimate for 2 of its 5 NPU layers" in found.notes[0]
    assert not found.warnings


def test_a_budget_of_cycles_weighs_the_layers_without_an_estimate():
    found, swish = report(log()), 3 * 2048  # the elements that Sigmoid and Mul read
    opmap.check(found, max_cycles=3116 + swish)
    with pytest.raises(opmap.BudgetError, match=r"leaves out the accelerator's 6\.1k operations"):
        opmap.check(found, max_cycles=3116 + swish - 1)


def test_a_new_layer_without_an_estimate_is_a_slowdown():
    rows = "8  Softmax  FLOAT16  NPU  (1,8,16,16)  (1,8,16,16)  0/0/0  4  Softmax:/Softmax_6\n9  OutputOperator"
    old, new = (
        report(log()),
        report(log().replace("8  OutputOperator", rows).replace(":t5_0", ":t6_0"), after="Softmax"),
    )
    assert old.estimate == new.estimate
    (slower,) = opmap.diff(old, new, max_slowdown=2).regressions
    assert "without an estimate" in str(slower)
    assert not opmap.diff(new, old, max_slowdown=2).regressions
    assert not opmap.diff(old, old, max_slowdown=0).regressions


def test_boundaries_are_counted_in_the_type_that_the_toolkit_stores():
    assert report(log()).regions[0].bytes_out == 8 * 16 * 16 * 2


def test_an_inserted_layer_on_the_host_names_the_operator_that_it_serves():
    found = report(log())
    assert [(each.op, each.target) for each in found.inserted] == [
        ("Conv", "rknpu"),
        ("Transpose", "host"),
        ("Transpose", "rknpu"),
    ]
    assert found.program[0].endswith("inserted for Conv %0")
    (finding,) = [each for each in found.findings if each.code == "inserted-on-host"]
    assert f"1 Transpose for CumSum %5 (compiler: {TOO_WIDE})" in finding.message
    with pytest.raises(opmap.BudgetError):
        opmap.check(found, deny=["inserted-on-host"])


def test_a_fallback_that_the_table_does_not_confirm_is_only_a_note():
    found = report(log().replace("FLOAT16  CPU", "FLOAT16  NPU"))
    assert {each.status for each in found.operators} == {"offloaded"}
    assert found.notes[-1].endswith(f"no layer on the CPU: {TOO_WIDE}")


def test_the_trace_leads_from_the_source_to_the_layer(cli, tmp_path):
    (tmp_path / "model.onnx").write_bytes(model())
    (tmp_path / "build.log").write_text(log())
    printed = cli("report", "model.onnx", "--log", "build.log", "--trace", "CumSum").stdout.split("Passes")[1]
    assert " ".join(printed.split()).endswith("to_einsum -> /CumSum_5#1 convert_einsum_to_conv -> t4_0_tp_conv")


def test_the_two_streams_may_be_saved_apart():
    assert report(native_half(), REWRITES).operators == report(log()).operators


def test_without_the_rewrites_nothing_is_guessed():
    found = report(native_half())
    assert places(found) == [*PLACES[:3], ("Sigmoid",), PLACES[4], ("CumSum",)]
    assert "both streams" in found.notes[-1]


def test_of_several_builds_the_model_s_own_is_chosen():
    other = log().replace("Operator:x", "Operator:image").replace("2304", "1")
    assert report(other + log() + other).operators == report(log()).operators


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (REWRITES, "has no table of layers"),
        (without(log(), "Celu:"), "lacks the row before layer 4"),
        (without(log(), "OutputOperator"), "cut short"),
        (log().partition("OutputOperator:t5_0")[0] + "OutputOperator:t5_0\n", "cut short"),
        (log().replace("Celu:/Celu_2", ""), "cut short or damaged"),
        (log().replace("1152/2304/2304", "n/a"), "cut short or damaged"),
        (log().replace("'], add node = ['/Mul_4_2exswish']", ""), "cut short"),
        (log().replace("remove node", "dropped"), "of another model"),
    ],
    ids=range(8),
)
def test_a_log_that_does_not_add_up_is_refused(text, cause):
    with pytest.raises(opmap.OpmapError, match=cause):
        report(text)


def test_a_log_that_ends_before_the_memory_gets_a_warning():
    assert "lacks the totals of memory" in report(without(log(), "Memory Size")).warnings[0]


@pytest.mark.parametrize(
    ("edit", "changed"),
    [({"activation": "Sin"}, "Sin"), ({"kernel": 5}, "Conv"), ({"between": "Cos"}, "Cos"), ({"after": "Cos"}, "Cos")],
)
def test_an_operator_that_was_edited_after_the_build_is_unknown(edit, changed):
    found = report(log(), **edit)
    assert [each.op for each in found.operators if each.status == "unknown"] == [changed]
    assert found.findings[0].code == "mismatch"


def test_a_model_that_load_onnx_cropped_is_no_mismatch():
    found = report("W load_onnx: If you don't need to crop the model, don't set 'outputs'!\n" + log(), after="Cos")
    assert (found.operators[-1].status, found.operators[-1].note) == ("removed", "outside the part that was built")
    assert "mismatch" not in [each.code for each in found.findings]


def test_the_log_of_another_model_is_refused():
    with pytest.raises(opmap.OpmapError, match="has 4,096 elements in the source and 2,048 in the log"):
        report(log(), channels=16)
    with pytest.raises(opmap.OpmapError, match="has no input 'image'"):
        report(log().replace("Operator:x", "Operator:image"))


@both_layouts
def test_a_profile_times_layers_and_inserted_layers_apart(old):
    found = report(log(), profiles=[eval_perf(old)])
    times = {each.name: (each.microseconds, each.indices) for each in found.timings}
    assert times["/Conv_0"] == (100, (0, 1))
    assert times["t4_0_tp_conv"] == (40, (5,))
    assert (250, "host") in [(each.microseconds, each.target) for each in found.timings if "CumSum %5" in each.name]
    assert sum(each.microseconds for each in found.timings) == 870


def test_the_first_of_several_inferences_is_the_warm_up():
    found = report(log(), profiles=[eval_perf(scale=9) + eval_perf() + eval_perf(scale=3)])
    assert (found.runs, sum(each.microseconds for each in found.timings)) == (2, 1740)


def test_a_profile_alone_places_what_kept_its_name():
    assert places(report(profiles=[eval_perf()]))[:3] == PLACES[:3]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (eval_perf().replace(": 870", ": 2000"), "add up to 870"),
        (eval_perf().replace("Transpose  FLOAT16  CPU", "Transpose  FLOAT16  NPU"), "lists other layers"),
        ("Total Time(us): 870\nFPS: 1149.43\n", "perf_debug=True"),
    ],
    ids=["total", "other build", "no layers"],
)
def test_a_profile_that_cannot_be_used_is_refused(text, cause):
    with pytest.raises(opmap.OpmapError, match=cause):
        report(log(), profiles=[text])

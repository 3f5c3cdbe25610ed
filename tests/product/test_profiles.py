"""A profile held against its own total, and several profiles in one report."""

import pytest

import opmap
from opmap import formats
from opmap.analysis import analyse
from opmap.inputs import open_input
from opmap.mapping import Mapping, Measurement
from opmap.mapping.measurements import record_times
from tests.support import EXAMPLES

MODEL = EXAMPLES / "gesture.tflite"


def serial_log(*ticks):
    """As TFLite Micro prints it, with a run for each number."""
    operators = opmap.report(MODEL, MODEL).operators
    return "".join(f"{operator.op} took {each} ticks (0 ms).\n" for each in ticks for operator in operators)


def test_profiles_are_pooled_by_their_runs_without_either_warm_up():
    report = opmap.report(MODEL, profiles=[serial_log(900, 10, 10, 10), serial_log(900, 50)])
    assert (report.runs, {timing.ticks for timing in report.timings}) == (4, {20})


def test_a_second_profile_of_another_model_is_refused():
    with pytest.raises(opmap.OpmapError, match="another build"):
        opmap.report(MODEL, profiles=[serial_log(10), serial_log(10).replace("CONV_2D", "TANH")])


def recorded(total, **options):
    """The report of a profile with two kernels of 100 and 200 us."""
    given = open_input(MODEL, "source")
    graph = formats.read(given)
    mapping = Mapping(graph, graph)
    kernels = [Measurement(f"k{at}", "host", 100 * (at + 1), (graph.operators[at],)) for at in range(2)]
    record_times(mapping, given.name, kernels, 5, total, **options)
    return analyse(mapping)


def test_time_that_no_kernel_explains_has_a_row_and_is_gated(cli, tmp_path):
    report = recorded(5000)
    assert [(timing.target, timing.microseconds) for timing in report.timings[2:]] == [("unattributed", 4700)]
    opmap.save(report, tmp_path / "r.json")
    assert "5.00 ms: outside the kernels 4.70 ms (94%), host 300.0 us (6%)" in cli("report", "r.json").stdout
    by_kind = cli("report", "r.json", "--by", "kind").stdout
    assert "(outside the kernels)" in by_kind and "no source operator" not in by_kind
    assert "unattributed,unknown" in cli("report", "r.json", "--summary", "--format", "csv").stdout
    assert "4.70 ms (94%)" in cli("report", "r.json", "--format", "html").stdout
    assert "4.70 ms outside the kernels" in cli("check", "r.json", "--max-time", "2", status=1).stdout


def test_kernels_that_exceed_the_total_are_said_or_refused():
    report = recorded(250)
    assert (len(report.timings), report.inference_time) == (2, 250)
    assert "add up to 300.0 us, but an inference takes 250.0 us" in report.warnings[0]
    assert not recorded(299).warnings
    assert "at the same time" in recorded(100, may_overlap=True).notes[0]
    with pytest.raises(opmap.OpmapError, match="mixes several runs"):
        recorded(100)


def test_a_report_without_a_total_is_compared_by_its_kernels():
    [cost] = opmap.diff(recorded(None), recorded(5000)).costs
    assert (cost.old, cost.new) == (300, 300)
    [cost] = opmap.diff(recorded(1000), recorded(5000)).costs
    assert (cost.old, cost.new) == (1000, 5000)

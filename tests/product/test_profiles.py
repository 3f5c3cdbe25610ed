"""Several profiles in one report."""

import pytest

import opmap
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

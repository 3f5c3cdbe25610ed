"""`opmap probe` refuses what it cannot do, before it compiles anything."""

import pytest

from tests.support import EXAMPLES

GESTURE = EXAMPLES / "gesture.tflite"


def test_the_help_has_an_example(cli):
    shown = " ".join(cli("probe", "--help").stdout.split())
    assert "opmap probe model.tflite --target" in shown
    assert "<bool>" not in shown and "<str>" not in shown


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [
        (EXAMPLES / "doorbell-v1" / "source.relay", "qnn", "cannot probe Relay for the target 'qnn'"),
        (GESTURE, "llvm", "cannot probe TFLite for the target 'llvm'"),
    ],
)
def test_other_formats_and_targets_are_refused(cli, model, target, message):
    said = cli("probe", model, "--target", target, status=2).stderr
    assert message in said
    assert "TFLite with Vela: ethos-u55" in said and "ONNX with ONNX Runtime: qnn" in said


@pytest.mark.vela
def test_an_unknown_operator_is_refused(cli):
    said = cli("probe", GESTURE, "--target", "ethos-u55-128", "--operator", "12", status=2).stderr
    assert "12: no operator has this id" in said

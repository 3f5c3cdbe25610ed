"""What `compile` and `probe` say of builds that fail on the real QNN, and the faults that users reported."""

import pytest

import opmap
from opmap.errors import BuildError
from tests.probe.support import QNN_OPTIONS, probe

pytestmark = pytest.mark.onnxruntime


@pytest.fixture
def faults(corpus):
    return corpus.parent / "faults"


def test_a_failing_pattern_is_narrowed_cured_and_saved(faults, tmp_path):
    found = probe(faults / "probe-failing-pattern/m.onnx", "qnn", ["--dimension", "B=1"], tmp_path)
    assert "No operator fails alone. The build fails on the pattern %2-%8" in str(found)
    assert "builds with a Div in place of Reciprocal and Mul" in str(found)
    assert "Shape %0 and Cast %1 fold to constants and are not probed" in str(found)
    with pytest.raises(BuildError, match="Failed to finalize") as raised:
        opmap.compile(found.failure.file, "qnn", options=QNN_OPTIONS)
    assert "Reciprocal" in {each.op for each in raised.value.report.operators}, "the compiler had partitioned it"


def test_a_boolean_mask_is_not_only_left_out(faults):
    found = probe(faults / "probe-attention-mask/m.onnx", "qnn")
    assert "Accepted if `attn_mask` is float32" in str(found)
    assert found.probes[0].cure == "the same with an additive mask"
    assert "alter" not in str(found)


def test_an_infinite_scale_is_named(corpus):
    with pytest.raises(BuildError), pytest.warns(UserWarning, match="Where_output_0' at %41 is infinite"):
        opmap.compile(corpus / "unfixed/roberta-infinite-scale.onnx", "qnn", options=QNN_OPTIONS)


def test_a_scale_of_zero_is_named(tmp_path):
    import numpy as np

    from opmap.formats.scales import unusable_scales
    from opmap.inputs import open_input
    from tests.probe.test_onnx import write

    text = "net (float[4] x) => (uint8[4] y) { a = Relu(x) y = QuantizeLinear(a, s) }"
    path = write(tmp_path, text, s=np.zeros((), "float32"))
    (sentence,) = unusable_scales(open_input(path), str(path))
    assert sentence.startswith("The quantisation scale of 'a' at %1 is zero.")

"""The proof must refute a rule that is wrong, even if only on rare inputs."""

import pytest

from tests.fix.support import rewrite

pytestmark = pytest.mark.onnxruntime

HEADER = '<ir_version: 10, opset_import: ["": 23]>\n'
FLOATS = "net (float[4,8] x) => (float[4,8] y) {{ y = {} }}"
INTEGERS = "net (int64[4,8] x) => (int64[4,8] y) {{ y = {} }}"
ATTENTION = """net (float[1,2,4,8] q, float[1,2,4,8] k, float[1,2,4,8] v, bool[4,4] m) => (float[1,2,4,8] y) {
    y = Attention(q, k, v, m) }"""


def _finite_mask(site, q, k, v, mask):
    import numpy as np

    return site.again(q, k, v, site.op.Where(mask, np.float32(0), np.float32(-1e4)))


def _in(dtype, op):
    return lambda site, x: site.op.cast(site.op.call(op, site.op.cast(x, dtype)), site.dtype(x))


WRONG = {
    "another function": (FLOATS.format("Relu(x)"), lambda site, x: site.op.Abs(x)),
    "an approximation": (FLOATS.format("Gelu(x)"), lambda site, x: site.op.Gelu(x, approximate="tanh")),
    "less precision": (FLOATS.format("Tanh(x)"), _in("float16", "Tanh")),
    "an overflow": (FLOATS.format("Softplus(x)"), lambda site, x: site.op.Log(site.op.Add(site.op.Exp(x), 1))),
    "an overflow of float16": (
        FLOATS.format("Abs(x)").replace("float", "float16"),
        lambda site, x: site.op.Sqrt(site.op.Mul(x, x)),
    ),
    "zero by zero": (FLOATS.format("Sign(x)"), lambda site, x: site.op.Div(x, site.op.Abs(x))),
    "no NaN": ("net (float[4,8] x) => (bool[4,8] y) { y = IsNaN(x) }", lambda site, x: site.op.Less(x, x)),
    "halves": (FLOATS.format("Round(x)"), lambda site, x: site.op.Floor(site.op.Add(x, 0.5))),
    "another shape": (FLOATS.format("Identity(x)"), lambda site, x: site.op.Transpose(x)),
    "wide integers": (INTEGERS.format("Abs(x)"), _in("int32", "Abs")),
    "a fully masked row": (ATTENTION, _finite_mask),
}


def _proofs(model, replacement):
    from opmap.formats.onnx.fixing.rule import Rule

    return rewrite(HEADER + model, Rule("test", "", "*", replacement))[1]


@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_rule_is_refuted(fault):
    (proof,) = _proofs(*WRONG[fault])
    assert proof.failure and "does not run" not in proof.failure


def test_a_right_rule_is_proven_with_its_tolerance():
    (proof,) = _proofs(FLOATS.format("Tan(x)"), lambda site, x: site.op.Div(site.op.Sin(x), site.op.Cos(x)))
    assert not proof.failure and proof.inputs > 10 and proof.error <= proof.tolerance == 1e-5


def _compare(tmp_path, old, new, rewritten=()):
    import onnx

    from opmap.formats.onnx.fixing.comparison import compare

    paths = [tmp_path / "old.onnx", tmp_path / "new.onnx"]
    for path, text in zip(paths, (old, new), strict=True):
        onnx.save(onnx.parser.parse_model(HEADER + text), path)
    return compare(*paths, rewritten, {}).verdict


def test_whole_models_are_told_apart_from_rounding(tmp_path):
    chaotic = """net (float[64,64] x) => (float[64,64] y) <float big = {{1e7}}> {{
        a = Tanh(x) {} b = Mul(t, big) y = Sin(b) }}"""
    exact, rounded = chaotic.format("t = Tan(a)"), chaotic.format("s = Sin(a) c = Cos(a) t = Div(s, c)")
    assert _compare(tmp_path, exact, exact) == "equal"
    assert _compare(tmp_path, exact, rounded, ["t"]) == "unstable"
    assert _compare(tmp_path, FLOATS.format("Relu(x)"), FLOATS.format("Abs(x)"), ["y"]) == "different"


def test_findings_promise_only_rules_that_exist():
    import onnx

    from opmap.formats.onnx.fixing.rules import RULES
    from opmap.formats.onnx.rules import RULES as FORMAT

    for op in FORMAT.rewritable - {op for rule in RULES for op in rule.ops}:
        schema = onnx.defs.get_schema(op)
        assert schema.has_function or schema.has_context_dependent_function, op

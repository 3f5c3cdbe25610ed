"""A model that was edited and not rebuilt."""

import pytest

import opmap
from tests.relax.scripts import call_tir, constant, function, module, primfunc
from tests.relay.support import mismatch

BODY = f"""
a: $ = R.nn.conv2d(x, {constant(0)}, strides=[1, 1], dilation=[1, 1])
b: $ = R.clip(a, R.prim_value(0), R.prim_value(6))
y: $ = R.nn.softmax(b, axis=1)
return y
"""
REGION = module(function(BODY, "fused_npu", attrs='"Codegen": "npu"'), function("y: $ = cls.fused_npu(x)\nreturn y"))
CALLS = [("p", "conv2d", "x", constant(0)), ("q", "tir_clip", "p"), ("y", "softmax", "q")]
KERNELS = module(
    *(primfunc(kernel, len(operands)) for _, kernel, *operands in CALLS),
    function("\n".join([*(call_tir(*call) for call in CALLS), "return y"])),
)
CLIP = "R.clip(a, R.prim_value(0), R.prim_value(6))"
TRANSPOSE = "R.permute_dims(b, axes=[0, 1, 3, 2])"


@pytest.mark.parametrize(
    ("compiled", "old", "new", "unknown", "cause"),
    [
        (REGION, "dilation=[1, 1]", "dilation=[2, 2]", "a", "dilation is [2, 2] in the source but [1, 1]"),
        (REGION, "R.prim_value(6)", "R.prim_value(1)", "b", "is 1 in the source but 6"),
        (REGION, CLIP, "R.erf(a)", "b", "which has relax.clip instead"),
        (REGION, "y: $ = R.nn.softmax(b", f"c: $ = {TRANSPOSE}\ny: $ = R.nn.softmax(c", "c", "permute_dims c: not in"),
        (KERNELS, CLIP, "R.erf(a)", "b", "which has relax.clip instead"),
        (KERNELS, "nn.softmax", "nn.log_softmax", "y", "which has relax.nn.softmax instead"),
        (KERNELS, "return y", "return b", "y", "used in the compiled model, but not in the source"),
        (KERNELS, CLIP, "a", None, "that the source lacks (relax.clip)"),
        (KERNELS, "y: $ = R.nn.softmax(b", "c: $ = R.exp(b)\ny: $ = R.nn.softmax(c", "c", "relax.exp c: not in"),
        (KERNELS, "a: $", 'a: R.Tensor((1, 2, 4, 4), dtype="float32")', "a", "one of shape [1, 8, 4, 4]"),
    ],
    ids=lambda value: "" if "class" in str(value) else None,
)
def test_an_edit_is_named_and_its_operator_is_unknown(compiled, old, new, unknown, cause):
    assert not mismatch(opmap.report(module(function(BODY)), compiled))
    report = opmap.report(module(function(BODY.replace(old, new))), compiled)
    assert cause in mismatch(report)
    assert all(operator.status == "unknown" for operator in report.operators if operator.id == unknown)


@pytest.mark.parametrize(
    ("case", "old", "new", "unknown"),
    [
        ("resnet8-tensorrt", "R.nn.conv2d(lv2,", "R.nn.conv2d(lv1,", "lv3"),
        ("resnet8-fuseops", "R.nn.conv2d(lv2,", "R.nn.conv2d(lv1,", "lv3"),
        ("resnet8-fuseops", "R.add(lv2, lv7)", "R.add(lv5, lv7)", "lv8"),
    ],
)
def test_another_operand_is_noticed(corpus, case, old, new, unknown):
    folder = corpus / "relax" / case
    report = opmap.report((folder / "source.py").read_text().replace(old, new), folder / "partitioned.py")
    assert f"{unknown}: other values are read" in mismatch(report)
    assert [operator.status for operator in report.operators if operator.id == unknown] == ["unknown"]


def test_look_alikes_in_two_external_calls_keep_their_target():
    source = f"a: $ = R.matmul(x, {constant(0)})\nb: $ = R.matmul(x, {constant(1)})\ny: $ = R.subtract(a, b)\nreturn y"
    calls = [
        f'p = R.call_dps_packed("fused_relax_matmul_npu", (x, {constant(0)}), out_ty=$)',
        f'y = R.call_dps_packed("fused_relax_matmul_relax_subtract_npu", (x, {constant(1)}, p), out_ty=$)',
    ]
    operators = opmap.report(module(function(source)), module(function("\n".join([*calls, "return y"])))).operators
    assert [(each.placements[0].target, each.placements[0].region is None) for each in operators] == [
        ("npu", True),
        ("npu", True),
        ("npu", False),
    ]


@pytest.mark.parametrize("compiled", [REGION, KERNELS], ids=["region", "kernels"])
def test_a_source_of_another_element_type_is_a_mismatch(compiled):
    source = module(function(BODY))
    assert not mismatch(opmap.report(source, compiled))
    assert "float16 in the source but float32" in mismatch(opmap.report(source.replace("float32", "float16"), compiled))
    assert "float32 in the source but float16" in mismatch(opmap.report(source, compiled.replace("float32", "float16")))

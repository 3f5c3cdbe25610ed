"""A model that was edited and not rebuilt."""

import pytest

import opmap
from tests.relay.support import T, main, mismatch, region
from tests.support import EXAMPLES

BODY = """%0 = nn.conv2d(%x, meta[relay.Constant][0], padding=[1, 1, 1, 1], channels=4, kernel_size=[3, 3]);
%1 = clip(%0, a_min=0f, a_max=6f);
%2 = multiply(%1, 2f);
%3 = add(%2, %0);
nn.softmax(%3, axis=1)"""
COMPILED = main("@npu_0(%x)") + region(BODY.replace("%x", "%a"))


@pytest.mark.parametrize(
    ("old", "new", "unknown", "cause"),
    [
        ("channels", "dilation=[3, 3], channels", ["%0"], "dilation is [3, 3] in the source but [1, 1] when compiled"),
        ("[1, 1, 1, 1]", "[0, 0, 2, 2]", ["%0"], "padding is [0, 0, 2, 2] in the source"),
        ("channels=4", "channels=8", ["%0"], "channels is 8 in the source but 4"),
        ("a_max=6f", "a_max=1f", ["%1"], "a_max is 1f"),
        ("2f", "3f", ["%2"], "a scalar operand is 3f"),
        ("axis=1", "axis=0", ["return"], "axis is 0"),
        (
            "clip(%0, a_min=0f, a_max=6f)",
            "erf(%0)",
            ["%1"],
            "erf %1: not in the compiled model, which has clip instead",
        ),
        ("channels=4, kernel_size=[3, 3]", "channels=4, kernel_size=[5, 5]", ["%0"], "kernel_size is [5, 5]"),
        ("add(%2, %0)", "add(%2, %2)", ["%3"], "other values are read"),
        ("add(", "subtract(", ["%3"], "which has add instead"),
        ("add(%2, %0)", "add(%2, %1)", ["%3"], "other values are read"),
        ("%2 = multiply(%1", "%9 = tanh(%1);\n%2 = multiply(%9", ["%9"], "tanh %9: not in the compiled model"),
        ("clip(%0, a_min=0f, a_max=6f)", "%0", [], "has 1 operator that the source lacks (clip)"),
        (
            "%0 = nn.conv2d(%x",
            "%9 = nn.pad(%x, 0f, pad_width=[[1, 1]]);\n%0 = nn.conv2d(%9",
            ["%9"],
            "nn.pad %9: not in",
        ),
    ],
)
def test_an_edit_is_named_and_its_operator_is_unknown(old, new, unknown, cause):
    report = opmap.report(main(BODY.replace(old, new)), COMPILED)
    assert cause in mismatch(report)
    assert [operator.id for operator in report.operators if operator.status == "unknown"] == unknown


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[1, 1, 1, 1]", "[1i64, 1i64]"),
        ("channels=4", 'strides=[1, 1], channels=4, out_dtype="float32"'),
        ("axis=1", "axis=-1"),
        (", axis=1", ""),
        (", kernel_size=[3, 3]", ""),
        ("multiply(%1, 2f)", "divide(%1, 0.5f)"),
    ],
)
def test_another_spelling_is_no_edit(old, new):
    report = opmap.report(main(BODY.replace(old, new)), COMPILED)
    assert not mismatch(report)
    assert {operator.status for operator in report.operators} == {"offloaded"}


@pytest.mark.parametrize("op", ["sum", "argmax", "cumsum"])
def test_an_omitted_axis_stands_for_all(op):
    compiled = main("@npu_0(%x)") + region(f"{op}(%a)")
    assert "axis is [1] in the source but None" in mismatch(opmap.report(main(f"{op}(%x, axis=[1])"), compiled))
    assert not mismatch(opmap.report(main(f"{op}(%x, axis=None)"), compiled))


@pytest.mark.parametrize(("op", "status"), [("qnn.csi.clip", "offloaded"), ("vendor.other", "unknown")])
def test_a_vendor_s_operator_is_believed_if_it_is_named_after_the_source_s(op, status):
    report = opmap.report(main(BODY), COMPILED.replace("clip", op))
    assert (report.operators[1].status, bool(mismatch(report))) == (status, status == "unknown")


def offloaded(body):
    """After an `erf` on the host, and with types, as a compiler prints it."""
    typed = body.replace("%x", "%a").replace(");", f") /* ty={T} */;")
    return main(f"%8 = erf(%x) /* ty={T} */;\n@npu_0(%8)") + region(typed)


QUANTISED = "(%x, %x, 1f, 0, 1f, 0, 1f, 0)"
TRANSPOSE = "transpose({}, axes=[1, 0])"
EXP_TANH = "%0 = exp(%x);\ntanh(%0)"


@pytest.mark.parametrize(
    ("source", "compiled", "unknown", "cause"),
    [
        (f"qnn.mul{QUANTISED}", f"qnn.add{QUANTISED}", ["return"], "which has qnn.add instead"),
        ("nn.softmax(%x)", "exp(%x)", ["return"], "which has exp instead"),
        ("divide(%x, %x)", "multiply(%x, %x)", ["return"], "which has multiply instead"),
        ("sqrt(%x)", "rsqrt(%x)", ["return"], "which has rsqrt instead"),
        (
            "%0 = exp(%x);\nnn.softmax(%0, axis=0)",
            "%0 = exp(%x);\nnn.softmax(%0)",
            ["return"],
            "0 in the source but -1",
        ),
        (
            "%0 = exp(%x);\nnn.softmax(%0)",
            "%0 = exp(%x);\nnn.softmax(%0, axis=0)",
            ["return"],
            "-1 in the source but 0",
        ),
        (f"%0 = exp(%x);\n%1 = {TRANSPOSE.format('%0')};\ntanh(%1)", EXP_TANH, ["%1"], "transpose %1: not in"),
        ('%0 = exp(%x);\n%1 = cast(%0, dtype="float16");\ntanh(%1)', EXP_TANH, ["%1"], "cast %1: not in"),
        (
            "%0 = add(%x, 1f);\n%1 = nn.relu(%0);\n%2 = exp(%0);\nsubtract(%1, %2)",
            "%0 = add(%x, 1f);\n%1 = nn.relu(%0);\n%2 = exp(%1);\nsubtract(%1, %2)",
            ["%2"],
            "other values are read",
        ),
    ],
)
def test_an_edit_that_resembles_a_rewrite_is_noticed(source, compiled, unknown, cause):
    report = opmap.report(main(f"%8 = erf(%x);\n{source.replace('%x', '%8')}"), offloaded(compiled))
    assert cause in mismatch(report)
    assert [operator.id for operator in report.operators if operator.status == "unknown"] == unknown


@pytest.mark.parametrize(
    ("source", "compiled"),
    [
        ("%0 = exp(%x);\n%1 = transpose(%0, axes=[0, -1]);\ntanh(%1)", EXP_TANH),
        ('%0 = exp(%x);\n%1 = cast(%0, dtype="float32");\ntanh(%1)', EXP_TANH),
        (f"%0 = exp(%x);\n%1 = {TRANSPOSE.format('%0')};\n%2 = {TRANSPOSE.format('%1')};\ntanh(%2)", EXP_TANH),
        (f'%0 = {TRANSPOSE.format("%x")};\nnn.max_pool2d(%0, layout="NHWC")', "nn.max_pool2d(%x)"),
        ("%0 = sqrt(%x);\ndivide(%x, %0)", "%0 = rsqrt(%x);\nmultiply(%x, %0)"),
        (
            "qnn.mul(%x, meta[relay.Constant][0], 1f, 0, 1f, 0, 1f, 0)",
            "%0 = qnn.conv2d(%x, meta[relay.Constant][0], 0, 0, 1f, 1f);\n"
            "%1 = nn.bias_add(%0, meta[relay.Constant][1]);\nqnn.requantize(%1, 1f, 0, 1f, 0)",
        ),
        (
            "%0 = add(%x, 1f);\n%1 = add(%0, 2f);\nsubtract(%0, %1)",
            "%0 = add(%x, 1f);\n%1 = add(%x, 3f);\nsubtract(%0, %1)",
        ),
    ],
)
def test_the_rewrite_itself_is_no_edit(source, compiled):
    assert not mismatch(opmap.report(main(f"%8 = erf(%x);\n{source.replace('%x', '%8')}"), offloaded(compiled)))


def test_a_pass_may_make_an_operator_of_a_padding():
    padded = "%9 = nn.pad(%a, 0f, pad_width=[[1, 1], [1, 1]]);\n%0 = nn.conv2d(%9"
    compiled = COMPILED.replace("%0 = nn.conv2d(%a", padded).replace("[1, 1, 1, 1]", "[0, 0, 0, 0]")
    assert not mismatch(opmap.report(main(BODY), compiled))


def test_the_next_version_of_a_model_with_the_last_one_s_build():
    report = opmap.report(EXAMPLES / "doorbell-v2" / "source.relay", EXAMPLES / "doorbell-v1" / "partitioned.relay")
    assert "dilation is [3, 3]" in mismatch(report)
    assert [each.status for each in report.operators if "dilation" in each.attrs or each.op == "erf"] == ["unknown"] * 2


@pytest.mark.parametrize(("ours", "theirs"), [("float16", "float32"), ("float32", "float16"), ("float64", "float32")])
def test_a_source_of_another_element_type_is_a_mismatch(ours, theirs):
    report = opmap.report(main(BODY).replace("float32", ours), COMPILED.replace("float32", theirs))
    assert f"is {ours} in the source but {theirs} when compiled" in mismatch(report)
    assert report.operators[0].status == "unknown"


def test_another_quantised_type_behind_the_same_interface_is_a_mismatch():
    body = '%0 = qnn.quantize(%x, 1f, 0, out_dtype="int8");\n%1 = nn.relu(%0);\nqnn.dequantize(%1, 1f, 0)'
    compiled = main("@npu_0(%x)") + region(body.replace("%x", "%a"))
    assert not mismatch(opmap.report(main(body), compiled))
    assert "int16 in the source but int8" in mismatch(opmap.report(main(body.replace("int8", "int16")), compiled))

"""Tracing the kernels of a model that the real ONNX Runtime optimised, and noticing that a file is stale."""

from contextlib import suppress
from itertools import permutations

import pytest

import opmap
from opmap import formats
from opmap.compilers.onnxruntime.matching import match
from opmap.inputs import open_input
from tests.onnx.models import Model, one_region, parsed, random_model, transformer
from tests.onnx.runtime import judge, optimise, true_kernels
from tests.support import pair
from tests.truth import misses

pytestmark = pytest.mark.onnxruntime


def mismatch(report):
    return next((finding.message for finding in report.findings if finding.code == "mismatch"), None)


def unknown(report):
    return [op.op for op in report.operators if op.status == "unknown"]


def kernels(report):
    """Each fused kernel's type and members."""
    groups = {}
    for op in report.operators:
        for place in op.placements:
            if place.group is not None:
                groups.setdefault((place.group, place.composite), []).append(op.op)
    return [(composite, " ".join(members)) for (_, composite), members in groups.items()]


def residual(named=True, activation="Relu", alpha=0.25, extra=None, **attributes):
    """Wide enough for the blocked layout on any x86 processor."""
    model = Model(named)
    x = model.add("Conv", model.input(shape=[1, 16, 8, 8]), model.weight(16, 16, 1, 1))
    x = model.add("LeakyRelu", model.add("BatchNormalization", x, *[model.weight(16) for _ in range(4)]), alpha=alpha)
    y = model.add("Conv", x, model.weight(16, 16, 3, 3), **{"pads": [1] * 4, **attributes})
    y = model.add(activation, model.add("Add", y, x))
    result = model.add("Softmax", model.add("Flatten", model.add("MaxPool", y, kernel_shape=[2, 2])))
    if extra:
        pool = model.nodes[-3]
        pool.input[0] = model.add(extra, y)
    return model.bytes(result)


@pytest.mark.parametrize("named", [True, False])
def test_kernels_in_the_blocked_layout_are_composites_on_the_host(tmp_path, named):
    report = opmap.report(residual(named), optimise(residual(named), tmp_path / "m.onnx"))
    assert [members for _, members in kernels(report)] == ["Conv BatchNormalization LeakyRelu", "Conv Add Relu"]
    assert {op.status for op in report.operators} == {"host"}


@pytest.mark.parametrize("seed", range(12))
def test_random_models_agree_with_the_truth_from_their_values(tmp_path, seed):
    source = random_model(seed, 30, named=seed % 2 == 0, dynamic=seed % 3 == 0)
    optimised = optimise(source, tmp_path / "m.onnx")
    report = opmap.report(source, optimised)
    verdicts, missed = judge(report, true_kernels(source, optimised))
    assert (missed, mismatch(report)) == ([], None)
    assert verdicts["right"] > 25


@pytest.mark.parametrize(("named", "sizes"), [(True, None), (False, None), (True, {"batch": 2, "sequence": 5})])
def test_a_transformers_kernels_have_their_members(tmp_path, named, sizes):
    source = transformer(named=named)
    optimised = optimise(source, tmp_path / "m.onnx", sizes=sizes)
    report = opmap.report(source, optimised)
    assert judge(report, true_kernels(source, optimised, {"sequence": 5}))[1] == unknown(report) == []
    found = dict(kernels(report))
    if sizes:
        assert found["SkipLayerNormalization"] == "Add ReduceMean Sub Pow ReduceMean Add Sqrt Div Mul Add"
        assert found["Gemm"] == "MatMul Add"
    else:
        assert found["Attention"].count("MatMul") == 5


@pytest.mark.parametrize("named", [True, False])
def test_a_quantised_kernel_holds_its_quantisers(tmp_path, named):
    model = Model(named)

    def quantised(x):
        scale, zero = model.constant(0.1 + 0.01 * len(model.nodes)), model.constant(0, "int8")
        return model.add("DequantizeLinear", model.add("QuantizeLinear", x, scale, zero), scale, zero)

    x = quantised(model.input())
    for seed in (1, 2):
        stored = model.constant(model.np.full((8, 8, 1, 1), seed), "int8")
        x = quantised(
            model.add("Conv", x, model.add("DequantizeLinear", stored, model.constant(0.5), model.constant(0, "int8")))
        )
    source = model.bytes(x)
    report = opmap.report(source, optimise(source, tmp_path / "m.onnx"))
    assert kernels(report) == [("QLinearConv", "DequantizeLinear DequantizeLinear Conv QuantizeLinear")] * 2
    assert (unknown(report), mismatch(report)) == ([], None)


def test_operators_that_the_optimiser_drops_or_expands_are_no_mismatch(tmp_path):
    source = parsed("""main (float[batch, 4, 4] x) => (float[] y)
        <int64[1] zero = {0}, int64[1] end = {9223372036854775807}, int64[1] step = {1}, float one = {1}> {
        p = Abs(x) a = Slice(p, zero, end, zero, step) b = Mul(a, one) c = Transpose<perm = [0, 2, 1]>(b) d = Mish(c)
        e = Transpose<perm = [0, 2, 1]>(d) f = Cast<to = 10>(e) g = Erf(f) y = Cast<to = 1>(g) }""")
    report = opmap.report(source, optimise(source, tmp_path / "m.onnx"))
    assert (unknown(report), mismatch(report)) == ([], None)
    assert [(op.op, op.note) for op in report.operators if op.status == "host" and op.op not in ("Abs", "Cast")] == [
        ("Mish", "became Softplus, Tanh, Mul"),
        ("Erf", None),
    ]


@pytest.mark.parametrize("clamp", ["c = Relu(d)", "c = Clip(d, low, high)", "e = Clip(d, low, high) c = Reshape(e, s)"])
def test_a_clamp_goes_with_a_quantiser_that_has_no_effect(tmp_path, clamp):
    source = parsed(f"""main (float[4, 4] x) => (float[] y, float[] z)
        <float scale = {{0.01}}, uint8 zero = {{0}}, float low = {{0}}, float high = {{6}}, int64[1] s = {{16}}> {{
        q = QuantizeLinear(x, scale, zero) d = DequantizeLinear(q, scale, zero) z = Sin(d) {clamp}
        r = QuantizeLinear(c, scale, zero) f = DequantizeLinear(r, scale, zero) y = Erf(f) }}""")
    report = opmap.report(source, optimise(source, tmp_path / "m.onnx"))
    assert (unknown(report), mismatch(report)) == ([], None)
    assert [op.status for op in report.operators if op.op in ("Clip", "Relu")] == ["removed"]


@pytest.mark.parametrize("order", [1, -1])
def test_an_output_may_replace_its_duplicate(tmp_path, order):
    twins = " ".join(["y = Selu(a)", "b = Selu(a) z = Erf(b)"][::order])
    outputs = ", ".join(["float[] y", "float[] z"][::order])
    source = parsed(f"main (float[4] x) => ({outputs}) {{ a = Abs(x) {twins} }}")
    optimised = optimise(source, tmp_path / "m.onnx")
    report = opmap.report(source, optimised)
    assert (unknown(report), mismatch(report)) == ([], None)
    kept = formats.read(open_input(optimised)).operators
    assert sorted(op.op for op in report.operators if op.status == "host") == sorted(node.op for node in kept)


def test_a_reshape_does_not_hold_a_transposition_that_was_cancelled(tmp_path):
    source = parsed("""main (float[2, 3, 4] x) => (float[] y, float[] z) <int64[2] s = {6, 4}> {
        a = Transpose<perm = [0, 2, 1]>(x) b = Tanh(a) c = Transpose<perm = [0, 2, 1]>(b) y = Reshape(c, s)
        z = Erf(c) }""")
    report = opmap.report(source, optimise(source, tmp_path / "m.onnx"))
    assert [op.op for op in report.operators if op.status != "host"] == ["Transpose", "Transpose"]
    assert (unknown(report), kernels(report)) == ([], [])


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("edit", "cause", "doubted"),
    [
        ({"dilations": [2, 2], "pads": [2] * 4}, "dilations is [2, 2] in the source and ", "Conv"),
        ({"alpha": 0.5}, "alpha is 0.5 in the source and 0.25", "LeakyRelu"),
        ({"activation": "Tanh"}, "in the source and Relu in the compiled model", "Tanh"),
        ({"extra": "Sin"}, "Sin %9: the compiled model lacks it", "Sin"),
    ],
)
def test_an_edit_after_the_build_is_the_first_finding(tmp_path, named, edit, cause, doubted):
    compiled = optimise(residual(named), tmp_path / "m.onnx")
    report = opmap.report(residual(named, **edit), compiled)
    assert report.findings[0].code == "mismatch"
    assert cause in mismatch(report)
    assert doubted in unknown(report) and "Softmax" not in unknown(report)


def test_a_stale_host_operator_beside_a_region_is_a_mismatch():
    def model(first, rest):
        return parsed(f"main (float[4, 4] x) => (float[] y) {{ {first} {rest} }}")

    compiled = model("[host] a = Softmax<axis = 0>(x)", '[all] y = own.EPContext<source = "NPU">(a)')
    assert not mismatch(opmap.report(model("[host] a = Softmax<axis = 0>(x)", "y = Relu(a)"), compiled))
    for first, rest, cause in [
        ("[host] a = Softmax(x)", "y = Relu(a)", "axis is -1 in the source and 0"),
        ("[host] a = Erf(x)", "y = Relu(a)", "has Softmax 'host' there, and no known rewrite"),
    ]:
        report = opmap.report(model(first, rest), compiled)
        assert cause in mismatch(report)
        assert [op.status for op in report.operators] == ["unknown", "offloaded"]


def test_a_shape_is_not_folded_if_the_runtime_kept_its_duplicate():
    source, compiled = (
        parsed(f"main (float[2, 4] x) => (float[] y) {{ [kept] s = Shape(x) {rest} }}")
        for rest in ("t = Shape(x) u = Abs(t) y = Expand(x, u)", '[all] y = own.EPContext<source = "NPU">(x, s)')
    )
    assert [op.status for op in opmap.report(source, compiled).operators] == [
        "host",
        "removed",
        "offloaded",
        "offloaded",
    ]


def test_the_corpus_has_no_unknown_operator_and_no_mismatch(corpus):
    for case in [*(corpus / "fusion").iterdir(), *(corpus / "fixed-shapes").iterdir()]:
        report = opmap.report(*pair(case))
        assert (unknown(report), mismatch(report)) == ([], None), case.name
        assert case.parent.name == "fusion" or not misses(report, case)
        assert None not in [region.macs for region in report.regions]


def test_cross_pairs_of_the_corpus_are_refused_or_doubted(corpus):
    cases = sorted(path.parent for path in corpus.glob("*/*/source.onnx"))
    graphs = {case: [formats.read(open_input(path)) for path in pair(case)] for case in cases}
    silent = set()
    for first, second in permutations(cases, 2):
        with suppress(opmap.OpmapError):
            if not match(graphs[first][0], graphs[second][1]).mismatches:
                silent.add(frozenset((first.name, second.name)))
    # Each of these is one network, before and after its sizes were fixed or it was quantised.
    assert silent <= {
        frozenset(("bert-symbolic", "qnn-bert-fixed")),
        frozenset(("openvino-detector", "qnn-detector-qdq")),
    }


def test_inside_a_region_just_those_operators_have_no_effect_that_the_runtime_drops(tmp_path):
    steps = [
        "Slice(@, zero, eight, one)",
        "Slice(@, zero, end, one)",
        "Expand(@, eight)",
        "Expand(@, one)",
        "Flatten(@)",
    ]
    steps += ["Sub(@, nought)", "Add(nought, @)", "Div(@, unit)", "Div(unit, @)", "Pow(@, unit)", "Cast<to = 1>(@)"]
    body = " ".join(f"a{n} = Asinh(v{n}) v{n + 1} = {step.replace('@', f'a{n}')}" for n, step in enumerate(steps))
    source = parsed(f"""main (float[2, 8] v0) => (float[] y) <int64[1] zero = {{0}}, int64[1] one = {{1}},
        int64[1] eight = {{8}}, int64[1] end = {{{2**63 - 1}}}, float nought = {{0}}, float unit = {{1}}>
        {{ {body} y = Tanh(v{len(steps)}) }}""")
    compiled = optimise(source, tmp_path / "m.onnx"), one_region(source)
    shown, hidden = (
        [op.id for op in opmap.report(source, each).operators if op.status == "removed"] for each in compiled
    )
    assert shown == hidden
    assert len(shown) == 7


@pytest.mark.parametrize("named", [True, False])
def test_a_channels_last_model_fuses_across_its_transpositions(tmp_path, named):
    model = Model(named)

    def convolve(x):
        x = model.add("Conv", model.add("Transpose", x, perm=[0, 3, 1, 2]), model.weight(16, 16, 1, 1))
        return model.add("Add", model.add("Transpose", x, perm=[0, 2, 3, 1]), model.weight(16))

    x = model.add("Relu", convolve(model.input(shape=[1, 4, 4, 16])))
    for _ in range(2):
        y = model.add("Mul", convolve(x), model.weight(16))
        x = model.add("Relu", model.add("Add", convolve(model.add("Mul", y, model.add("Sigmoid", y))), x))
    source = model.bytes(x)
    optimised = optimise(source, tmp_path / "m.onnx")
    report = opmap.report(source, optimised)
    assert judge(report, true_kernels(source, optimised))[1] == unknown(report) == []
    assert kernels(report)[0][1] == "Conv Add Relu"


def test_a_constant_in_another_file_makes_no_mismatch(tmp_path):
    model = Model()
    y = model.add("Tanh", model.add("Mul", model.add("Asinh", model.input()), model.constant(1)))
    optimised = optimise(model.bytes(y), tmp_path / "m.onnx")
    model.onnx.external_data_helper.set_external_data(model.weights[0], "absent.bin")
    report = opmap.report(model.bytes(y), optimised)
    assert mismatch(report) is None
    assert "Mul" in unknown(report)

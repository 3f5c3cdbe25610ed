"""Each TFLite rule where it holds, and where it nearly does. LiteRT checks each result apart from opmap's proof."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

pytest.importorskip("ai_edge_litert")

import numpy as np

from opmap.formats.tflite.fixing import editor
from tests.fix.tflite_models import RELU, RELU6, SAME, VALID, Net, assert_same, ops

pytestmark = pytest.mark.litert

Q = (0.05, 3)
quantisations = st.tuples(st.floats(0.0078125, 0.5, width=32), st.integers(-128, 127))


def rewrite(net, rule):
    """Apply a rule wherever it matches, and check the result. Returns its operators, or None, and the proofs."""
    with tempfile.TemporaryDirectory() as folder:
        source, first, new = (Path(folder, f"{name}.tflite") for name in ("source", "first", "new"))
        source.write_bytes(net.bytes())
        anchors = editor.start(source, first).values()
        rewrites = [each for each in editor.propose(first, set(anchors), {}) if each.rule == rule]
        proofs = [each.proof for each in editor.apply(first, rewrites, new, {})[1]]
        if all(each.failure for each in proofs):
            return None, proofs
        assert_same(source.read_bytes(), new.read_bytes())
        return ops(new.read_bytes()), proofs


def model(build, shape=(1, 8, 8, 4), q=Q, dtype=None):
    net = Net()
    outputs = build(net, net.input(shape, q, dtype))
    return net.finish(*(outputs if isinstance(outputs, tuple) else [outputs])).signature("run")


def island(op, q, **options):
    return lambda net, x: net.quantize(net.op(op, [net.dequantize(x)], **options), q, x.dtype)


def normalised(*steps, q):
    def build(net, x):
        x = net.cast(x, "float32")
        for op, number in steps:
            x = net.op(op, [x, net.constant(number)])
        return net.quantize(x, q)

    return model(build, q=None, dtype="uint8")


@pytest.mark.parametrize(
    ("op", "q", "result"),
    [("ELU", Q, "ELU"), ("TANH", (1 / 128, 0), "TANH"), ("EXP", (0.5, -128), "EXP"), ("NEG", (0.05, -3), "MUL")],
)
def test_an_island_becomes_the_integer_operator(op, q, result):
    found, (proof,) = rewrite(model(island(op, q)), "integer-operator")
    assert (found, proof.values) == ([result], 256)


def test_an_island_that_rounds_otherwise_stays():
    found, (proof,) = rewrite(model(island("LEAKY_RELU", (0.04, -20), alpha=0.1)), "integer-operator")
    assert not found
    assert proof.failure.endswith("of 256 values would differ")


def test_no_guess_is_reported_for_a_function_without_an_integer_form():
    assert rewrite(model(island("SQRT", (0.02, -128)), q=(0.05, -128)), "integer-operator") == (None, [])


def test_floats_that_are_an_output_too_are_still_computed():
    def build(net, x):
        floats = net.op("ELU", [net.dequantize(x)])
        return net.quantize(floats, Q), floats

    assert rewrite(model(build), "integer-operator")[0] == ["DEQUANTIZE", "ELU", "ELU"]


def test_a_scale_for_each_channel_is_no_island():
    net = model(island("ELU", Q), q=([0.05, 0.05, 0.05, 0.1], [3] * 4))
    net.graph.tensors[0].quantization.quantizedDimension = 3
    assert rewrite(net, "integer-operator") == (None, [])


@pytest.mark.parametrize(
    ("steps", "q", "result"),
    [
        ([], (1, -128), []),
        ([("DIV", 255.0)], (1 / 255, -128), ["MUL"]),
        ([("MUL", 1 / 128), ("SUB", 1.0)], (1 / 128, 0), ["MUL", "ADD"]),
        ([("SUB", 128.0), ("DIV", 128.0)], (1 / 128, 0), ["MUL", "ADD"]),
    ],
)
def test_bytes_are_normalised_without_floats(steps, q, result):
    assert rewrite(normalised(*steps, q=q), "integer-operator")[0] == ["TRANSPOSE", "QUANTIZE", *result]


@settings(max_examples=15)
@given(st.sampled_from(["ABS", "ELU", "GELU", "NEG", "RELU6", "SQUARE"]), quantisations, quantisations)
def test_any_island_is_either_equal_or_left(op, first, second):
    found, proofs = rewrite(model(island(op, second), q=first), "integer-operator")
    assert len(found) == 1 if found else all(each.failure for each in proofs)


@pytest.mark.parametrize(
    ("types", "result"),
    [
        ("int8 int32 float32", ["CAST"]),
        ("int32 int64 int16", ["CAST"]),
        ("int32 int8 int32", None),
        ("int32 float32 int64", None),
        ("float32 int32 float32", None),
        ("int8 uint8 int32", None),
    ],
)
def test_only_casts_that_lose_nothing_are_merged(types, result):
    first, middle, last = types.split()
    net = model(lambda net, x: net.cast(net.cast(x, middle), last), q=None, dtype=first)
    assert rewrite(net, "one-cast")[0] == result


def test_arg_max_needs_no_floats_and_no_cast():
    net = model(lambda net, x: net.cast(net.reduce("ARG_MAX", net.dequantize(x), [3]), "int32"))
    assert rewrite(net, "integer-arg-max")[0] == ["ARG_MAX", "CAST"]
    assert rewrite(net, "one-cast")[0] == ["DEQUANTIZE", "ARG_MAX"]


def arithmetic(op, values, q=(0.05, 0), result="same", is_first=False, **options):
    def build(net, x):
        operands = [net.transpose(x, 0, 2, 1, 3), net.constant(values, x.q and q, x.dtype)]
        return net.op(
            op, operands[::-1] if is_first else operands, x.q if result == "same" else result, x.dtype, **options
        )

    return build


@pytest.mark.parametrize(
    "net",
    [
        model(arithmetic("SUB", [0, 0, 0, 0])),
        model(arithmetic("ADD", 7, (0.1, 7))),
        model(arithmetic("MUL", 127, (1 / 255, -128))),
        model(arithmetic("ADD", 0, fusedActivationFunction=RELU), q=(0.05, -128)),
        model(arithmetic("ADD", 0), q=(0.001, 0), dtype="int16"),
        model(arithmetic("MUL", 1), q=None),
    ],
)
def test_arithmetic_that_changes_nothing_is_dropped(net):
    assert rewrite(net, "no-effect")[0] == ["TRANSPOSE"]


@pytest.mark.parametrize(
    "net",
    [
        model(arithmetic("SUB", [0, 0, 1, 0])),
        model(arithmetic("SUB", 0, (0.05, 1))),
        model(arithmetic("SUB", 0, is_first=True)),
        model(arithmetic("SUB", 0, result=(0.0501, 3))),
        model(arithmetic("SUB", 0, result=(0.05, 4))),
        model(arithmetic("ADD", 0, fusedActivationFunction=RELU6)),
        model(arithmetic("ADD", np.zeros((2, 1, 1, 1)))),
        model(arithmetic("MUL", 126, (1 / 255, -128))),
        model(arithmetic("ADD", 0.0), q=None),  # it would make -0.0 positive
        model(lambda net, x: net.op("ADD", [x, net.constant(0, (1, 0))])),  # an input cannot be an output
        model(lambda net, x: (y := net.transpose(x, 0, 2, 1, 3), net.op("ADD", [y, net.constant(0, (1, 0))]))),
        model(lambda net, x: net.quantize(net.quantize(net.transpose(x, 0, 2, 1, 3), (0.1, 3)), Q)),
    ],
)
def test_arithmetic_that_nearly_changes_nothing_stays(net):
    assert rewrite(net, "no-effect") == (None, [])


def test_a_variable_is_no_constant_though_it_starts_at_zero():
    net = model(arithmetic("ADD", 0))
    *_, zeros = (each for each in net.graph.tensors if each.buffer)
    zeros.isVariable, zeros.buffer = True, 0
    assert rewrite(net, "no-effect") == (None, [])


@pytest.mark.parametrize(("middle", "result"), [((0.05, -125), ["QUANTIZE"]), ((0.2, 0), None)])
def test_changes_of_scale_are_merged_if_the_first_loses_nothing(middle, result):
    net = model(lambda net, x: net.quantize(net.quantize(x, middle), (0.025, 9)), dtype="uint8")
    assert rewrite(net, "one-quantize")[0] == result


@settings(max_examples=12)
@given(st.sampled_from(["ADD", "SUB", "MUL"]), st.booleans(), st.sampled_from([(1, 5, 6, 1), (6, 1), (4,), ()]))
def test_a_constant_is_expanded_only_if_both_operands_broadcast(op, is_first, shape):
    values = np.arange(np.prod(shape)).reshape(shape)
    net = model(arithmetic(op, values, result=(0.1, 0), is_first=is_first), shape=(1, 1, 1, 4))
    assert bool(rewrite(net, "expand-constant")[0]) == (len(shape) > 1)
    assert bool(rewrite(net, "tile-operand")[0]) == (len(shape) > 1)


pairs = st.tuples(st.integers(1, 9), st.integers(1, 9))


@pytest.mark.parametrize("rule", ["two-pools", "padded-pool", "tiled-pool"])
@settings(max_examples=20)
@given(
    st.sampled_from(["MAX_POOL_2D", "AVERAGE_POOL_2D"]),
    st.tuples(st.integers(9, 24), st.integers(9, 24)),
    pairs,
    pairs,
    st.sampled_from([SAME, VALID]),
    st.sampled_from([0, RELU6]),
)
def test_pools_keep_their_windows(rule, op, size, kernel, stride, padding, activation):
    net = model(lambda n, x: n.pool(op, x, kernel, stride, padding, fusedActivationFunction=activation), (1, *size, 2))
    _, proofs = rewrite(net, rule)
    assume(proofs)
    assert not proofs[0].failure


@pytest.mark.parametrize(("op", "result"), [("MAX_POOL_2D", ["MAX_POOL_2D"] * 2), ("AVERAGE_POOL_2D", None)])
def test_a_maximum_is_taken_in_steps_but_an_average_is_not(op, result):
    net = model(lambda net, x: net.pool(op, x, (300, 1), 1), (1, 300, 1, 2))
    assert rewrite(net, "two-pools")[0] == result
    assert rewrite(net, "transposed-pool")[0] == ["TRANSPOSE", op, "TRANSPOSE"]


def test_a_pool_that_changes_the_scale_stays():
    net = model(lambda net, x: net.pool("AVERAGE_POOL_2D", x, 4, 4, SAME), (1, 18, 18, 2))
    assert rewrite(net, "two-pools")[0]
    net.graph.tensors[-1].quantization.scale = [0.1]
    assert rewrite(net, "two-pools") == (None, [])


shapes = st.lists(st.integers(2, 5), min_size=2, max_size=4)


@st.composite
def reductions(draw, ops, most_axes=3):
    shape = draw(shapes)
    axes = draw(st.lists(st.integers(-len(shape), -1), min_size=1, max_size=most_axes, unique=True))
    op, keeps = draw(st.sampled_from(ops)), draw(st.booleans())
    q = draw(quantisations) if op in ("MEAN", "SUM") else None
    return model(lambda net, x: net.reduce(op, x, axes, keeps, q), shape)


@settings(max_examples=5)
@given(reductions(["MEAN", "SUM"]))
def test_a_mean_or_sum_is_rewritten_only_if_every_sum_rounds_alike(net):
    found, proofs = rewrite(net, "reshaped-reduction")
    assume(found)
    assert proofs[0].values > 256


def test_a_mean_keeps_the_kernel_that_rounds_as_before():
    """One MEAN along the width would do, but LiteRT has a kernel of its own for height and width."""
    found, (proof,) = rewrite(model(lambda n, x: n.reduce("MEAN", x, [1, 2], True), (3, 7, 7, 8)), "reshaped-reduction")
    assert (found.count("MEAN"), proof.values) == (3, 49 * 255 + 1)


@pytest.mark.parametrize(
    ("rule", "nets"),
    [
        ("reshaped-reduction", reductions(["REDUCE_MAX", "REDUCE_MIN"])),
        ("reduction-as-pool", reductions(["REDUCE_MAX"])),
        ("last-axis", reductions(["ARG_MAX", "ARG_MIN"], 1)),
    ],
)
@settings(max_examples=15)
@given(data=st.data())
def test_reductions_that_select_are_always_equal(rule, nets, data):
    _, proofs = rewrite(data.draw(nets), rule)
    assume(proofs)
    assert not proofs[0].failure


def softmax(net, x):
    return net.op("SOFTMAX", [x], (1 / 256, -128), beta=1.0)


def gate(net, x):
    factors = net.constant(np.arange(x.shape[-1]), (0.1, 0))
    return net.op("MUL", [net.op("ADD", [x, factors], (0.1, 0)), net.op("LOGISTIC", [x], (1 / 256, -128))])


@settings(max_examples=20)
@given(st.sampled_from([(softmax, "slices", "SOFTMAX"), (gate, "chain-slices", "MUL")]), shapes, st.integers(2, 4))
def test_slices_compute_the_whole(case, shape, number):
    build, rule, op = case
    assume(max(shape[:-1]) >= number)
    assert rewrite(model(build, shape), f"{rule}-{number}")[0].count(op) == number


def test_a_row_is_never_sliced():
    assert rewrite(model(softmax, (1, 64)), "slices-2") == (None, [])

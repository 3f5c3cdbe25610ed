"""Each ONNX rule computes the same wherever its condition holds, and does not match where it does not."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("numpy")

import numpy as np
from hypothesis.extra.numpy import arrays

from tests.fix.rule_cases import (
    ANY,
    CASES,
    Draw,
    Input,
    Model,
    branch,
    erf_gelu,
    filled_sequence,
    indices,
    loop,
    unpooled,
)
from tests.fix.support import rewrite
from tests.probe.support import QNN_OPTIONS

pytestmark = pytest.mark.onnxruntime


def rules():
    from opmap.formats.onnx.fixing.rules import RULES

    return {rule.name: rule for rule in RULES}


def run(proto, feed):
    from opmap.formats.onnx.fixing.execution import Session

    return Session(proto).run(feed)


def inputs_of(model):
    return {name: each for name, each in model.operands.items() if isinstance(each, Input)}


def to_proto(model):
    """The outputs get the types that a run gives them, since ONNX infers none for other domains."""
    from onnx import helper, numpy_helper, parser

    def declare(name, array):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)

    header = f'<ir_version: 10, opset_import: ["": {model.opset}, "com.microsoft": 1]>'
    proto = parser.parse_model(f"{header} case () => () {{ {model.body} }}")
    graph, feed = proto.graph, dict.fromkeys(inputs_of(model))
    for name, operand in model.operands.items():
        if name in feed:
            feed[name] = np.zeros(operand.shape, operand.dtype)
            graph.input.append(declare(name, feed[name]))
        if name not in feed or operand.is_overridable_weight:
            graph.initializer.append(numpy_helper.from_array(np.asarray(feed.get(name, operand)), name))
    names = [name for node in graph.node for name in node.output if name.startswith("y")]
    graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    for output, array in zip(graph.output, run(proto, feed), strict=True):
        output.CopyFrom(declare(output.name, array))
    return proto


def values(operand):
    """Edge values, among others. No float is so small that its square underflows."""
    dtype, (low, high) = np.dtype(operand.dtype), operand.bounds
    if dtype.kind == "b":
        return arrays(dtype, operand.shape)
    if dtype.kind != "f":
        elements = st.integers(int(max(low, np.iinfo(dtype).min)), int(min(high, np.iinfo(dtype).max)))
        return arrays(dtype, operand.shape, elements=elements, fill=st.nothing())
    sizes = [0, 1, 0.5, 2, 3, 1e-3, 1e-7, 0.999, 1.001, 20, 88, 1e4, 1e12, 1e30, np.finfo(dtype).max, np.inf]
    edges = [each for size in sizes for each in (size, -size) if low <= each <= high]

    def mixed(seed, share):
        random = np.random.default_rng(seed)
        usual = np.clip(random.normal(0, 2, operand.shape), low, high)
        with np.errstate(over="ignore"):
            return np.where(random.random(operand.shape) < share, random.choice(edges, operand.shape), usual).astype(
                dtype
            )

    filled = st.sampled_from(edges[:10]).map(lambda value: np.full(operand.shape, value, dtype))
    return st.builds(mixed, st.integers(0, 2**16), st.sampled_from([0.5, 1, 0])) | filled


def test_every_rule_has_a_case():
    assert CASES.keys() == rules().keys()


@pytest.mark.parametrize(
    ("name", "make", "variant"),
    [pytest.param(name, *each, id=f"{name}: {each[1]}") for name, cases in CASES.items() for each in cases],
)
@settings(max_examples=settings().max_examples // 25)
@given(data=st.data())
def test_a_rule_is_proven_and_equal_under_its_condition(name, make, variant, data):
    from opmap.formats.onnx.fixing.execution import Session

    model = make(Draw(data), variant)
    old = to_proto(model)
    new, proofs = rewrite(old, rules()[name])
    assert proofs
    assert not [proof.failure for proof in proofs if proof.failure]
    assert (new.graph.input, new.graph.output) == (old.graph.input, old.graph.output)
    sessions = Session(old), Session(new)
    for _ in range(4):
        feed = {key: data.draw(values(each), label=key) for key, each in inputs_of(model).items()}
        for expected, actual in zip(*(each.run(feed) for each in sessions), strict=True):
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True)
            else:
                np.testing.assert_array_equal(actual, expected, strict=True)


X, MASK, WIDE = Input([3, 3]), Input([1, 3], bool), Input([4], np.int64, ANY)
TABLE = np.arange(9, dtype=np.int8).reshape(3, 3)
SCALES = np.float32([1, 2, 3])


def overridable(shape, dtype):
    return Input(shape, dtype, is_overridable_weight=True)


def widened(node, dtype=np.int32, **others):
    return Model(f"c = Cast<to=7>(x) {node}", x=Input([4], dtype), **others)


TRAPS = {
    "as-int32 as-float cast-by-int32": {
        "any int64": Model("y = Abs(x) y2 = Cast<to=1>(x)", x=WIDE),
        "a large constant": Model("y = Max(c, c)", c=[2**31]),
        "integers made from floats": Model("c = Floor(x) i = Cast<to=7>(c) y = Neg(i)", x=X),
        "an overridable weight": Model("y = Neg(w)", w=overridable([2], np.int64)),
        "doubles": Model("y = Abs(x)", x=Input([4], np.float64)),
    },
    "as-int32": {
        "a product that overflows": widened("y = Mul(c, c)"),
        "a sum that overflows": widened("y = ReduceSum(c)"),
        "the lowest integer negated": widened("y = Neg(c)"),
        "the lowest integer over -1": widened("y = Div(c, d)", d=np.int64(-1)),
        "unsigned 32 bits": widened("y = Max(c, c)", np.uint32),
        "bytes that wrap around": Model("y = Add(x, x)", x=Input([4], np.uint8)),
        "a bound on one side": Model("c = Max(x, zero) y = Neg(c)", x=WIDE, zero=np.int64(0)),
        "a large fill": widened("y = Pad(c, p, v)", bool, p=[1, 1], v=np.int64(2**40)),
    },
    "as-float": {
        "integers that half precision rounds": widened("y = Max(c, c)", np.int16),
        "a division": widened("y = Div(c, d)", np.int8, d=np.int64(2)),
    },
    "bitwise-logic": {"several bits": Model("y = BitwiseAnd(x, x)", x=Input([4], np.uint8))},
    "direct-cast": {
        "truncation": Model("c = Cast<to=6>(x) y = Cast<to=1>(c)", x=X),
        "half precision": Model("c = Cast<to=10>(x) y = Cast<to=1>(c)", x=X),
        "truth": Model("c = Cast<to=9>(x) y = Cast<to=7>(c)", x=WIDE),
        "a lost sign": Model("c = Cast<to=13>(x) y = Cast<to=1>(c)", x=WIDE),
        "rounding to a double": Model("c = Cast<to=11>(x) y = Cast<to=7>(c)", x=WIDE),
    },
    "reshape broadcast": {
        "a reversed mask": Model("y = GatherND(x, i)", x=MASK, i=[[0, 2], [0, 1], [0, 0]]),
        "reversed by negative indices": Model("y = Gather(x, i)", x=X, i=[-1, -2, -3]),
        "a part": Model("y = Gather(x, i)", x=X, i=[0, 1]),
        "a square transpose": Model("y = Transpose(x)", x=X),
        "a backward slice": Model("y = Slice(x, a, b, c, a)", x=X, a=[-1], b=[-9], c=[0]),
        "a shift by padding": Model("y = Pad(x, p)", x=X, p=[1, 0, -1, 0]),
    },
    "reshape slices gather fold": {
        "overridable indices": Model("y = Gather(x, i)", x=Input([1, 3]), i=overridable([1], np.int64)),
        "computed from overridable indices": Model(
            "n = Neg(i) y = Gather(x, n)", x=Input([1, 3]), i=overridable([1], np.int64)
        ),
        "interpolation": Model('y = Resize<mode="linear">(x, , , s)', x=X, s=[6, 6]),
    },
    "gather": {
        "an index twice": Model("y = ScatterND(x, i, u)", x=X, i=[[1], [-2]], u=Input([2, 3])),
        "a sum": Model('y = ScatterND<reduction="add">(x, i, u)', x=X, i=[[1]], u=Input([1, 3])),
    },
    "fold expand": {
        "random numbers": Model("y = RandomUniformLike(w) y2 = Bernoulli(w)", w=SCALES / 4),
        "training": Model("y = Dropout(w, r, t)", w=SCALES, r=np.float32(0.5), t=True),
        "a huge constant": Model("y = Expand(w, s)", w=True, s=[2**23]),
    },
    "no-dropout": {
        "training": Model("y = Dropout(x, r, t)", x=X, r=np.float32(0.5), t=True),
        "perhaps training": Model("y = Dropout(x, r, t)", x=X, r=np.float32(0.5), t=Input([], bool)),
        "a mask that is used": Model("y, y2 = Dropout(x)", x=X),
    },
    "dequantise-table": {
        "scales by position": Model(
            "g = Gather(t, i) y = DequantizeLinear<axis=0>(g, s)", t=TABLE, i=indices([3], 3), s=SCALES
        ),
        "gathered columns": Model(
            "g = Gather<axis=1>(t, i) y = DequantizeLinear(g, s)", t=TABLE, i=indices([3], 3), s=SCALES
        ),
        "an overridable table": Model(
            "g = Gather(t, i) y = DequantizeLinear(g, s)", t=overridable([3], np.int8), i=indices([3], 3), s=SCALES[0]
        ),
    },
    "gelu": {
        "the approximation by tanh": Model(erf_gelu().body.replace("Erf", "Tanh"), 20, **erf_gelu().operands),
        "a rounded root": erf_gelu(root=1.414),
        "another factor": erf_gelu(half=0.5001),
        "another offset": erf_gelu(one=1.001),
        "another operand": erf_gelu("u = Div(z, root)"),
        "an inverted quotient": erf_gelu("u = Div(root, x)"),
        "a constant that adds an axis": erf_gelu(half=[[0.5]]),
    },
    "power": {
        "a fraction": Model("y = Pow(x, n)", x=X, n=np.float32(2.5)),
        "several exponents": Model("y = Pow(x, n)", x=X, n=SCALES),
    },
    "remainder": {"an inexact quotient": Model("y = Mod<fmod=1>(x, d)", x=X, d=np.float32(0.3))},
    "additive-mask": {"additive already": Model("y = Attention(q, q, q, m)", 23, q=Input([1, 1, 3, 4]), m=X)},
    "rank-axis": {"Softmax over several axes": Model("y = Softmax<axis=2>(x)", 11, x=Input([2] * 5))},
    "pool-by-axis pool-as-slices": {"indices": Model("y, y2 = MaxPool<kernel_shape=[2]>(x)", x=Input([1, 1, 4]))},
    "pad": {"a fill given at run time": Model("y = Pad(x, p, v)", x=X, p=[1, 1, 1, 1], v=Input([]))},
    "reduce-sum halve": {"no axes": Model("y = ReduceL1<noop_with_empty_axes=1>(x)", x=X)},
    "unroll-loop": {
        "a branch chosen at run time": filled_sequence("ConcatFromSequence<axis=0>(full)", one=Input([], np.int64)),
        "a count given at run time": loop("Identity(go)", n=Input([], np.int64)),
        "a condition given at run time": loop("Less(i, one)", one=Input([], np.int64)),
    },
    "fixed-branch": {"an overridable condition": Model(f"y = {branch('c')}", x=Input([2]), c=overridable([], bool))},
    "scatter-reduce": {
        "no reduction": Model("y = ScatterElements(x, i, x)", x=X, i=indices([3, 3], 3)),
        "some columns": Model(
            'y = ScatterElements<reduction="add">(x, i, u)', x=X, i=indices([3, 2], 3), u=Input([3, 2])
        ),
    },
    "unpool": {"windows that overlap": unpooled(1)},
    "bit-arithmetic": {
        "bits in the middle": Model("y = BitwiseAnd(x, b)", x=Input([4], np.uint8), b=np.uint8(6)),
        "a shift to the left": Model('y = BitShift<direction="LEFT">(x, b)', x=Input([4], np.uint8), b=np.uint8(1)),
    },
    "float-exponent": {"an odd number that a float makes even": Model("y = Pow(x, n)", x=X, n=np.int64(2**24 + 1))},
    "merge-reshapes split fold": {
        "an overridable shape": Model(
            "r = Reshape(x, s) y = Flatten(r) y2 = Shape(r)", x=X, s=overridable([2], np.int64)
        )
    },
    "unroll": {
        "lengths given at run time": Model(
            "y = RNN<hidden_size=3>(x, w, w, , n)", x=Input([2, 1, 3]), w=Input([1, 3, 3]), n=Input([1], np.int32)
        )
    },
    "einsum": {"a diagonal": Model('y = Einsum<equation="ii->i">(x)', x=X)},
    "largest": {"integers": Model("y, y2 = TopK<largest=0>(x, k)", x=WIDE, k=[2])},
}


@pytest.mark.parametrize(
    ("names", "model"),
    [pytest.param(names, model, id=f"{names}: {why}") for names, same in TRAPS.items() for why, model in same.items()],
)
def test_the_condition_refuses_a_trap_without_help_from_the_proof(names, model):
    for name in names.split():
        assert rewrite(to_proto(model), rules()[name])[1] == [], name


def test_operators_that_share_tensors_of_six_axes_are_rewritten_together(tmp_path):
    import onnx

    import opmap

    body = """r = Reshape(x, heads) t = Transpose<perm=[3, 0, 4, 2, 1, 5]>(r) a, b, c = Split<num_outputs=3>(t)
        q = Squeeze(a, first) k = Squeeze(b, first) v = Squeeze(c, first) s = Mul(q, k) y = Add(s, v)"""
    onnx.save(to_proto(Model(body, x=Input([1, 32, 48]), heads=[1, 8, 4, 3, 2, 8], first=[0])), tmp_path / "m.onnx")
    result = opmap.fix(tmp_path / "m.onnx", "qnn", output=tmp_path / "new.onnx", options=QNN_OPTIONS)
    assert [each.rule for each in result.rewrites] == ["fewer-axes"]
    assert (len(result.after.regions), result.left, result.comparison.verdict) == (1, [], "equal")


@pytest.mark.parametrize(
    ("model", "needed"),
    [
        (filled_sequence("ConcatFromSequence<axis=0>(full)"), {"unroll-loop", "sequence-concat"}),
        (Model("s = DFT<axis=2, onesided=1>(x) y = DFT<axis=1>(s)", 17, x=Input([1, 4, 4, 8, 1])), {"fourier"}),
    ],
)
def test_qnn_takes_what_the_rules_make(tmp_path, model, needed):
    import onnx

    import opmap

    onnx.save(to_proto(model), tmp_path / "m.onnx")
    result = opmap.fix(tmp_path / "m.onnx", "qnn", output=tmp_path / "new.onnx", options=QNN_OPTIONS)
    assert {each.rule for each in result.rewrites} == needed
    assert (len(result.after.regions), result.left, result.comparison.verdict) == (1, [], "equal")

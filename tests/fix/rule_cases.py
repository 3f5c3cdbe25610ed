"""For each ONNX rule, small models that meet its condition. Each function draws one with Hypothesis."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

CASES = defaultdict(list)
ANY = (-np.inf, np.inf)


class Input(NamedTuple):
    shape: Any
    dtype: Any = np.float32
    bounds: Any = (-8, 8)
    is_overridable_weight: bool = False


class Model:
    """Nodes in ONNX's text format. An operand that is no Input is a weight, and names that begin with y are outputs."""

    def __init__(self, body, opset=18, **operands):
        self.body, self.opset, self.operands = body, opset, operands

    def __repr__(self):
        return f"Model({self.body!r}, {self.opset}, **{self.operands})"


class Draw:
    def __init__(self, data):
        self._draw = data.draw

    def number(self, low, high):
        return self._draw(st.integers(low, high))

    def numbers(self, count, low, high):
        return [self.number(low, high) for _ in range(count)]

    def choice(self, *options):
        return self._draw(st.sampled_from(options))

    def flag(self):
        return self.number(0, 1)

    def shape(self, least=1, most=None, smallest=1):
        return self.numbers(self.number(least, most or max(least, 4)), smallest, 4)

    def axis(self, shape):
        return self.number(-len(shape), len(shape) - 1)

    def order(self, count):
        return list(self._draw(st.permutations(range(count))))

    def weights(self, *shape):
        return np.random.default_rng(self.number(0, 9)).uniform(-1, 1, shape).astype(np.float32)


def case(rule, *variants):
    """Each variant is a test of its own, and is passed to the function."""

    def register(function):
        CASES[rule] += [(function, each) for each in variants or [function.__name__]]
        return function

    return register


def indices(shape, size):
    return Input(shape, np.int64, (-size, size - 1))


# Constants


@case("fold")
def nonzero(draw, _):
    body = "n = NonZero(mask) t = Transpose(n) y = GatherND(x, t)"
    return Model(body, mask=np.array([1, *draw.numbers(3, 0, 1)], bool), x=Input([4, 2]))


@case("fold")
def size_arithmetic(draw, _):
    return Model("s = Shape<start=-1>(x) c = Cast<to=1>(s) r = Sqrt(c) y = Div(x, r)", x=Input(draw.shape()))


@case("fold-empty")
def empty_slice(draw, _):
    return Model("e = Slice(x, a, b) y = Concat<axis=0>(x, e)", x=Input(draw.shape()), a=[4], b=[2**63 - 1])


@case("fold-eye")
def eye(draw, _):
    return Model(f"y = EyeLike<k={draw.number(-2, 2)}>(x)", x=Input(draw.shape(2, 2)))


@case("dequantise-table", "one scale", "by column")
def table(draw, form):
    scale, zero = np.float32([0.5, 0.25, 3]), np.int8([0, -128, 127])
    scale, zero = (scale, zero) if form == "by column" else (scale[0], zero[draw.number(0, 2)])
    body, rows = "g = Gather(t, i) y = DequantizeLinear<axis=-1>(g, s, z)", (draw.weights(5, 3) * 127).astype(np.int8)
    return Model(body, t=rows, i=indices(draw.shape(1, 2), 5), s=scale, z=zero)


@case("dequantise-blocks")
def blocks(draw, _):
    body = "y = com.microsoft.GatherBlockQuantized<block_size=16, bits=8>(t, i, s)"
    rows = (draw.weights(5, 32) * 127 + 128).astype(np.uint8)
    return Model(body, 21, t=rows, i=indices(draw.shape(1, 2), 5), s=draw.weights(5, 2))


# Movement


@case("reshape", "GatherND", "Gather", "Slice", "Transpose")
def in_order(draw, op):
    size = draw.number(1, 4)
    x, positions = Input([1, size], draw.choice(np.float32, bool, np.int64)), np.arange(size) - size * draw.flag()
    return {
        "GatherND": Model("y = GatherND(x, i)", x=x, i=np.stack([0 * positions, positions], -1)[None, None]),
        "Gather": Model("y = Gather(x, i)", x=x, i=np.int64(-draw.flag())),
        "Slice": Model("y = Slice(x, a, b)", x=x, a=[0, -9], b=[1, 2**63 - 1]),
        "Transpose": Model("y = Transpose(x)", x=x),
    }[op]


@case("broadcast")
def repeated_mask(draw, _):
    pairs = np.broadcast_to([[0, 0], [0, 1], [0, -1]], [1, draw.number(2, 4), 3, 2])
    return Model("y = GatherND(x, i)", x=Input([1, 3], bool), i=pairs)


@case("slices", "Gather", "Tile", "Resize")
@case("gather", "Gather", "Tile", "Resize", "DepthToSpace", "ScatterND")
def fixed_positions(draw, op):
    x, axis = Input([2, 4, 2, 3]), draw.number(-4, 3)
    picks = np.reshape(draw.numbers(4, -2, 1), draw.choice([4], [2, 2]))
    rounding, mode = draw.choice("floor", "round_prefer_ceil"), draw.choice("DCR", "CRD")
    return {
        "Gather": Model(f"y = Gather<axis={axis}>(x, i)", x=x, i=picks),
        "Tile": Model("y = Tile(x, r)", x=x, r=draw.numbers(4, 1, 2)),
        "Resize": Model(f'y = Resize<nearest_mode="{rounding}">(x, , , s)', x=x, s=[2, 4, *draw.numbers(2, 1, 7)]),
        "DepthToSpace": Model(f'y = DepthToSpace<blocksize=2, mode="{mode}">(x)', x=x),
        "ScatterND": Model("y = ScatterND(x, i, u)", x=x, i=[[0, axis], [-1, 2]], u=Input([2, 2, 3])),
    }[op]


@case("pad", "constant", "reflect", "edge", "wrap")
def padding(draw, mode):
    x, pads = Input([4, 5], bounds=ANY), draw.numbers(4, -(mode == "constant"), 3)
    if mode != "wrap" and draw.flag():
        return Model(f'y = Pad<mode="{mode}", pads={pads}, value=2.0>(x)', 10, x=x)
    return Model(f'y = Pad<mode="{mode}">(x, p, v, a)', 19, x=x, p=pads, v=np.float32(-np.inf), a=[-1, 0])


@case("split")
def split(draw, _):
    x, axis = Input([5, 5]), draw.number(-2, 1)
    return draw.choice(
        Model(f"y, y2 = Split<axis={axis}, num_outputs=2>(x)", x=x),
        Model(f"y, y2 = Split<axis={axis}, split=[1, 4]>(x)", 11, x=x),
        Model(f"y, unused, y2 = Split<axis={axis}>(x, s)", 13, x=x, s=[2, 1, 2]),
    )


@case("sequence-element")
def sequence(draw, _):
    body = f"s = SplitToSequence<axis={draw.number(-2, 1)}{draw.choice('>(x)', ', keepdims=0>(x)', '>(x, n)')}"
    sizes, at = draw.choice(np.int64(2), [1, 4]), np.int64(draw.number(-2, 1))
    return Model(f"{body} y = SequenceAt(s, at)", x=Input([5, 5]), n=sizes, at=at)


@case("sequence-concat", "SequenceConstruct(x, z)", "SequenceEmpty()", "SplitToSequence(x, n)")
def stack(draw, start):
    joining = f"ConcatFromSequence<axis={draw.number(-2, 1)}, new_axis={draw.flag()}>"
    body = f"s = {start} t = SequenceInsert(s, z) u = SequenceInsert(t, x) y = {joining}(u)"
    return Model(body, x=Input([2, 3]), z=Input([2, 3]), n=np.int64(2))


@case("no-empty")
def empty_cache(draw, _):
    return Model(f"y = Concat<axis=-2>({draw.choice('e, x', 'x, e, x')})", x=Input([2, 3]), e=Input([0, 3]))


@case("merge-reshapes")
def reshapes(draw, _):
    return Model(f"y2 = Unsqueeze(x, a) y = Flatten<axis={draw.number(-1, 2)}>(y2)", x=Input(draw.shape()), a=[-1])


@case("triangle")
def triangle(draw, _):
    x = Input(draw.shape(2), draw.choice(np.float32, bool, np.int64), ANY)
    return Model(f"y = Trilu<upper={draw.flag()}>(x, k)", x=x, k=np.int64(draw.number(-4, 4)))


# Types


@case("as-int32", "y = CumSum(c, one)", "y = Mul(c, c)", "y = ReduceMax(c)", "y = Mod(c, three)", "y = Neg(c)")
@case("as-float", "y = CumSum(c, one)", "y = Sub(c, three)", "y = ArgMax(c)", "y, y2 = TopK(c, k)")
def small_integers(draw, node):
    x = Input([2, 4], draw.choice(bool, np.int8, np.uint8), ANY)
    return Model(f"c = Cast<to=7>(x) {node}", x=x, one=np.int64(1), three=np.int64(3), k=[2])


@case("as-int32")
def token_ids(draw, _):
    return Model("y = Gather(t, i) y2 = Equal(i, pad)", t=draw.weights(9, 2), i=indices([4], 9), pad=np.int64(1))


@case("as-int32", "c = Clip(x, low, high)", "m = Max(x, low) c = Min(high, m)", "c = Mod(x, high)")
def bounded(draw, body):
    return Model(f"{body} y = Mul(c, c)", x=Input([4], np.int64, ANY), low=np.int64(-9), high=np.int64(46340))


@case("bit-arithmetic", 'BitShift<direction="RIGHT">', "BitwiseAnd")
def unpacking(draw, op):
    return Model(f"y = {op}(x, b)", x=Input([4, 1], np.uint8, ANY), b=np.uint8([0, 1, 3, 7]))


@case("int32-indices", "Gather", "GatherElements")
@case("flat-index", "GatherElements")
def run_time_indices(draw, op):
    shape = draw.shape()
    axis = draw.axis(shape)
    picks = indices([draw.number(1, size) for size in shape], shape[axis])
    return Model(f"y = {op}<axis={axis}>(x, i)", x=Input(shape), i=picks)


@case("direct-cast", "bool", "int8", "int32", "float16")
def casts(draw, source):
    between = 1 if source == "float16" else 7
    last = draw.choice(1, 9, 11) if source == "float16" else draw.choice(1, 2, 6, 9)
    return Model(f"c = Cast<to={between}>(x) y = Cast<to={last}>(c)", x=Input([4], np.dtype(source), ANY))


@case("cast-by-int32")
def cast(draw, _):
    return Model(f"y = Cast<to={draw.choice(1, 3, 7, 9)}>(x)", x=Input([4], draw.choice(bool, np.uint16), ANY))


@case("logic", "And(a, b)", "Or(a, b)", "Xor(a, b)", "Not(a)")
def logic(draw, node):
    return Model(f"y = {node}", a=Input([2, 4], bool), b=Input([4], bool))


@case("bitwise-logic", "BitwiseAnd", "BitwiseOr", "BitwiseXor")
def bits(draw, op):
    return Model(f"c = Cast<to=7>(a) d = Cast<to=7>(b) y = {op}(c, d)", a=Input([2, 4], bool), b=Input([4], bool))


# Functions of one element


@case("identity", "Abs", "Acos", "Acosh", "Asin", "Asinh", "Atanh", "Cosh", "HardSwish", "IsNaN", "Mish", "Neg")
@case("identity", "Reciprocal", "Relu", "Sign", "Sinh", "Softplus", "Softsign", "Tan", "com.microsoft.Gelu")
@case("identity", "Celu<alpha=0.5>", "Elu<alpha=2.0>", "Selu", "LeakyRelu<alpha=3.0>", "HardSigmoid<alpha=-0.5>")
@case("identity", "Gelu", 'Gelu<approximate="tanh">', "IsInf", "IsInf<detect_positive=0>", "ThresholdedRelu")
@case("identity", "Shrink<bias=1.5>", "com.microsoft.FastGelu", "com.microsoft.QuickGelu")
@case("elu", "Celu<alpha=0.5>", "Selu<alpha=2.0>")
@case("expand", "Mish", "Softsign", "Swish<alpha=2.0>", "HardSigmoid", 'Gelu<approximate="tanh">')
@case("no-dropout", "Dropout")
def function(draw, op):
    bounds = (-8, 8) if op == "Tan" else ANY if op.startswith("Is") else (-3e38, 3e38)
    return Model(f"y = {op}(x)", 24, x=Input([16], bounds=bounds))


@case("identity", "Abs", "BitwiseNot", "Neg", "Sign")
def integer_function(draw, op):
    return Model(f"y = {op}(x)", x=Input([8], np.int32, ANY))


@case("split-bias", "BiasGelu", "FastGelu")
def biased(draw, op):
    return Model(f"y = com.microsoft.{op}(x, b)", x=Input([2, 4]), b=draw.weights(4))


def erf_gelu(scaling="u = Div(x, root)", product="m = Mul(x, p) y = Mul(m, half)", opset=20, **changes):
    numbers = {"root": 2**0.5, "inverse": 2**-0.5, "one": 1, "half": 0.5, "two": 2, **changes}
    constants = {name: np.float32(number) for name, number in numbers.items()}
    return Model(f"{scaling} e = Erf(u) p = Add(e, one) {product}", opset, x=Input([8]), z=Input([8]), **constants)


@case("gelu", "m = Mul(x, p) y = Mul(m, half)", "m = Mul(half, x) y = Mul(p, m)", "m = Mul(half, p) y = Mul(m, x)")
@case("gelu", "y2 = Mul(x, p) y = Mul(y2, half) y3 = Neg(e)", "m = Mul(p, x) y = Div(m, two)")
@case("gelu", "m = Div(p, two) y = Mul(m, x)", "m = Mul(half, e) a = Add(half, m) y = Mul(x, a)")
def gelu(draw, product):
    return erf_gelu(draw.choice("u = Div(x, root)", "u = Mul(inverse, x)"), product, draw.choice(13, 20))


@case("divide", "r = Reciprocal(d) y = Mul(x, r)", "y2 = Reciprocal(d) y = Mul(y2, x) y3 = Neg(y2)")
def reciprocal(draw, body):
    return Model(body, x=Input([2, 4], bounds=(-(2**40), 2**40)), d=Input(draw.choice([2, 1], [3, 2, 4])))


@case("power")
def power(draw, _):
    return Model("y = Pow(x, n)", x=Input([8], bounds=ANY), n=draw.choice(np.float32, np.int64)(draw.number(1, 4)))


@case("float-exponent")
def integer_exponent(draw, _):
    return Model("y = Pow(x, n)", x=Input([8], bounds=ANY), n=np.int64(draw.number(-7, 7)))


@case("pairwise", "Max", "Mean", "Min", "Sum")
def variadic(draw, op):
    return Model(f"y = {op}({draw.choice('a, b, c', 'a', 'b, a, b, c')})", a=Input([2, 3]), b=Input([3]), c=Input([1]))


@case("relu", "Max", "Min")
def against_zero(draw, op):
    return Model(f"y = {op}(x, zero)", x=Input([8], bounds=ANY), zero=np.zeros(draw.choice([], [1]), np.float32))


@case("clip")
def clip(draw, _):
    x, (low, high) = Input([8], bounds=ANY), np.float32(draw.numbers(2, -2, 2))
    bounds = draw.choice("low", ", high", "low, high")
    return draw.choice(Model(f"y = Clip(x, {bounds})", x=x, low=low, high=high), Model("y = Clip<min=0.0>(x)", 10, x=x))


@case("remainder")
def remainder(draw, _):
    return Model("y = Mod<fmod=1>(x, d)", x=Input([8], bounds=(-3e38, 3e38)), d=np.float32(2 ** draw.number(0, 5)))


# Attention


@case("additive-mask", "causal", "plain")
@case("expand", "causal", "plain")
def attention(draw, form):
    """Masks are often all false along a row, or everywhere."""
    body, keys = f"y = Attention<is_causal={int(form == 'causal')}>(q, k, k, m)", Input([1, draw.number(1, 2), 3, 4])
    return Model(body, draw.choice(23, 24), q=Input([1, 2, 3, 4]), k=keys, m=Input([1, 1, 3, 3], bool))


@case("multi-head")
def multi_head(draw, _):
    body = f"y = com.microsoft.MultiHeadAttention<num_heads=2>(q, k, k{draw.choice('', ', b', ', , , m')})"
    return Model(body, q=Input([1, 3, 4]), k=Input([1, 2, 4]), b=draw.weights(12), m=Input([1, 2, 3, 2]))


@case("self-attention", "", ", flags", ", lengths", ", , , m")
def self_attention(draw, rest):
    masks = {"flags": Input([2, 3], np.int32, (0, 1)), "lengths": Input([2], np.int32, (0, 3))}
    body, x = f"y = com.microsoft.Attention<num_heads=2>(x, w, b{rest})", Input([2, 3, 4], bounds=(-2, 2))
    return Model(body, x=x, w=draw.weights(4, 12), b=draw.weights(12), m=Input([2, 2, 3, 3]), **masks)


@case("cache-update")
def cache(draw, _):
    body = f"y = TensorScatter(c, u{draw.choice(', at', '')})"
    return Model(body, 24, c=Input([2, 2, 5, 3]), u=Input([2, 2, 2, 3]), at=Input([2], np.int64, (0, 3)))


@case("unroll", "RNN<", "GRU<", "GRU<linear_before_reset=1, ", "LSTM<", "LSTM<clip=0.5, ")
def recurrent(draw, op):
    direction, gates = draw.choice("bidirectional", "forward", "reverse"), {"R": 2, "G": 6, "L": 8}[op[0]]
    count, results = 1 + (direction == "bidirectional"), draw.choice("y, y2" + ", y3" * (gates == 8), "y", '"", y')
    body = f'{results} = {op}hidden_size=2, direction="{direction}">(x, w, r{draw.choice(", b, , h", "")})'
    w, r, b = draw.weights(count, gates, 3), draw.weights(count, gates, 2), draw.weights(count, 2 * gates)
    return Model(body, x=Input([3, 2, 3]), w=w, r=r, b=b, h=Input([count, 2, 2]))


@case("rotary", "by head", "flat")
def rotary(draw, layout):
    half, (shape, heads) = draw.number(1, 2), ([2, 2, 3, 4], 2) if layout == "by head" else ([2, 3, 8], 2)
    form = f"interleaved={draw.flag()}, rotary_embedding_dim={2 * half}, num_heads={heads}"
    at, tables = Input(draw.choice([2, 3], [1]), np.int64, (0, 4)), draw.weights(2, 7, half)
    return Model(
        f"y = com.microsoft.RotaryEmbedding<{form}>(x, at, c, s)", x=Input(shape), at=at, c=tables[0], s=tables[1]
    )


def loop(condition, limit="n", **others):
    """Its body reads a weight and a computed value of the outer graph."""
    steps = f"c = Cast<to=1>(i) m = Mul(s, w) a = Add(m, c) next = Sub(a, outer) item = Tanh(a) more = {condition}"
    body = f"b (int64 i, bool go, float[2] s) => (bool more, float[2] next, float[2] item) {{ {steps} }}"
    operands = {"x": Input([2]), "w": np.float32([0.5, -1]), "n": np.int64(3), "one": np.int64(1), **others}
    return Model(f"outer = Abs(x) y, y2 = Loop<body={body}>({limit}, start, x)", start=True, **operands)


@case("unroll-loop", "Identity(go)", "Less(i, one)")
def counted_loop(draw, condition):
    return loop(condition, draw.choice("n", "n" if "go" in condition else '""'))


def branch(condition, data="x"):
    """Its branches read a value of the graph around it."""
    first, second = (f"{op}_branch () => (float[2] {op}) {{ {op} = {op}({data}) }}" for op in ("Abs", "Tanh"))
    return f"If<then_branch={first}, else_branch={second}>({condition})"


@case("fixed-branch")
def fixed_branch(draw, _):
    return Model(f"n = Neg(x) y = {branch('c', 'n')}", x=Input([2]), c=bool(draw.flag()))


def filled_sequence(reader, **others):
    """As PyTorch exports EmbeddingBag, and a scripted loop that appends to a list."""
    steps = f"""more = Identity(go) row = Gather(outer, i) first = Less(i, one)
        item = {branch("first", "row")} longer = SequenceInsert(s, item)"""
    body = f"b (int64 i, bool go, seq(float[2]) s) => (bool more, seq(float[2]) longer) {{ {steps} }}"
    nodes = f"outer = Neg(x) empty = SequenceEmpty() full = Loop<body={body}>(n, start, empty) y = {reader}"
    return Model(nodes, **{"x": Input([3, 2]), "n": np.int64(3), "one": np.int64(1), "start": True, **others})


@case("unroll-loop", "ConcatFromSequence<axis=1, new_axis=1>(full)", "SequenceAt(full, one)")
def sequence_from_a_loop(draw, reader):
    return filled_sequence(reader, n=np.int64(draw.number(2, 3)))


@case("unroll-scan")
def scan(draw, _):
    body = "b (float[3] s, float[3] e) => (float[3] next, float[3] item) { next = Add(s, e) item = Mul(next, w) }"
    axes = f"scan_input_axes=[{draw.number(-2, 1)}], scan_output_axes=[{draw.number(-2, 1)}]"
    directions = f"scan_input_directions=[{draw.flag()}], scan_output_directions=[{draw.flag()}]"
    node = f"y, y2 = Scan<num_scan_inputs=1, {axes}, {directions}, body={body}>(first, x)"
    return Model(node, first=Input([3]), x=Input([3, 3]), w=draw.weights(3))


# Ranks


@case("rank-elementwise", "y = Sub(a, b)", "c = Less(a, b) y = Where(c, a, b)", "y = MatMul(a, b)")
def broadcasting(draw, body):
    return Model(body, a=Input([2, 2, 2, 3, 3, 3]), b=Input(draw.choice([3, 3], [2, 2, 1, 1, 3, 3], [2, 3, 3, 3])))


@case("rank-axis", "Softmax<axis={}>(x)", "ArgMax<axis={}, keepdims=0>(x)", "Concat<axis={}>(x, x)", "CumSum(x, a)")
@case("rank-reduction", "ReduceMax(x, axes)", "ReduceMean<keepdims=0>(x, axes)")
@case("rank-gather", "Gather<axis={}>(x, i)")
@case("vector-index", "Gather<axis={}>(x, i)")
def along_an_axis(draw, node):
    shape = draw.shape(5, 6)
    axis = draw.axis(shape)
    picks = indices(draw.choice([], [2, 2]), shape[axis])
    return Model(f"y = {node.format(axis)}", x=Input(shape), a=np.int64(axis), axes=[axis], i=picks)


@case("rank-by-axis", "Expand(x, sizes)", "Tile(x, repeats)", "Pad(x, pads)", "Slice(x, starts, ends, axes, steps)")
def five_axes(draw, node):
    slices = {"starts": [-1, draw.flag()], "ends": [-9, 9], "axes": [-1, 2], "steps": [-draw.number(1, 2), 2]}
    others = {"sizes": [2, 1, 3, 1, 2, 1], "repeats": draw.numbers(5, 1, 2), "pads": draw.numbers(10, 0, 1)}
    return Model(f"y = {node}", x=Input([2, 1, 3, 1, 3]), **slices, **others)


@case("rank-transpose")
def transpose(draw, _):
    shape = draw.numbers(draw.number(5, 7), 1, 3)
    return Model(f"y = Transpose<perm={draw.order(len(shape))}>(x)", x=Input(shape))


@case("two-dimensional", "Conv", "ConvTranspose")
def one_dimensional(draw, op):
    window = f"strides={draw.numbers(1, 1, 2)}, dilations={draw.numbers(1, 1, 2)}, pads={draw.numbers(2, 0, 2)}"
    return Model(f"y = {op}<{window}>(x, w, b)", x=Input([1, 2, 7]), w=draw.weights(2, 2, 3), b=draw.weights(2))


@case("dense-kernel", "Conv", "ConvTranspose")
def dilated(draw, op):
    window = f"strides={draw.numbers(2, 1, 2)}, dilations=[2, {draw.number(1, 3)}], pads={draw.numbers(4, 0, 2)}"
    return Model(f"y = {op}<{window}>(x, w)", x=Input([1, 2, 7, 7]), w=draw.weights(2, 2, 3, 2))


@case("rank-spatial", "InstanceNormalization(x, s, s)", "BatchNormalization(x, s, s, s, s)")
def volume(draw, node):
    return Model(f"y = {node}", x=Input([2, 3, *draw.shape(3, 4, 2)]), s=abs(draw.weights(3)))


# Norms and reductions


@case("rank-norm", "LayerNormalization", "RMSNormalization")
def norm_of_five_axes(draw, op):
    return Model(f"y = {op}(x, s)", 23, x=Input([*draw.shape(4), 4]), s=draw.weights(4))


@case("plain-norm", "LayerNormalization", "RMSNormalization")
@case("layer-norm", "LayerNormalization", "RMSNormalization")
def norm(draw, op):
    shape = draw.shape(smallest=2)
    axis, bias = draw.axis(shape), ", s" * draw.flag() * (op == "LayerNormalization")
    return Model(f"y = {op}<axis={axis}, epsilon=0.1>(x, s{bias})", 23, x=Input(shape), s=Input(shape[axis:]))


@case("skip-norm", "SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def skip_norm(draw, op):
    body = f"y = com.microsoft.{op}<epsilon=0.1>(x, k, s{draw.choice('', ', b')})"
    return Model(body, x=Input([1, 2, 4]), k=Input([1, 2, 4]), s=draw.weights(4), b=draw.weights(4))


@case("embedding-norm")
def embedding(draw, _):
    operands = draw.choice("i, k, w, p, w, s, s, k", "i, , w, p, , s, s, i, k")
    ids = {"i": Input([2, 3], np.int32, (0, 4)), "k": Input([2, 3], np.int32, (0, 1))}
    tables = {"w": draw.weights(5, 4), "p": draw.weights(4, 4) ** 2, "s": draw.weights(4)}
    return Model(f"y, y2 = com.microsoft.EmbedLayerNormalization({operands})", **ids, **tables)


@case("group-norm", "GroupNormalization<num_groups=2, epsilon=0.1>(x, s, b)")
@case("group-norm", "InstanceNormalization<epsilon=0.1>(x, s, b)")
@case("batch-norm", "BatchNormalization(x, s, b, b, v)")
def by_channel(draw, node):
    x, variance = Input([2, 4, *draw.shape(1, 2, 2)]), abs(draw.weights(4))
    return Model(f"y = {node}", 21, x=x, s=draw.weights(4), b=draw.weights(4), v=variance)


@case("mean-variance-norm")
def mean_variance(draw, _):
    """The offsets keep the variance from zero, where the operator's own result is rounding error."""
    offsets = np.arange(0, 120, 10, np.float32).reshape(1, 2, 2, 3)
    return Model("a = Add(x, o) y = MeanVarianceNormalization(a)", x=Input([draw.number(1, 2), 2, 2, 3]), o=offsets)


@case("lp-norm", "LpNormalization<p=1, axis={}>", "LpNormalization<axis={}>")
@case("softmax", "Softmax<axis={}>", "LogSoftmax<axis={}>")
@case("hardmax", "Hardmax<axis={}>")
def normalised(draw, op):
    shape = draw.shape()
    bounds = (-(2**40), 2**40) if op.startswith("Lp") else (-3e38, 3e38)
    return Model(f"y = {op.format(draw.axis(shape))}(x)", draw.choice(11, 13, 18), x=Input(shape, bounds=bounds))


@case("reduce-sum", "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMean", "ReduceSumSquare")
@case("halve", "ReduceProd")
def reduction(draw, op):
    shape, keeps = draw.shape(1, 2), draw.flag()
    x, axes = Input(shape, bounds=(0, 200) if "Log" in op else (-8, 8)), [draw.axis(shape)]
    return draw.choice(
        Model(f"y = {op}<keepdims={keeps}>(x, a)", x=x, a=axes),
        Model(f"y = {op}<keepdims={keeps}, axes={axes}>(x)", 11, x=x),
        Model(f"y = {op}<keepdims={keeps}>(x)", x=x),
    )


@case("scan")
def running_sum(draw, _):
    body = f"y = CumSum<exclusive={draw.flag()}, reverse={draw.flag()}>(x, a)"
    return Model(body, x=Input([5, 2], draw.choice(np.float32, np.int64)), a=np.int64(draw.number(-2, 1)))


@case("global-pool", "GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool", "GlobalLpPool<p=1>")
def global_pool(draw, op):
    return Model(f"y = {op}(x)", draw.choice(11, 18), x=Input(draw.shape(3, 5)))


@case("pool-by-axis", "MaxPool", "AveragePool")
@case("pool-as-slices", "MaxPool", "AveragePool", "LpPool")
def pool(draw, op):
    count = draw.choice(1, 3)
    window = f"kernel_shape={draw.numbers(count, 2, 3)}, strides={draw.numbers(count, 1, 2)}"
    pads = draw.choice(f"pads={draw.numbers(2 * count, 0, 1)}, ceil_mode={draw.flag()}", 'auto_pad="SAME_LOWER"')
    counting = f", count_include_pad={draw.flag()}" * (op == "AveragePool")
    return Model(f"y = {op}<{window}, {pads}{counting}>(x)", 22, x=Input([1, 2, *draw.numbers(count, 4, 5)]))


@case("pool-indices")
def pool_with_indices(draw, _):
    window = f"kernel_shape={draw.numbers(2, 2, 3)}, strides={draw.numbers(2, 1, 2)}, pads={draw.numbers(4, 0, 1)}"
    return Model(f"y, y2 = MaxPool<{window}, ceil_mode={draw.flag()}>(x)", 22, x=Input([2, 2, 5, 4]))


def unpooled(stride):
    window = f"<kernel_shape=[2, 2], strides=[{stride}, 2]>"
    return Model(f"p, i = MaxPool{window}(x) n = Neg(p) y = MaxUnpool{window}(n, i)", x=Input([2, 2, 4, 4]))


@case("unpool")
def unpool(draw, _):
    return unpooled(2)


# Linear operators


@case("matmul")
def gemm(draw, _):
    body = f"y = Gemm<transA={draw.flag()}, transB={draw.flag()}, alpha=0.5, beta={draw.number(0, 2)}.0>(a, b, c)"
    return Model(body, a=Input([3, 3]), b=Input([3, 3]), c=Input(draw.choice([3], [3, 1], [])))


@case("batched-matmul")
def fully_connected(draw, _):
    return Model("y = MatMul(x, w)", x=Input([*draw.shape(1, 3), 3]), w=draw.weights(3, 2))


@case("einsum", "bij,bjk->bik", "...ij,jk", "ijk->ki", "i,j->ji", "bhwc,wkc->bhwk", "ij,jk,kl->li", "ij,ij->")
def einsum(draw, equation):
    sizes = defaultdict(lambda: draw.number(1, 3))
    terms = equation.partition("->")[0].replace("...", "pq").split(",")
    operands = {f"x{at}": Input([sizes[label] for label in term]) for at, term in enumerate(terms)}
    return Model(f'y = Einsum<equation="{equation}">({", ".join(operands)})', **operands)


@case("interpolate", "linear", "cubic")
def resize(draw, mode):
    corners = draw.choice("half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel")
    body = f'y = Resize<mode="{mode}", coordinate_transformation_mode="{corners}", antialias={draw.flag()}>'
    scales, sizes = np.float32([1, 1, 1.7, 0.6]), [1, 2, *draw.numbers(2, 2, 7)]
    return Model(
        body + draw.choice("(x, , scales)", "(x, , , sizes)"), x=Input([1, 2, 4, 5]), scales=scales, sizes=sizes
    )


@case("overlap-add")
def fold(draw, _):
    stride = draw.number(1, 2)
    x = Input([1, 8, (2 // stride + 1) ** 2])
    return Model(f"y = Col2Im<strides={[stride, stride]}>(x, image, block)", x=x, image=[4, 4], block=[2, 2])


@case("fourier")
def fourier(draw, _):
    form, parts = draw.choice(("onesided=1", 1), ("inverse=0", 1), ("inverse=0", 2), ("inverse=1", 2))
    return Model(
        f"y = DFT<axis={draw.number(1, 2)}, {form}>(x)", 17, x=Input([2, 4, 5, *draw.numbers(draw.flag(), 1, 3), parts])
    )


@case("affine-grid")
def affine_grid(draw, _):
    body = f"y = AffineGrid<align_corners={draw.flag()}>(x, s)"
    return Model(body, 20, x=Input([2, 2, 3]), s=[2, 1, *draw.numbers(2, 2, 4)])


# Indices that are computed at run time


@case("flat-index")
def gather_nd(draw, _):
    body = f"y = GatherND<batch_dims={draw.flag()}>(x, i)"
    return Model(body, x=Input([3, 4, 3, 2]), i=indices([3, 2, draw.number(1, 2)], 3))


@case("scatter-reduce", "add", "max", "min")
def scatter_elements(draw, kind):
    shape = draw.shape()
    axis, picks = draw.axis(shape), shape.copy()
    picks[axis] = draw.number(1, 5)
    body, bounds = f'y = ScatterElements<axis={axis}, reduction="{kind}">(x, i, u)', (-8, 8) if kind == "add" else ANY
    return Model(body, x=Input(shape, bounds=bounds), i=indices(picks, shape[axis]), u=Input(picks, bounds=bounds))


@case("scatter-reduce")
def scatter_rows(draw, _):
    shape, picks = draw.shape(), draw.shape(1, 2)
    body = 'y = ScatterND<reduction="add">(x, i, u)'
    return Model(body, x=Input(shape), i=indices([*picks, 1], shape[0]), u=Input([*picks, *shape[1:]]))


@case("one-hot")
def one_hot(draw, _):
    body = f"y = OneHot<axis={draw.number(-3, 2)}>(i, depth, values)"
    return Model(body, i=indices([2, 3], 6), depth=np.int64(4), values=np.float32([-1, 3]))


@case("last-index", "y = ArgMax<select_last_index=1, axis={}>(x)", "y = ArgMin<select_last_index=1, axis={}>(x)")
@case("largest", "y, y2 = TopK<largest=0, axis={}>(x, k)")
def search(draw, body):
    return Model(body.format(draw.number(-2, 1)), x=Input([3, 4], bounds=ANY), k=[2])

"""Writing and running TFLite models with LiteRT alone, so that no check of a rewrite rests on opmap's own proof."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
RELU, RELU6 = schema.ActivationFunctionType.RELU, schema.ActivationFunctionType.RELU6
KERNELS = (OpResolverType.BUILTIN_REF, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.AUTO)
_OPERATORS = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}
_OPTIONS = {
    **dict.fromkeys(("MAX_POOL_2D", "AVERAGE_POOL_2D"), "Pool2D"),
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"), "Reducer"),
    "CONV_2D": "Conv2D",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2D",
}


class Net:
    """A subgraph. A tensor is its TensorT, and `q` is a scale and a zero point, or a list of each."""

    def __init__(self, parent=None, name="main"):
        self.root = parent.root if parent else schema.ModelT(3, [], [], "A test", [schema.BufferT()])
        self.graph = schema.SubGraphT([], [], [], [], name)
        self.index, self.rng = len(self.root.subgraphs), np.random.default_rng(0)
        self.root.subgraphs.append(self.graph)

    def tensor(self, shape, q=None, dtype=None):
        dtype = dtype or ("int8" if q else "float32")
        made = schema.TensorT(list(shape), getattr(schema.TensorType, dtype.upper()), hasRank=True)
        made.number, made.q, made.dtype = len(self.graph.tensors), q, dtype
        made.name = f"{self.graph.name}/{made.number}"
        if q:
            scales, zero_points = (np.atleast_1d(each).tolist() for each in q)
            made.quantization = schema.QuantizationParametersT(scale=scales, zeroPoint=zero_points)
        self.graph.tensors.append(made)
        return made

    def input(self, shape, q=None, dtype=None):
        made = self.tensor(shape, q, dtype)
        self.graph.inputs.append(made.number)
        return made

    def constant(self, values, q=None, dtype=None):
        made = self.tensor(np.shape(values), q, dtype)
        made.buffer = self.buffer(np.asarray(values).astype(made.dtype).tobytes())
        return made

    def integers(self, values):
        return self.constant(values, dtype="int32")

    def buffer(self, data):
        self.root.buffers.append(schema.BufferT(np.frombuffer(data, np.uint8)))
        return len(self.root.buffers) - 1

    def op(self, op, inputs, q="same", dtype=None, shape=None, **options):
        """The result is by default like the first operand, at the shape to which all broadcast."""
        if q == "same":
            q, dtype = inputs[0].q, dtype or inputs[0].dtype
        shape = np.broadcast_shapes(*(each.shape for each in inputs)) if shape is None else shape
        result = self.tensor(shape, q, dtype)
        self.add(op, inputs, [result], **options)
        return result

    def add(self, op, inputs, outputs, **options):
        number, codes = getattr(schema.BuiltinOperator, op), self.root.operatorCodes
        if number not in (known := [each.builtinCode for each in codes]):
            codes.append(schema.OperatorCodeT(min(number, 127), builtinCode=number))
        record = schema.OperatorT([*known, number].index(number), *([t.number for t in ts] for ts in (inputs, outputs)))
        if hasattr(schema.BuiltinOptions, name := _OPTIONS.get(op, op.title().replace("_", "")) + "Options"):
            record.builtinOptionsType = getattr(schema.BuiltinOptions, name)
            record.builtinOptions = getattr(schema, name + "T")(**options)
        self.graph.operators.append(record)

    def conv(self, x, channels, kernel=1, stride=1, q=(0.05, 0), **options):
        """With a scale for each channel, such that results spread over the range."""
        batch, height, width, depth = x.shape
        scales = self.rng.uniform(0.5, 1, channels) * q[0] / x.q[0] / 60 / (kernel * depth**0.5)
        values = self.rng.integers(-127, 128, (channels, kernel, kernel, depth))
        weights = self.constant(values, (scales, [0] * channels), "int8")
        wide = "int64" if x.dtype == "int16" else "int32"
        bias = self.constant(np.zeros(channels), (scales * x.q[0], [0] * channels), wide)
        shape = batch, -(-height // stride), -(-width // stride), channels
        return self.op("CONV_2D", [x, weights, bias], q, x.dtype, shape, strideW=stride, strideH=stride, **options)

    def pool(self, op, x, kernel, stride, padding=VALID, **options):
        kernel, stride = (np.broadcast_to(each, 2).tolist() for each in (kernel, stride))
        sizes = [(x.shape[1 + at] - (kernel[at] if padding == VALID else 1)) // stride[at] + 1 for at in (0, 1)]
        window = {"filterHeight": kernel[0], "filterWidth": kernel[1], "strideH": stride[0], "strideW": stride[1]}
        return self.op(op, [x], shape=(x.shape[0], *sizes, x.shape[3]), padding=padding, **window, **options)

    def reduce(self, op, x, axes, keeps=False, q=None):
        shape = np.zeros(x.shape, bool).any(tuple(axes), keepdims=keeps).shape
        if op.startswith("ARG_"):
            return self.op(op, [x, self.integers(axes[0])], None, "int64", shape, outputType=schema.TensorType.INT64)
        return self.op(op, [x, self.integers(axes)], q or x.q, x.dtype, shape, keepDims=keeps)

    def reshape(self, x, *shape):
        return self.op("RESHAPE", [x, self.integers(shape)], shape=shape, newShape=list(shape))

    def transpose(self, x, *order):
        return self.op("TRANSPOSE", [x, self.integers(order)], shape=[x.shape[axis] for axis in order])

    def cast(self, x, dtype):
        return self.op("CAST", [x], None, dtype)

    def dequantize(self, x):
        return self.op("DEQUANTIZE", [x], None)

    def quantize(self, x, q, dtype=None):
        return self.op("QUANTIZE", [x], q, dtype)

    def finish(self, *outputs):
        self.graph.outputs = [each.number for each in outputs]
        return self

    def signature(self, key):
        inputs, outputs = (
            [schema.TensorMapT(f"{prefix}{at}", number) for at, number in enumerate(numbers)]
            for prefix, numbers in (("in", self.graph.inputs), ("out", self.graph.outputs))
        )
        self.root.signatureDefs = [
            *(self.root.signatureDefs or ()),
            schema.SignatureDefT(inputs, outputs, key, self.index),
        ]
        return self

    def metadata(self, name, data):
        self.root.metadata = [*(self.root.metadata or ()), schema.MetadataT(name, self.buffer(data))]
        return self

    def bytes(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.root.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def ops(content, subgraph=0):
    root = schema.ModelT.InitFromPackedBuf(content)
    return [_OPERATORS[root.operatorCodes[each.opcodeIndex].builtinCode] for each in root.subgraphs[subgraph].operators]


def assert_same(old, new, runs=12, kernels=KERNELS):
    """The interface is the same, and so is each bit of the results, by signature if there are any."""
    for each in kernels:
        expected, found = (_behaviour(content, each, runs) for content in (old, new))
        assert found[0] == expected[0]
        differing = [at for at, (a, b) in enumerate(zip(expected[1], found[1], strict=True)) if a != b]
        assert not differing, each


def _behaviour(content, kernels, runs):
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    rng, results = np.random.default_rng(1), []
    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    for run in range(runs):
        for each in inputs:
            interpreter.set_tensor(each["index"], _values(rng, each, run))
        interpreter.invoke()
        results += [interpreter.get_tensor(each["index"]).tobytes() for each in outputs]
    for key in interpreter.get_signature_list():
        runner = interpreter.get_signature_runner(key)
        for run in range(runs):
            found = runner(**{name: _values(rng, each, run) for name, each in runner.get_input_details().items()})
            results += [(name, each.tobytes()) for name, each in found.items()]
    ends = [(t["name"], t["dtype"], t["shape_signature"].tolist(), t["quantization"]) for t in inputs + outputs]
    return (ends, interpreter.get_signature_list()), results


def _values(rng, detail, run):
    """First every value in turn; then values in a random range, so that means and maxima vary too."""
    dtype, shape = np.dtype(detail["dtype"]), detail["shape"]
    if dtype.kind not in "iu":
        return rng.normal(0, 4, shape).astype(dtype)
    if run == 0:
        return np.arange(np.prod(shape)).astype(dtype).reshape(shape)
    limits = np.iinfo(dtype).min, np.iinfo(dtype).max
    low, high = limits if run == 1 else sorted(rng.integers(*limits, 2, dtype, endpoint=True))
    return rng.integers(low, high, shape, dtype, endpoint=True)

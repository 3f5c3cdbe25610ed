"""TFLite operators that an Ethos-U55 refuses for one known cause."""

import numpy as np

from tests.probe.support import Seed


def tensor(shape, dtype="int8", values=None, scale=0.05, zero=0):
    return {"shape": list(shape), "dtype": dtype, "values": values, "scale": scale, "zero": zero}


def integers(values):
    return tensor(np.shape(values), "int32", np.array(values, "int32"), scale=None)


def weights(shape, dtype="int8", **choices):
    return tensor(shape, dtype, np.random.default_rng(5).integers(20, 100, shape).astype(dtype), **choices)


def model(op, inputs, result, options=None, **fields):
    """One operator. `options` names its table of options, and `fields` fill it."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    buffers, tensors = [schema.BufferT()], []
    for number, each in enumerate([*inputs, result]):
        made = schema.TensorT(each["shape"], getattr(schema.TensorType, each["dtype"].upper()), name=f"secret{number}")
        if each["scale"] and each["dtype"] != "float32":
            made.quantization = schema.QuantizationParametersT(scale=[each["scale"]], zeroPoint=[each["zero"]])
        if each["values"] is not None:
            made.buffer = len(buffers)
            buffers.append(schema.BufferT(np.frombuffer(each["values"].tobytes(), np.uint8)))
        tensors.append(made)
    operator = schema.OperatorT(0, list(range(len(inputs))), [len(inputs)])
    if options:
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
        operator.builtinOptions = getattr(schema, f"{options}T")(**fields)
    fed = [number for number, each in enumerate(inputs) if each["values"] is None]
    graph = schema.SubGraphT(tensors, fed, [len(inputs)], [operator])
    code = getattr(schema.BuiltinOperator, op)
    codes = [schema.OperatorCodeT(min(code, 127), builtinCode=code)]
    builder = flatbuffers.Builder()
    builder.Finish(schema.ModelT(3, codes, [graph], buffers=buffers).Pack(builder), b"TFL3")
    return bytes(builder.Output())


def pool(op="MAX_POOL_2D", stride=1, height=5, width=5, size=(16, 16), dtype="int8", activation=0):
    result = tensor([1, *[-(-each // stride) for each in size], 4], dtype)
    window = {"strideW": stride, "strideH": stride, "filterWidth": width, "filterHeight": height}
    inputs = [tensor([1, *size, 4], dtype)]
    return model(op, inputs, result, "Pool2DOptions", fusedActivationFunction=activation, **window)


def convolution(dtype="int8", kernel=None, is_constant=True, bias=None, activation=0):
    kernel = (weights if is_constant else tensor)([8, 3, 3, 4], kernel or dtype)
    offsets = weights([8], "float32" if dtype == "float32" else "int32", scale=0.0025)
    if bias:
        offsets = tensor([8], "int64", np.full(8, bias, "int64"), scale=0.0025)
        dtype = "int16"
    window = {"strideW": 1, "strideH": 1, "fusedActivationFunction": activation}
    inputs = [tensor([1, 16, 16, 4], dtype), kernel, offsets]
    return model("CONV_2D", inputs, tensor([1, 16, 16, 8], dtype), "Conv2DOptions", **window)


def maximum(scale):
    return model("MAXIMUM", [tensor([1, 8, 8, 4]), tensor([1, 8, 8, 4], scale=scale)], tensor([1, 8, 8, 4]))


def depthwise(stride):
    inputs = [tensor([1, 24, 24, 4]), weights([1, 5, 5, 4]), weights([4], "int32", scale=0.0025)]
    result = tensor([1, 24 // stride, 24 // stride, 4])
    window = {"strideW": stride, "strideH": stride, "depthMultiplier": 1}
    return model("DEPTHWISE_CONV_2D", inputs, result, "DepthwiseConv2DOptions", **window)


def transposed_convolution(stride):
    shape = [1, 6 * stride, 6 * stride, 8]
    inputs = [integers(shape), weights([8, 5, 5, 4]), tensor([1, 6, 6, 4]), weights([8], "int32", scale=0.0025)]
    return model("TRANSPOSE_CONV", inputs, tensor(shape), "TransposeConvOptions", strideW=stride, strideH=stride)


def arg_max(depth=16, axis=3):
    shape = [1, 6, 5, depth]
    result = tensor(shape[:axis] + shape[axis + 1 :], "int32", scale=None)
    return model("ARG_MAX", [tensor(shape), integers(axis)], result, "ArgMaxOptions", outputType=2)


def resize(size):
    inputs = [tensor([1, 4, 4, 8]), integers([size, size])]
    return model("RESIZE_BILINEAR", inputs, tensor([1, size, size, 8]), "ResizeBilinearOptions")


def pad(is_constant):
    amounts = integers([[0, 0], [1, 1], [1, 1], [0, 0]]) if is_constant else tensor([4, 2], "int32", scale=None)
    return model("PAD", [tensor([1, 8, 8, 4]), amounts], tensor([1, 10, 10, 4]), "PadOptions")


def softmax(beta=1.0, depth=10):
    result = tensor([1, depth], scale=1 / 256, zero=-128)
    return model("SOFTMAX", [tensor([1, depth])], result, "SoftmaxOptions", beta=beta)


def unary(op, dtype):
    result = tensor([1, 8, 8, 4], dtype, scale=1 / 256, zero=-128)
    return model(op, [tensor([1, 8, 8, 4], dtype)], result)


def strided_slice(step):
    inputs = [tensor([1, 8, 8, 8]), integers([0, 0, 0, 0]), integers([1, 4, 8, 8]), integers([1, 1, 1, step])]
    return model("STRIDED_SLICE", inputs, tensor([1, 4, 8, 8 // step]), "StridedSliceOptions")


def mean(height):
    inputs = [tensor([1, height, 2, 4]), integers([1, 2])]
    return model("MEAN", inputs, tensor([1, 1, 1, 4]), "ReducerOptions", keepDims=True)


SEEDS = {
    "pool stride": Seed(pool, {"stride": 4}, "stride_w=3, stride_h=3", {"stride": 3}),
    "average window": Seed(pool, {"op": "AVERAGE_POOL_2D", "width": 11}, "filter_width=8", {"width": 8}),
    "pool height": Seed(pool, {"height": 300, "width": 2, "size": (320, 4)}, "filter_height=256", {"height": 256}),
    "fused activation": Seed(pool, {"activation": 5}, "fused_activation_function=NONE", {"activation": 0}),
    "float convolution": Seed(convolution, {"dtype": "float32"}, "quantised type=int8", {"dtype": "int8"}),
    "wide weights": Seed(convolution, {"dtype": "int16", "kernel": "int16"}, "weights.type=int8", {"kernel": "int8"}),
    "unequal scales": Seed(maximum, {"scale": 0.1}, "the scale and zero point of input1 throughout", {"scale": 0.05}),
    "computed weights": Seed(convolution, {"is_constant": False}, "constant weights", {"is_constant": True}),
    "wide bias": Seed(convolution, {"bias": 2**50}, "small values in bias", {"bias": 5}),
    "depthwise stride": Seed(depthwise, {"stride": 4}, "stride_w=3, stride_h=3", {"stride": 3}),
    "transposed stride": Seed(
        transposed_convolution, {"stride": 4}, "stride_w=2, stride_h=2, output_shape=[1, 12, 12, 8]", {"stride": 2}
    ),
    "arg max depth": Seed(arg_max, {"depth": 200}, "input.shape[3]=127", {"depth": 127}),
    "arg max axis": Seed(arg_max, {"axis": 1}, "axis=3", {"axis": 3}),
    "resize factor": Seed(resize, {"size": 12}, "size=[8, 8]", {"size": 8}),
    "computed padding": Seed(pad, {"is_constant": False}, "constant paddings", {"is_constant": True}),
    "softmax beta": Seed(softmax, {"beta": -2.0}, "beta=2", {"beta": 2.0}),
    "float activation": Seed(unary, {"op": "LOGISTIC", "dtype": "float32"}, "quantised type=int8", {"dtype": "int8"}),
    "slice step": Seed(strided_slice, {"step": 2}, "strides=[1, 1, 1, 1]", {"step": 1}),
    "mean size": Seed(mean, {"height": 5000}, "input.shape[1]=4096", {"height": 4096}),
}

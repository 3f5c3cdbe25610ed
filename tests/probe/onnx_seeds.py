"""ONNX operators that QNN's HTP back end refuses for one known cause."""

import numpy as np

from tests.probe.support import Seed

IMAGE = (1, 4, 8, 8)


def model(op, inputs, results=1, is_quantised=False, **attrs):
    """One operator. An input is a float32 shape, a pair of type and shape, an array for a constant, or None."""
    import onnx
    from onnx import helper, numpy_helper

    graph = helper.make_graph([], "secret", [], [])
    names = [f"secret{number}" * (each is not None) for number, each in enumerate(inputs)]
    for name, each in zip(names, inputs, strict=True):
        if isinstance(each, np.ndarray):
            graph.initializer.append(numpy_helper.from_array(each, name))
        elif each is not None:
            dtype, shape = each if isinstance(each[-1], tuple) else ("float32", each)
            graph.input.append(
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
            )
    outputs = [f"result{number}" for number in range(results)]
    if is_quantised:
        graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
        graph.initializer.extend(map(numpy_helper.from_array, [np.array(0.1, "f"), np.array(9, "B")], ["s", "z"]))
        graph.node.append(helper.make_node("DequantizeLinear", [names[0], "s", "z"], ["real"]))
        graph.node.append(helper.make_node(op, ["real", *names[1:]], ["made"], "secret", **attrs))
        graph.node.append(helper.make_node("QuantizeLinear", ["made", "s", "z"], outputs))
    else:
        graph.node.append(helper.make_node(op, names, outputs, "secret", **attrs))
    graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
    made = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    return onnx.shape_inference.infer_shapes(made).SerializeToString()


def weights(*shape):
    return np.random.default_rng(5).normal(size=shape).astype("float32")


def pad(mode="constant", is_constant=True, is_quantised=False):
    amounts = np.array([0, 0, 1, 1, 0, 0, 1, 1]) if is_constant else ("int64", (8,))
    return model("Pad", [IMAGE, amounts], is_quantised=is_quantised, mode=mode)


def resize(**attrs):
    return model("Resize", [IMAGE, None, np.array([1, 1, 2, 2], "float32")], **{"mode": "linear", **attrs})


def top_k(is_constant):
    return model("TopK", [(4, 16), np.array([8]) if is_constant else ("int64", (1,))], 2)


def unary(op, shape=IMAGE, dtype="float32", **attrs):
    return model(op, [(dtype, shape)], **attrs)


def max_pool(results=1, **attrs):
    return model("MaxPool", [IMAGE], results, kernel_shape=[2, 2], **attrs)


def gemm(**attrs):
    return model("Gemm", [(4, 16), weights(16, 8), weights(8)], **attrs)


def transposed_convolution(dilation):
    return model("ConvTranspose", [IMAGE, weights(4, 6, 3, 3)], dilations=[dilation] * 2)


def layer_norm(axis):
    shape = (2, 6, 16)
    return model("LayerNormalization", [shape, weights(*shape[axis:]), weights(*shape[axis:])], axis=axis)


def scatter(reduction):
    return model("ScatterND", [(8, 4), np.array([[1], [3]]), (2, 4)], reduction=reduction)


def clip(is_constant):
    return model("Clip", [IMAGE, np.array(0, "f"), np.array(6, "f") if is_constant else ("float32", ())])


def cumulative_sum(**attrs):
    return model("CumSum", [(4, 16), np.array(1, "int32")], **attrs)


def add(shape):
    return model("Add", [shape, shape])


SEEDS = {
    "pad mode": Seed(pad, {"mode": "wrap"}, "mode=reflect", {"mode": "reflect"}),
    "quantised pad mode": Seed(pad, {"mode": "wrap", "is_quantised": True}, "mode=edge", {"mode": "edge"}),
    "computed pads": Seed(pad, {"is_constant": False}, "constant pads", {"is_constant": True}),
    "antialias": Seed(resize, {"antialias": 1}, "antialias=0", {"antialias": 0}),
    "norm order": Seed(unary, {"op": "LpNormalization", "p": 1}, "p=2", {"p": 2}),
    "reversed sum": Seed(cumulative_sum, {"reverse": 1}, "reverse=0", {"reverse": 0}),
    "two flags": Seed(
        cumulative_sum, {"reverse": 1, "exclusive": 1}, "exclusive=0, reverse=0", {"reverse": 0, "exclusive": 0}
    ),
    "computed k": Seed(top_k, {"is_constant": False}, "constant K", {"is_constant": True}),
    "last index": Seed(
        unary, {"op": "ArgMax", "select_last_index": 1}, "select_last_index=0", {"select_last_index": 0}
    ),
    "symbolic batch": Seed(unary, {"op": "Relu", "shape": ("batch", 4, 8, 8)}, "fixed sizes", {"shape": IMAGE}),
    "double": Seed(unary, {"op": "Sqrt", "dtype": "float64"}, "type=float32", {"dtype": "float32"}),
    "pool indices": Seed(max_pool, {"results": 2}, "no result Indices", {"results": 1}),
    "pool dilation": Seed(max_pool, {"dilations": [2, 2]}, "dilations=[1, 1]", {"dilations": [1, 1]}),
    "gemm alpha": Seed(gemm, {"alpha": 0.5}, "alpha=1", {"alpha": 1.0}),
    "transposed dilation": Seed(transposed_convolution, {"dilation": 2}, "dilations=[1, 1]", {"dilation": 1}),
    "normalised axis": Seed(layer_norm, {"axis": 1}, "axis=2", {"axis": 2}),
    "scatter reduction": Seed(scatter, {"reduction": "min"}, "reduction=none", {"reduction": "none"}),
    "computed bound": Seed(clip, {"is_constant": False}, "constant max", {"is_constant": True}),
    "rank": Seed(add, {"shape": (2, 3, 2, 3, 4, 5)}, "rank=5, A.shape=[3, 2, 3, 4, 5]", {"shape": (3, 2, 3, 4, 5)}),
}

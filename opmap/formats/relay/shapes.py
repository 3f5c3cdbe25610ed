"""Types for the values of a TVM dump that was printed without them. What is not certain stays unknown."""

from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from math import prod

from opmap.graph import Graph, Node, TensorType
from opmap.graph.vocabulary import flag, integers, product, word

Attrs = Mapping[str, str]
Sizes = Sequence[int]
Shapes = dict[int, list[int]]  # by operand; one that is not fully known is left out, so that asking for it fails
Rule = Callable[[Attrs, Shapes], Sizes]


def infer_types(graph: Graph, twins: Mapping[Node, Node]) -> None:
    """Give a type to each value that lacks one: that of its twin in the partitioned graph, or else by its operands."""
    known: dict[tuple[object, ...], TensorType | None] = {}
    for value in graph:
        value.type = value.type or twins.get(value, value).type
        if value.type:
            continue
        call, rules = (value.operands[0], _PROJECTION_RULES) if value.kind == "projection" else (value, _RULES)
        if call.kind == "operator" and call.op in rules and (call is value or value.op == "0" or call.op == "split"):
            types = [operand.type for operand in call.operands]
            if (key := (call.op, id(call.attrs), *types)) not in known:
                known[key] = _apply(rules[call.op], call, types)
            value.type = known[key]


def _apply(rule: Rule, node: Node, types: list[TensorType | None]) -> TensorType | None:
    if not types or types[0] is None:
        return None
    dtype = word(node.attrs, "out_dtype") or word(node.attrs, "dtype") or _DTYPES.get(node.op) or types[0].dtype
    shapes = {at: [size or 0 for size in t.shape or ()] for at, t in enumerate(types) if t and t.elements}
    if rule is _concatenate and len(shapes) < len(types):
        return TensorType(dtype, None)
    try:
        shape = tuple(rule(node.attrs, shapes))
    except (ValueError, LookupError, ZeroDivisionError):  # an operand's shape is unknown, or the call is not valid
        return TensorType(dtype, None)
    return TensorType(dtype, shape if product(shape) else None)


def _same(attrs: Attrs, shapes: Shapes) -> Sizes:
    return shapes[0]


def _broadcast(attrs: Attrs, shapes: Shapes) -> Sizes:
    return [max(pair) for pair in zip_longest(shapes[0][::-1], shapes[1][::-1], fillvalue=1)][::-1]


def _axes(layout: str, shape: Sizes) -> dict[str, int]:
    return dict(zip(layout, shape, strict=True))


def _slide(attrs: Attrs, data: dict[str, int], kernel: Sizes) -> None:
    """Shrink the spatial axes by a sliding window."""
    rank = len(kernel)
    padding = integers(attrs, "padding", 0)
    padding *= 2 * rank // len(padding)
    strides, dilation = (integers(attrs, name, 1) for name in ("strides", "dilation"))
    for place, axis in enumerate("DHW"[-rank:]):
        room = data[axis] + padding[place] + padding[place + rank] - 1
        room -= dilation[place % len(dilation)] * (kernel[place] - 1)
        steps, rest = divmod(room, strides[place % len(strides)])
        data[axis] = steps + 1 + (rest > 0 and flag(attrs, "ceil_mode"))


def _layout(attrs: Attrs, name: str, shape: Sizes) -> str:
    return word(attrs, name, "NC" + "DHW"[5 - len(shape) :])


def _convolution(attrs: Attrs, shapes: Shapes) -> Sizes:
    layout = _layout(attrs, "data_layout", shapes[0])
    data, spatial = _axes(layout, shapes[0]), "DHW"[5 - len(layout) :]
    channels, kernel = integers(attrs, "channels"), integers(attrs, "kernel_size")
    if not channels or not kernel:
        weight = _axes(word(attrs, "kernel_layout", "OI" + spatial), shapes[1])
        groups = integers(attrs, "groups", 1)[0]
        depthwise = 1 < groups == data["C"] == weight["O"]  # then I is the depth multiplier
        channels, kernel = (weight["O"] * (weight["I"] if depthwise else 1),), tuple(weight[axis] for axis in spatial)
    data["C"] = channels[0]
    _slide(attrs, data, kernel)
    return [data[axis] for axis in word(attrs, "out_layout", layout)]


def _pool(attrs: Attrs, shapes: Shapes) -> Sizes:
    layout = _layout(attrs, "layout", shapes[0])
    data, kernel = _axes(layout, shapes[0]), integers(attrs, "pool_size")
    _slide(attrs, data, kernel * ((len(layout) - 2) // len(kernel)))
    return [data[axis] for axis in word(attrs, "out_layout", layout)]


def _resized(name: str, *default: int) -> Rule:
    def rule(attrs: Attrs, shapes: Shapes) -> Sizes:
        layout, size = word(attrs, "layout", "NCHW"), integers(attrs, name, *default)
        data = _axes(layout, shapes[0]) | {"H": size[0], "W": size[-1]}
        return [data[axis] for axis in word(attrs, "out_layout", layout)]

    return rule


def _dense(attrs: Attrs, shapes: Shapes) -> Sizes:
    return [*shapes[0][:-1], (integers(attrs, "units") or shapes[1])[0]]


def _batch_matmul(attrs: Attrs, shapes: Shapes) -> Sizes:
    first, second = shapes[0], shapes[1]
    rows, columns = first[2 if flag(attrs, "transpose_a") else 1], second[1 if flag(attrs, "transpose_b") else 2]
    if not flag(attrs, "transpose_b") and first[1 if flag(attrs, "transpose_a") else 2] != second[1]:
        columns = second[1]  # up to TVM 0.7 there is no attribute, and the second operand is always transposed
    return [max(first[0], second[0]), rows, columns]


def _reshape(attrs: Attrs, shapes: Shapes) -> Sizes:
    old = shapes[0]
    new = [size or old[axis] for axis, size in enumerate(integers(attrs, "newshape"))]
    new = [prod(old) // -prod(new) if size == -1 else size for size in new]
    if prod(new) != prod(old) or "newshape" not in attrs:
        raise ValueError
    return new


def _transpose(attrs: Attrs, shapes: Shapes) -> Sizes:
    return [shapes[0][axis] for axis in integers(attrs, "axes")] or shapes[0][::-1]


def _concatenate(attrs: Attrs, shapes: Shapes) -> Sizes:
    axis, shape = integers(attrs, "axis", 0)[0], shapes[0]
    shape[axis] = sum(part[axis] for part in shapes.values() if len(part) == len(shape))  # the others are scales
    return shape


def _split(attrs: Attrs, shapes: Shapes) -> Sizes:
    shape = shapes[0]
    shape[integers(attrs, "axis", 0)[0]] //= int(word(attrs, "indices_or_sections").removesuffix("i64"))
    return shape


def _pad(attrs: Attrs, shapes: Shapes) -> Sizes:
    widths = integers(attrs, "pad_width")
    return [sum(parts) for parts in zip(shapes[0], widths[::2], widths[1::2], strict=True)]


def _squeeze(attrs: Attrs, shapes: Shapes) -> Sizes:
    axes = {axis % len(shapes[0]) for axis in integers(attrs, "axis")}
    return [size for axis, size in enumerate(shapes[0]) if (axis not in axes if word(attrs, "axis") else size != 1)]


def _expand(attrs: Attrs, shapes: Shapes) -> Sizes:
    (axis,) = integers(attrs, "axis", 0)
    axis %= len(shapes[0]) + 1
    return [*shapes[0][:axis], *[1] * min(integers(attrs, "num_newaxis", 1)[0], 64), *shapes[0][axis:]]


def _reduce(attrs: Attrs, shapes: Shapes) -> Sizes:
    every = set(range(len(shapes[0])))
    axes = {axis % len(every) for axis in integers(attrs, "axis")}
    axes = every - axes if axes and flag(attrs, "exclude") else axes or every
    kept = every if flag(attrs, "keepdims") else every - axes
    return [1 if axis in axes else size for axis, size in enumerate(shapes[0]) if axis in kept]


def _table(*rows: tuple[Rule, str]) -> dict[str, Rule]:
    return {op: rule for rule, ops in rows for op in ops.split()}


_RULES = _table(
    (_same, "abs cast ceil clip copy cos erf exp floor log negative round rsqrt sigmoid sin sqrt tanh"),
    (_same, "nn.bias_add nn.instance_norm nn.l2_normalize nn.layer_norm nn.leaky_relu nn.log_softmax nn.lrn"),
    (_same, "nn.prelu nn.relu nn.softmax qnn.dequantize qnn.quantize qnn.requantize device_copy on_device"),
    (_broadcast, "add divide maximum minimum multiply power subtract qnn.add qnn.mul qnn.subtract"),
    (_convolution, "nn.conv1d nn.conv2d nn.conv3d qnn.conv2d"),
    (_pool, "nn.avg_pool1d nn.avg_pool2d nn.avg_pool3d nn.max_pool1d nn.max_pool2d nn.max_pool3d"),
    (_resized("output_size", 1), "nn.global_avg_pool2d nn.global_max_pool2d"),
    (_resized("output_size"), "nn.adaptive_avg_pool2d nn.adaptive_max_pool2d"),
    (_resized("size"), "image.resize2d"),
    (_dense, "nn.dense qnn.dense"),
    (_batch_matmul, "nn.batch_matmul"),
    (lambda attrs, shapes: [shapes[0][0], prod(shapes[0][1:])], "nn.batch_flatten"),
    (_reshape, "reshape"),
    (_transpose, "transpose"),
    (_concatenate, "concatenate qnn.concatenate"),
    (_pad, "nn.pad"),
    (_squeeze, "squeeze"),
    (_expand, "expand_dims"),
    (_reduce, "max mean min sum"),
)
_PROJECTION_RULES = _table((_same, "nn.batch_norm nn.dropout"), (_split, "split"))
_DTYPES = {"qnn.dequantize": "float32"}

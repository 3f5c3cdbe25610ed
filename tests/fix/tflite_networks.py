"""Networks with the operators, shapes and scales at which MoveNet and YOLOv8n waste cycles or memory."""

from functools import partial

import numpy as np

from tests.fix.tflite_models import RELU6, SAME, Net

_PROBABILITY = (1 / 256, -128)


def pose(size=192, width=16):
    """An image of plain bytes, a mean of zeros, and each joint's distance from every cell."""
    net, cells = Net(), size // 4
    x = net.quantize(net.cast(net.input((1, size, size, 3), dtype="uint8"), "float32"), (1, -128))
    x = net.op("SUB", [x, net.constant([0, 0, 0], (7.8e-9, 0))])
    x = net.op("MUL", [x, net.constant(127, (2 / 255**2, -128))], (2 / 255, -128))
    x = net.op("SUB", [x, net.constant(127, (1 / 255, -128))], (2 / 255, -1))
    for _ in range(2):
        x = net.conv(x, width, 3, 2, (6 / 255, -128), fusedActivationFunction=RELU6)
    centres, heat, regressions = (net.conv(x, channels) for channels in (1, 17, 34))
    centre = net.reduce("ARG_MAX", net.reshape(net.op("LOGISTIC", [centres], _PROBABILITY), 1, cells**2, 1), [1])
    row = net.op("FLOOR_DIV", [centre := net.cast(centre, "int32"), net.integers(cells)])
    guesses = net.op("GATHER_ND", [net.reshape(regressions, cells**2, 2, 17), centre], shape=(1, 2, 17))
    halves = [net.tensor((1, 17), guesses.q) for _ in range(2)]
    net.add("UNPACK", [guesses], halves, num=2, axis=1)
    squares = []
    for half, grid in zip(halves, np.indices((cells, cells, 1)), strict=False):
        places = net.constant(np.rint(grid * 255 / cells) - 128, (cells / 255, -128))
        apart = net.op("SUB", [places, net.reshape(half, 1, 1, 17)], (0.4, -3))
        squares.append(net.op("MUL", [apart, apart], (9.0, -128)))
    distance = net.quantize(net.op("SQRT", [net.dequantize(net.op("ADD", squares, (18.0, -128)))]), (0.27, -128))
    distance = net.op("ADD", [distance, net.constant(127, (1.8 / 255, -128))], (0.28, -128))
    scores = net.reshape(net.op("LOGISTIC", [heat], _PROBABILITY), cells, cells, 17)
    scores = net.quantize(net.op("DIV", [net.dequantize(scores), net.dequantize(distance)]), (0.002, -128))
    joints = net.cast(net.reduce("ARG_MAX", net.reshape(scores, 1, cells**2, 17), [1]), "int32")
    return net.finish(joints, row, scores).signature("serving_default")


def _joined(net, parts, axis=3):
    parts = [x if x.q == parts[0].q else net.quantize(x, parts[0].q) for x in parts]
    shape = np.concatenate([np.zeros(x.shape, bool) for x in parts], axis).shape
    return net.op("CONCATENATION", parts, shape=shape, axis=axis)


def _split(net, x, at, axis=3):
    for start, stop in ((0, at), (at, x.shape[axis])):
        begin, end = [0] * len(x.shape), list(x.shape)
        begin[axis], end[axis] = start, stop
        operands = [x, *map(net.integers, (begin, end, [1] * len(end)))]
        yield net.op("STRIDED_SLICE", operands, shape=np.subtract(end, begin).tolist())


def detector(size=192, width=16):
    """A `width` of 16 gives YOLOv8n's layers. The peak is at the SOFTMAX over each box side's 16 bins."""
    net = Net()
    joined, split = partial(_joined, net), partial(_split, net)

    def block(x, channels, kernel=1, stride=1):
        x = net.conv(x, channels, kernel, stride, (0.06, 5))
        return net.op("MUL", [x, net.op("LOGISTIC", [x], _PROBABILITY)], (0.03, -118))

    def stage(x, channels, repeats=1, adds=True):
        parts = list(split(block(x, channels), channels // 2))
        for _ in range(repeats):
            y = block(block(parts[-1], channels // 2, 3), channels // 2, 3)
            parts.append(net.op("ADD", [parts[-1], y], (0.04, -110)) if adds else y)
        return block(joined(parts), channels)

    x, levels = block(net.input((1, size, size, 3), (1 / 255, -128)), width, 3, 2), []
    for factor, repeats in ((2, 1), (4, 2), (8, 2), (16, 1)):
        levels.append(x := stage(block(x, factor * width, 3, 2), factor * width, repeats))
    pools = [block(x, 8 * width)]
    for _ in range(3):
        pools.append(net.pool("MAX_POOL_2D", pools[-1], 5, 1, SAME))
    levels = [*levels[1:3], block(joined(pools), 16 * width)]
    for at in (1, 0):
        x, shape = levels[at + 1], levels[at].shape
        x = net.op("RESIZE_NEAREST_NEIGHBOR", [x, net.integers(shape[1:3])], shape=(*shape[:3], x.shape[3]))
        levels[at] = stage(joined([x, levels[at]]), shape[3], adds=False)
    for at in (1, 2):
        x = block(levels[at - 1], levels[at - 1].shape[3], 3, 2)
        levels[at] = stage(joined([x, levels[at]]), levels[at].shape[3], adds=False)
    heads = []
    for x in levels:
        both = [net.conv(block(block(x, each * width, 3), each * width, 3), each * 16, q=(0.1, 40)) for each in (4, 5)]
        heads.append(net.reshape(net.transpose(joined(both), 0, 3, 1, 2), 1, 144, x.shape[1] ** 2))
    bins, scores = split(joined(heads, 2), 64, 1)
    anchors = bins.shape[2]
    bins = net.op("SOFTMAX", [net.transpose(net.reshape(bins, 1, 4, 16, anchors), 0, 1, 3, 2)], _PROBABILITY, beta=1.0)
    near, far = split(net.reshape(net.conv(bins, 1, q=(0.06, -128)), 1, 4, anchors), 2, 1)
    centres = net.constant(net.rng.integers(-128, 128, (1, 2, anchors)), (0.1, -128))
    boxes = joined([net.op("SUB", [centres, near], (0.12, -90)), net.op("ADD", [centres, far], (0.12, -90))], 1)
    boxes = net.op("MUL", [boxes, net.constant(net.rng.integers(128, size=(1, anchors)), (3e-4, 0))], _PROBABILITY)
    return net.finish(joined([boxes, net.op("LOGISTIC", [scores], _PROBABILITY)], 1)).signature("serving_default")

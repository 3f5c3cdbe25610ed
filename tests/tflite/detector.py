"""A narrow network with the blocks of a YOLOv8 export: split stages, a feature pyramid and a decoding head."""

import random

from tests.tflite.models import Model, Vector


def detector(seed=0, size=64, depth=1):
    return _Detector(seed, depth).build(size)


class _Detector:
    def __init__(self, seed, depth):
        self.rng, self.depth, self.model, self.scales = random.Random(seed), depth, Model(), {}
        self.shapes = self.model.shapes

    def build(self, size):
        x = self.tensor((1, size, size, 3), 0.05)
        self.model.inputs, levels = [x], []
        for _ in range(3):
            levels.append(x := self.stage(self.halved(x)))
        pools = [self.silu(x)]
        for _ in range(3):
            window = {field: ("i", 1 if field < 3 else 5) for field in range(1, 5)}
            pools.append(self.moved("MAX_POOL_2D", pools[-1], self.shapes[x], options=(5, window)))
        levels[2] = self.silu(self.joined(pools, 3))
        for level in (1, 0):
            shape = self.shapes[levels[level]]
            larger = self.moved("RESIZE_NEAREST_NEIGHBOR", levels[level + 1], shape, shape[1:3], options=(74, {}))
            levels[level] = self.stage(self.joined([larger, levels[level]], 3))
        for level in (1, 2):
            levels[level] = self.stage(self.joined([self.halved(levels[level - 1]), levels[level]], 3))
        self.model.outputs = [self.decoded(self.joined([self.head(level) for level in levels], 2))]
        return self.model.bytes()

    def tensor(self, shape, scale=None):
        scale = scale or self.rng.uniform(0.02, 0.08)
        self.scales[len(self.shapes)] = scale
        return self.model.tensor(f"t{len(self.shapes)}", shape, scale=scale)

    def moved(self, op, x, shape, *constants, options=None):
        """An operator that keeps its operand's quantisation."""
        operands = [x, *map(self.model.integers, constants)]
        return self.model.add(op, operands, [self.tensor(shape, self.scales[x])], options)

    def reshaped(self, x, shape):
        return self.moved("RESHAPE", x, shape, shape, options=(17, {0: Vector("i", shape)}))

    def transposed(self, x, *order):
        return self.moved("TRANSPOSE", x, [self.shapes[x][axis] for axis in order], order)

    def split(self, x, axis, at):
        shape, parts = self.shapes[x], []
        for start, stop in ((0, at), (at, shape[axis])):
            begin = [start if index == axis else 0 for index in range(len(shape))]
            end = [stop if index == axis else length for index, length in enumerate(shape)]
            size = [last - first for first, last in zip(begin, end, strict=True)]
            parts.append(self.moved("STRIDED_SLICE", x, size, begin, end, [1] * len(shape), options=(32, {})))
        return parts

    def joined(self, parts, axis):
        scale, shape = self.scales[self.rng.choice(parts)], list(self.shapes[parts[0]])
        shape[axis] = sum(self.shapes[part][axis] for part in parts)
        parts = [
            x if self.scales[x] == scale else self.model.add("QUANTIZE", [x], [self.tensor(self.shapes[x], scale)])
            for x in parts
        ]
        return self.model.add("CONCATENATION", parts, [self.tensor(shape, scale)], (10, {0: ("i", axis)}))

    def binary(self, op, x, y):
        return self.model.add(op, [x, y], [self.tensor(self.shapes[x])], ({"ADD": 11, "MUL": 21, "SUB": 28}[op], {}))

    def logistic(self, x):
        return self.model.add("LOGISTIC", [x], [self.tensor(self.shapes[x], 1 / 256)])

    def conv(self, x, channels, kernel=1):
        """Without padding; a kernel of 3 has a stride of 2."""
        _, height, width, depth = self.shapes[x]
        stride = min(kernel, 2)
        bias = self.model.tensor("", [channels], "int32", self.scales[x] * 0.01, bytes(4 * channels))
        operands = [x, self.model.weights((channels, kernel, kernel, depth), self.rng), bias]
        result = self.tensor((1, (height - kernel) // stride + 1, (width - kernel) // stride + 1, channels))
        return self.model.add("CONV_2D", operands, [result], (1, {0: ("b", 1), 1: ("i", stride), 2: ("i", stride)}))

    def silu(self, x, channels=16, kernel=1):
        x = self.conv(x, channels, kernel)
        return self.binary("MUL", x, self.logistic(x))

    def halved(self, x):
        _, height, width, depth = self.shapes[x]
        operands = [x, self.model.integers([0, 0, 1, 1, 1, 1, 0, 0], (4, 2))]
        padded = self.tensor((1, height + 2, width + 2, depth), self.scales[x])
        return self.silu(self.model.add("PAD", operands, [padded]), kernel=3)

    def stage(self, x):
        parts = self.split(self.silu(x), 3, 8)
        for _ in range(self.depth):
            parts.append(self.binary("ADD", parts[-1], self.silu(self.silu(parts[-1], 8), 8)))
        return self.silu(self.joined(parts, 3))

    def head(self, x):
        both = self.joined([self.conv(self.silu(x), channels) for channels in (16, 4)], 3)
        return self.reshaped(self.transposed(both, 0, 3, 1, 2), (1, 20, self.shapes[x][1] ** 2))

    def decoded(self, x):
        bins, scores = self.split(x, 1, 16)
        anchors = self.shapes[x][2]
        bins = self.transposed(self.reshaped(bins, (1, 4, 4, anchors)), 0, 1, 3, 2)
        bins = self.model.add("SOFTMAX", [bins], [self.tensor(self.shapes[bins], 1 / 256)], (9, {0: ("f", 1.0)}))
        near, far = self.split(self.reshaped(self.transposed(self.conv(bins, 1), 0, 3, 1, 2), (1, 4, anchors)), 1, 2)
        centres = self.model.weights((1, 2, anchors), self.rng)
        near, far = self.binary("SUB", centres, near), self.binary("ADD", centres, far)
        boxes = self.joined([self.binary("ADD", near, far), self.binary("SUB", far, near)], 1)
        boxes = self.binary("MUL", boxes, self.model.weights((1, 1, anchors), self.rng))
        return self.joined([boxes, self.logistic(scores)], 1)

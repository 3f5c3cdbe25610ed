"""Seeded int8 networks that branch, join and fall back to the host often, for the real Vela to compile."""

import random

from tests.tflite.models import Model, Vector

SHAPE = (1, 4, 4, 8)
NAMINGS = ("unique", "empty", "repeated")


def random_model(seed, blocks=30, naming="unique", same_scales=False, scattered=False):
    """If `scattered`, the parts of splits and joins lie far apart, so that many run in several regions."""
    return Network(seed, naming, same_scales).build(blocks, scattered)


class Network:
    """Each block takes and gives tensors of one shape, so that any may follow any."""

    def __init__(self, seed, naming, same_scales):
        self.rng, self.naming, self.same_scales = random.Random(seed), naming, same_scales
        self.model = Model()
        self.scales = {}

    def build(self, blocks, scattered):
        rng, model = self.rng, self.model
        values = [self.new()]
        model.inputs = list(values)
        unused = dict.fromkeys(values)
        unary = [self.conv] * 6 + [self.island] * 3 + [self.custom, self.pool, self.table, self.reshaped, self.padded]
        unary += [self.sliced, self.halves, self.softmax, self.excited, self.unpacked, self.transposed]
        unary += [self.dense, self.resized, self.depthwise, self.leaky]
        binary = [self.elementwise] * 5 + [self.concatenated] * 2 + [self.packed, self.difference]
        for _ in range(blocks):
            first = rng.choice(values[-2:])
            if scattered and rng.random() < 0.4:
                operands = list(dict.fromkeys([first, *rng.choices([*unused, *values[-8:]], k=rng.choice([0, 1, 3]))]))
                results = [self.gathered(operands)] if operands[1:] else self.scattered(first)
                values += results
                unused = {value: None for value in (*unused, *results) if value not in operands}
                continue
            if len(values) > 2 and rng.random() < 0.35:
                others = [value for value in unused if value != first] or [v for v in values[-6:] if v != first]
                operands = rng.sample([first, rng.choice(others)], 2)
            else:
                operands = [first]
            values.append(rng.choice(binary if len(operands) == 2 else unary)(*operands))
            unused = {value: None for value in (*unused, values[-1]) if value not in operands}
        model.outputs = list(unused)
        return model.bytes()

    def new(self, shape=SHAPE, dtype="int8", like=None, scale=None):
        number = len(self.model.tensors)
        name = {"unique": f"t{number}", "empty": "", "repeated": f"t{number % 3}"}[self.naming]
        scale = scale or self.scales.get(like) or (0.05 if self.same_scales else self.rng.uniform(0.02, 0.08))
        self.scales[number] = scale
        return self.model.tensor(name, shape, dtype, scale if dtype == "int8" else None)

    def conv(self, x, channels=8):
        model, depth = self.model, self.model.shapes[x][-1]
        bias = self.bias(x, channels)
        options = {1: ("i", 1), 2: ("i", 1), 3: ("b", self.rng.choice([0, 1, 3]))}
        operands = [x, model.weights((channels, 1, 1, depth), self.rng), bias]
        return model.add("CONV_2D", operands, [self.new((*SHAPE[:3], channels))], (1, options))

    def island(self, x):
        x = self.model.add("DEQUANTIZE", [x], [self.new(dtype="float32")])
        x = self.model.add(self.rng.choice(["SIN", "COS"]), [x], [self.new(dtype="float32")])
        return self.model.add("QUANTIZE", [x], [self.new()])

    def custom(self, x):
        return self.model.add("L2_NORMALIZATION", [x], [self.new(self.model.shapes[x])], (12, {}))

    def pool(self, x):
        options = {field: ("i", 1 if field < 3 else 2) for field in range(1, 5)}
        return self.model.add("MAX_POOL_2D", [x], [self.new(like=x)], (5, options))

    def table(self, x):
        return self.model.add(self.rng.choice(["HARD_SWISH", "TANH", "RELU"]), [x], [self.new(like=x)])

    def leaky(self, x):
        return self.model.add("LEAKY_RELU", [x], [self.new()], (75, {0: ("f", 0.1)}))

    def depthwise(self, x):
        weights, bias = self.model.weights((1, 3, 3, 8), self.rng), self.bias(x)
        options = dict.fromkeys((1, 2, 3), ("i", 1))
        return self.model.add("DEPTHWISE_CONV_2D", [x, weights, bias], [self.new()], (2, options))

    def dense(self, x):
        operands = [self.reshape(x, (16, 8)), self.model.weights((8, 8), self.rng), self.bias(x)]
        return self.reshape(self.model.add("FULLY_CONNECTED", operands, [self.new((16, 8))], (8, {})), SHAPE)

    def resized(self, x):
        options = {0: ("b", 1), **dict.fromkeys(range(1, 5), ("i", 2))}
        x = self.model.add("MAX_POOL_2D", [x], [self.new((1, 2, 2, 8), like=x)], (5, options))
        op, tag = self.rng.choice([("RESIZE_NEAREST_NEIGHBOR", 74), ("RESIZE_BILINEAR", 15)])
        return self.model.add(op, [self.maybe(x), self.model.integers([4, 4])], [self.new(like=x)], (tag, {}))

    def bias(self, x, channels=8):
        return self.model.tensor("", [channels], "int32", self.scales[x] * 0.01, bytes(4 * channels))

    def softmax(self, x):
        return self.model.add("SOFTMAX", [x], [self.new(scale=1 / 256)], (9, {0: ("f", 1.0)}))

    def maybe(self, x):
        """Nothing, or an operator for the NPU or the host, with the same quantisation on both sides."""
        op = self.rng.choice([None, "ABS", "ABS", "L2_NORMALIZATION"])
        options = (12, {}) if op == "L2_NORMALIZATION" else None
        return self.model.add(op, [x], [self.new(self.model.shapes[x], like=x)], options) if op else x

    def reshape(self, x, shape):
        options = (17, {0: Vector("i", shape)})
        return self.model.add("RESHAPE", [x, self.model.integers(shape)], [self.new(shape, like=x)], options)

    def reshaped(self, x):
        return self.reshape(self.maybe(self.reshape(x, (1, 2, 8, 8))), SHAPE)

    def transposed(self, x):
        return self.model.add("TRANSPOSE", [x, self.model.integers([0, 2, 1, 3])], [self.new(like=x)])

    def padded(self, x):
        paddings = self.model.integers([0, 0, 1, 1, 1, 1, 0, 0], (4, 2))
        x = self.model.add("PAD", [x, paddings], [self.new((1, 6, 6, 8), like=x)])
        options = {0: ("b", 1), **{field: ("i", 1 if field < 3 else 3) for field in range(1, 5)}}
        return self.model.add("AVERAGE_POOL_2D", [x], [self.new(like=x)], (5, options))

    def sliced(self, x):
        bounds = [self.model.integers(values) for values in ([0, 0, 0, 2], [1, 4, 4, 6], [1, 1, 1, 1])]
        x = self.model.add("STRIDED_SLICE", [x, *bounds], [self.new((1, 4, 4, 4), like=x)], (32, {}))
        return self.conv(self.maybe(x))

    def halves(self, x):
        parts = [self.new((1, 4, 4, 4), like=x) for _ in range(2)]
        self.model.add("SPLIT", [self.model.integers([3], ()), x], parts, (35, {0: ("i", 2)}))
        parts = [self.maybe(part) for part in parts]
        return self.model.add("CONCATENATION", parts, [self.new(like=x)], (10, {0: ("i", 3)}))

    def unpacked(self, x):
        parts = [self.new((4, 4, 4), like=x) for _ in range(2)]
        self.model.add("UNPACK", [self.reshape(x, (2, 4, 4, 4))], parts, (64, {0: ("i", 2)}))
        parts = [self.maybe(part) for part in parts]
        x = self.model.add("PACK", parts, [self.new((2, 4, 4, 4), like=x)], (59, {0: ("i", 2)}))
        return self.reshape(x, SHAPE)

    def excited(self, x):
        options = (27, {0: ("?", True)})
        mean = self.model.add("MEAN", [x, self.model.integers([1, 2])], [self.new((1, 1, 1, 8))], options)
        return self.model.add("MUL", self.rng.sample([x, self.maybe(mean)], 2), [self.new()], (21, {}))

    def elementwise(self, x, y):
        op, tag = self.rng.choice([("ADD", 11), ("ADD", 11), ("MUL", 21), ("SUB", 28)])
        return self.model.add(op, [x, y], [self.new()], (tag, {}))

    def difference(self, x, y):
        return self.model.add("SQUARED_DIFFERENCE", [x, y], [self.new()])

    def alike(self, x, y):
        return [x, y if self.scales[x] == self.scales[y] else self.model.add("QUANTIZE", [y], [self.new(like=x)])]

    def concatenated(self, x, y):
        joined = self.new((1, 4, 4, 16), like=x)
        return self.conv(self.maybe(self.model.add("CONCATENATION", self.alike(x, y), [joined], (10, {0: ("i", 3)}))))

    def packed(self, x, y):
        rows = [self.reshape(value, (4, 4, 8)) for value in self.alike(x, y)]
        x = self.model.add("PACK", rows, [self.new((2, 4, 4, 8), like=x)], (59, {0: ("i", 2)}))
        return self.conv(self.reshape(x, (1, 4, 4, 16)))

    def scattered(self, x):
        x = self.maybe(self.conv(x, 24))
        if self.rng.random() < 0.4:
            parts = [self.new(like=x) for _ in range(3)]
            self.model.add("SPLIT", [self.model.integers([3], ()), x], parts, (35, {0: ("i", 3)}))
            return parts
        shape, axis = self.rng.choice([((4, 4, 8), 0), ((1, 128), 1), ((16, 8), 1), (SHAPE, 0)])
        whole, parts = self.reshape(x, (*shape[:axis], 3, *shape[axis:])), [self.new(shape, like=x) for _ in range(3)]
        self.model.add("UNPACK", [whole], parts, (64, {0: ("i", 3), 1: ("i", axis)}))
        return [part if shape == SHAPE else self.reshape(self.maybe(part), SHAPE) for part in parts]

    def gathered(self, values):
        first, depth = values[0], 8 * len(values)
        parts = [self.alike(first, value)[1] for value in values]
        shape, axis = self.rng.choice([(SHAPE, 3), (SHAPE, 1), ((4, 4, 8), 0), ((1, 128), 1), ((16, 8), 0)])
        parts = [part if shape == SHAPE else self.maybe(self.reshape(part, shape)) for part in parts]
        if self.rng.random() < 0.6:
            joined = self.new((*shape[:axis], shape[axis] * len(parts), *shape[axis + 1 :]), like=first)
            self.model.add("CONCATENATION", parts, [joined], (10, {0: ("i", axis)}))
        else:
            joined = self.new((*shape[:axis], len(parts), *shape[axis:]), like=first)
            self.model.add("PACK", parts, [joined], (59, {0: ("i", len(parts)), 1: ("i", axis)}))
        return self.conv(self.reshape(joined, (*SHAPE[:3], depth)))

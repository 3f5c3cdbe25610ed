"""A narrow network with the shape of a MoveNet export: scaling, a backbone, four heads, and their decoding."""

from tests.tflite.detector import _Detector

_JOINTS = 17


def pose(size=64, depth=1, names=None):
    """`names` gives a tensor's name from its number."""
    return _Pose(depth, names or "t{}".format).build(size)


class _Pose(_Detector):
    def __init__(self, depth, names):
        super().__init__(0, depth)
        self.names = names

    def build(self, size):
        image = self.model.input("image", (1, size, size, 3), "float32")
        x = self.quantised(self.floats("MUL", image, self.model.tensor("", (), "float32", data=b"\0\0\0\x3f")))
        x = self.stage(self.halved(self.stage(self.halved(x))))
        self.heads = [self.conv(self.silu(x, 64), channels) for channels in (1, _JOINTS, 2 * _JOINTS, 2 * _JOINTS)]
        centres, heat, regressions, offsets = self.heads
        cells = self.shapes[x][1] ** 2
        centre = self.best(self.reshaped(self.logistic(centres), (cells, 1)))
        guesses = self.gathered(self.reshaped(regressions, (cells, 2 * _JOINTS)), centre)
        guesses, _ = self.split(self.binary("ADD", guesses, guesses), 1, _JOINTS)
        distances = self.binary("SUB", self.model.weights((cells, _JOINTS), self.rng), guesses)
        distances = self.quantised(self.floats("SIN", self.dequantised(distances)))
        joints = self.best(self.binary("MUL", self.reshaped(self.logistic(heat), (cells, _JOINTS)), distances))
        found = self.gathered(self.reshaped(offsets, (cells, 2 * _JOINTS)), joints)
        self.model.outputs = [self.dequantised(self.binary("ADD", found, found))]
        return self.model.bytes()

    def tensor(self, shape, scale=None):
        self.scales[number := len(self.shapes)] = scale or self.rng.uniform(0.02, 0.08)
        return self.model.tensor(self.names(number), shape, scale=self.scales[number])

    def plain(self, shape, dtype):
        return self.model.tensor(self.names(len(self.shapes)), shape, dtype)

    def floats(self, op, x, *others):
        return self.model.add(op, [x, *others], [self.plain(self.shapes[x], "float32")], (21, {}) if others else None)

    def dequantised(self, x):
        return self.floats("DEQUANTIZE", x)

    def quantised(self, x):
        return self.model.add("QUANTIZE", [x], [self.tensor(self.shapes[x])])

    def best(self, x):
        """The row with the largest value, for each column."""
        operands = [x, self.model.integers([0], ())]
        return self.model.add("ARG_MAX", operands, [self.plain(self.shapes[x][1:], "int32")], (40, {0: ("b", 2)}))

    def gathered(self, x, rows):
        result = self.tensor((*self.shapes[rows], self.shapes[x][1]), self.scales[x])
        return self.model.add("GATHER", [x, rows], [result], (23, {}))

"""Float models that LiteRT can load. XNNPACK takes ABS, ADD and MUL, and leaves ZEROS_LIKE on the host."""

import random

from tests.tflite.models import Model

_OPTIONS = {"ADD": (11, {}), "MUL": (21, {})}


def chain(*ops, dtype="float32"):
    """Each operator reads the one before, and its result is named `t` and its index."""
    return _model([(op, [index] * (1 + (op in _OPTIONS))) for index, op in enumerate(ops)], [len(ops)], dtype)


def random_model(seed, size, unused=0):
    """It has up to `unused` results that nothing reads."""
    rng, steps = random.Random(seed), []
    for index in range(size):
        op = rng.choice(["ABS", "ADD", "MUL", "ADD", "ZEROS_LIKE"])
        steps.append((op, [rng.randint(max(0, index - 4), index) for _ in range(1 + (op in _OPTIONS))]))
    read = {value for _, operands in steps for value in operands}
    return _model(steps, [value for value in range(size, 0, -1) if value not in read][: -unused or None] or [size])


def _model(steps, outputs, dtype="float32"):
    model = Model()
    model.input("x", dtype=dtype)
    for index, (op, operands) in enumerate(steps):
        model.add(op, operands, [model.tensor(f"t{index}", dtype=dtype)], _OPTIONS.get(op))
    model.outputs = outputs
    return model.bytes()

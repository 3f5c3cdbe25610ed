"""Writes small TFLite files, with nothing but the standard library."""

from collections import deque
from math import prod
from struct import pack

from opmap.formats.tflite.schema import DTYPES, OPERATORS


def flatbuffer(root):
    """A table is a dict by field number. A field is (code, number), a table, a list of tables, or a Vector."""
    out = bytearray(b"\0\0\0\0TFL3")
    queue = deque([(0, root)])
    layouts = {}
    while queue:
        referrer, value = queue.popleft()
        if isinstance(value, dict):
            layout = tuple(sorted(value))
            size = 8 if any(isinstance(field, tuple) and field[0] in "qQ" for field in value.values()) else 4
            if (layout, size) not in layouts:
                out += bytes(-len(out) % 2)
                layouts[layout, size] = len(out)
                offsets = [4 + size * layout.index(n) if n in value else 0 for n in range(max(layout, default=-1) + 1)]
                out += pack(f"<{2 + len(offsets)}H", 4 + 2 * len(offsets), 4 + size * len(layout), *offsets)
            out += bytes(-len(out) % 4)
            start = len(out)
            out += pack("<i", start - layouts[layout, size])
            for field in map(value.get, layout):
                if not isinstance(field, tuple):
                    queue.append((len(out), field))
                out += pack("<" + field[0], field[1]).ljust(size, b"\0") if isinstance(field, tuple) else bytes(size)
        else:
            out += bytes(-(len(out) + 4) % 8)
            start = len(out)
            out += pack("<I", len(value))
            if isinstance(value, Vector):
                out += value.data + b"\0"
            else:
                queue.extend((len(out) + 4 * index, table) for index, table in enumerate(value))
                out += bytes(4 * len(value))
        out[referrer : referrer + 4] = pack("<I", start - referrer)
    return bytes(out)


class Vector:
    def __init__(self, code, values):
        self.length, self.data = len(values), pack(f"<{len(values)}{code}", *values)

    def __len__(self):
        return self.length


class Model:
    """One subgraph. A tensor is its index."""

    def __init__(self, description=""):
        self.description = description
        self.tensors, self.shapes, self.operators, self.buffers, self.codes = [], [], [], [{}], {}
        self.inputs, self.outputs = [], []

    def tensor(self, name, shape=(1, 8), dtype="int8", scale=None, data=None):
        table = {0: Vector("i", shape), 1: ("B", DTYPES.index(dtype))}
        if name:
            table[3] = Vector("B", name.encode())
        if scale:
            table[4] = {2: Vector("f", [scale]), 3: Vector("q", [0])}
        if data is not None:
            table[2] = ("I", len(self.buffers))
            self.buffers.append({0: Vector("B", data)})
        self.tensors.append(table)
        self.shapes.append(tuple(shape))
        return len(self.tensors) - 1

    def input(self, *arguments, **options):
        self.inputs.append(self.tensor(*arguments, **options))
        return self.inputs[-1]

    def integers(self, values, shape=None):
        return self.tensor("", [len(values)] if shape is None else shape, "int32", data=Vector("i", values).data)

    def weights(self, shape, rng):
        return self.tensor("", shape, scale=0.01, data=bytes(rng.randrange(1, 100) for _ in range(prod(shape))))

    def add(self, op, inputs, outputs, options=None):
        """`options` is the union's tag and its table. Returns the first output."""
        table = {0: ("I", self.codes.setdefault(op, len(self.codes))), 1: Vector("i", inputs), 2: Vector("i", outputs)}
        if options:
            table.update({3: ("B", options[0]), 4: options[1]})
        self.operators.append(table)
        return outputs[0] if outputs else None

    def region(self, inputs, outputs):
        """An `ethos-u` operator, whose first four inputs are Vela's own."""
        return self.add("ethos-u", [self.tensor("scratch", dtype="uint8")] * 4 + inputs, outputs)

    def bytes(self, subgraphs=None):
        """`subgraphs` are tables that take the place of its own."""
        codes = [
            {0: ("b", min(OPERATORS.index(op), 127)), 3: ("i", OPERATORS.index(op))}
            if op in OPERATORS
            else {0: ("b", 32), 1: Vector("B", op.encode()), 3: ("i", 32)}
            for op in self.codes
        ]
        subgraph = {0: self.tensors, 1: Vector("i", self.inputs), 2: Vector("i", self.outputs), 3: self.operators}
        description = Vector("B", self.description.encode())
        return flatbuffer({0: ("I", 3), 1: codes, 2: subgraphs or [subgraph], 3: description, 4: self.buffers})


def chain(*steps, region=None):
    """A model, or with the code of a `region` its compiled form. A step is `NAME OP`, with `*` if it is offloaded."""
    model, start = Model(), None
    x = model.input("x")
    for index, step in enumerate(steps):
        text, options = step if isinstance(step, tuple) else (step, None)
        name, op, *dtype = text.rstrip("*").split()
        if region and text.endswith("*"):
            start = x if start is None else start
            if index + 1 == len(steps) or not str(steps[index + 1]).endswith("*"):
                y = model.tensor(name)
                x, start = model.region([start], [y]) if region == "ethos-u" else model.add(region, [start], [y]), None
        else:
            x = model.add(op, [x], [model.tensor(name, (1, 8), *dtype)], options)
    model.outputs = [x]
    return model.bytes()

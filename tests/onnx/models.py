"""Small ONNX models. The random ones are full of what ONNX Runtime folds, fuses, merges and leaves on the CPU."""

import random

SHAPE = [1, 8, 4, 4]


class Model:
    """A value is its name. `onnx` is imported late, so that tests can be collected without it."""

    def __init__(self, named=True, seed=0):
        import numpy as np
        import onnx

        self.np, self.onnx, self.named, self.rng = np, onnx, named, random.Random(seed)
        self.nodes, self.weights, self.inputs = [], [], []

    def input(self, name="x", shape=SHAPE, dtype=1):
        self.inputs.append(self.onnx.helper.make_tensor_value_info(name, dtype, shape))
        return name

    def constant(self, value, dtype="float32"):
        self.weights.append(self.onnx.numpy_helper.from_array(self.np.array(value, dtype), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, *shape):
        return self.constant(self.np.random.default_rng(len(self.weights)).uniform(0.02, 0.2, shape))

    def integers(self, value):
        return self.add("Constant", value=self.onnx.numpy_helper.from_array(self.np.array(value, "int64")))

    def add(self, op, *inputs, results=1, **attributes):
        index = len(self.nodes)
        outputs = [f"t{index}_{position}" for position in range(results)]
        name = f"/{op}_{index}" if self.named else None
        self.nodes.append(self.onnx.helper.make_node(op, inputs, outputs, name, **attributes))
        return outputs[0] if results == 1 else outputs

    def bytes(self, *outputs, opset=18):
        helper = self.onnx.helper
        results = [helper.make_tensor_value_info(name, 1, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, results, self.weights)
        opsets = [helper.make_opsetid("", opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def random_model(seed, blocks=20, named=True, dynamic=False):
    """With `dynamic`, the last third has a symbolic batch size, which QNN refuses."""
    return _Network(named, seed).build(blocks, dynamic)


class _Network(Model):
    """Each block takes and gives tensors of one shape, so that any may follow any."""

    def build(self, blocks, dynamic):
        rng = self.rng
        values = [self.input()]
        unused = dict.fromkeys(values)
        unary = [self.conv] * 4 + [self.island] * 5 + [self.activation] * 2
        unary += [self.idle, self.dense, self.gelu, self.norm, self.halves, self.twice, self.turned, self.flat]
        for block in range(blocks):
            operands = [rng.choice(values[-2:])]
            if dynamic and block == 2 * blocks // 3:
                values.append(self.add("Add", *operands, self.input("y", ["batch", *SHAPE[1:]])))
            elif len(values) > 2 and rng.random() < 0.25:
                operands.append(rng.choice([v for v in unused if v != operands[0]] or values[-6:]))
                values.append(self.add(rng.choice(["Add", "Mul", "Sub", "Max"]), *operands))
            else:
                values.append(rng.choice(unary)(*operands))
            unused = {value: None for value in (*unused, values[-1]) if value not in operands}
        return self.bytes(*unused)

    def maybe(self, x):
        return self.island(x) if self.rng.random() < 0.3 else x

    def island(self, x):
        return self.add(self.rng.choice(["Asinh", "Celu", "Softsign", "Selu"]), x)

    def activation(self, x):
        op = self.rng.choice(["Relu", "Tanh", "HardSwish", "Mish", "Clip", "Sigmoid"])
        if op == "Clip":
            return self.add(op, self.add("Relu", x), self.constant(0), self.constant(6))
        return self.add("Mul", x, self.add(op, x)) if op == "Sigmoid" else self.add(op, x)

    def conv(self, x):
        if self.rng.random() < 0.3:
            x = self.add("Conv", self.add("Pad", x, self.integers([0, 0, 1, 1] * 2)), self.weight(8, 8, 3, 3))
        else:
            x = self.add("Conv", x, self.weight(8, 8, 1, 1), self.weight(8))
        if self.rng.random() < 0.4:
            x = self.add("BatchNormalization", x, *[self.weight(8) for _ in range(4)])
        elif self.rng.random() < 0.3:
            x = self.add(self.rng.choice(["Add", "Mul"]), x, self.weight(8, 1, 1))
        return self.add("Relu", x) if self.rng.random() < 0.5 else x

    def idle(self, x):
        op = self.rng.choice(["Identity", "Dropout", "Cast", "Expand", "Mul"])
        if op in ("Expand", "Mul"):
            return self.add(op, x, self.integers(SHAPE) if op == "Expand" else self.constant(1))
        return self.add(op, x, to=1) if op == "Cast" else self.add(op, x)

    def dense(self, x):
        weight = self.add("Transpose", self.weight(4, 4)) if self.rng.random() < 0.3 else self.weight(4, 4)
        return self.add("Add", self.add("MatMul", x, weight), self.weight(4))

    def gelu(self, x):
        gate = self.add("Add", self.add("Erf", self.add("Div", x, self.constant(2**0.5))), self.constant(1))
        return self.add("Mul", self.add("Mul", x, gate), self.constant(0.5))

    def norm(self, x):
        centred = self.add("Sub", x, self.add("ReduceMean", x, self.integers([-1])))
        variance = self.add("ReduceMean", self.add("Pow", centred, self.constant(2)), self.integers([-1]))
        x = self.add("Div", centred, self.add("Sqrt", self.add("Add", variance, self.constant(1e-5))))
        return self.add("Add", self.add("Mul", x, self.weight(4)), self.weight(4))

    def halves(self, x):
        return self.add("Concat", *map(self.maybe, self.add("Split", x, results=2, axis=1, num_outputs=2)), axis=1)

    def twice(self, x):
        op = self.rng.choice(["Tanh", "Asinh"])
        return self.add("Sub", self.maybe(self.add(op, x)), self.conv(self.add(op, x)))

    def turned(self, x):
        x = self.maybe(self.add("Transpose", x, perm=[0, 2, 3, 1]))
        return self.add("Transpose", self.activation(x), perm=[0, 3, 1, 2])

    def flat(self, x):
        batch = self.add("Gather", self.add("Shape", x), self.integers(0))
        shape = self.add("Concat", self.add("Unsqueeze", batch, self.integers([0])), self.integers([-1]), axis=0)
        return self.add("Reshape", self.maybe(self.add("Reshape", x, shape)), self.add("Shape", x))


def transformer(layers=2, sizes=("batch", "sequence"), named=True, width=16):
    """An encoder as older exporters write it: every shape is computed, and normalisation and GELU are spelled out."""
    model = _Transformer(named, width)
    x, mask = model.input("x", [*sizes, width]), model.input("mask", sizes, dtype=7)
    for axis in (1, 2):
        mask = model.add("Unsqueeze", mask, axes=[axis])
    mask = model.add("Sub", model.constant(1), model.add("Cast", mask, to=1))
    mask = model.add("Mul", mask, model.constant(-10000))
    positions = model.add("Range", model.integers(0), model.size(x, 1), model.integers(1))
    x = model.norm(model.add("Add", x, model.add("Gather", model.weight(64, width), positions)))
    for _ in range(layers):
        x = model.layer(x, mask)
    return model.bytes(x, opset=12)


class _Transformer(Model):
    def __init__(self, named, width):
        super().__init__(named)
        self.width = width

    def weight(self, *shape):
        return self.constant(self.np.random.default_rng(len(self.weights)).normal(0, 0.4, shape))

    def size(self, x, axis):
        return self.add("Gather", self.add("Shape", x), self.integers(axis))

    def view(self, x, *rest):
        leading = [self.add("Unsqueeze", self.size(x, axis), axes=[0]) for axis in (0, 1)]
        return self.add("Reshape", x, self.add("Concat", *leading, *[self.integers([size]) for size in rest], axis=0))

    def linear(self, x):
        return self.add("Add", self.add("MatMul", x, self.weight(self.width, self.width)), self.weight(self.width))

    def norm(self, x):
        centred = self.add("Sub", x, self.add("ReduceMean", x, axes=[-1]))
        variance = self.add("ReduceMean", self.add("Pow", centred, self.constant(2)), axes=[-1])
        x = self.add("Div", centred, self.add("Sqrt", self.add("Add", variance, self.constant(0.01))))
        return self.add("Add", self.add("Mul", x, self.weight(self.width)), self.weight(self.width))

    def layer(self, x, mask):
        orders = [0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]
        query, key, value = (
            self.add("Transpose", self.view(self.linear(x), 4, self.width // 4), perm=p) for p in orders
        )
        scores = self.add("Div", self.add("MatMul", query, key), self.constant((self.width // 4) ** 0.5))
        heads = self.add("MatMul", self.add("Softmax", self.add("Add", scores, mask), axis=3), value)
        joined = self.view(self.add("Transpose", heads, perm=[0, 2, 1, 3]), self.width)
        x = self.norm(self.add("Add", self.linear(joined), x))
        return self.norm(self.add("Add", self.linear(_Network.gelu(self, self.linear(x))), x))


def parsed(graph, functions=""):
    """A model from ONNX's own text format. The domain `own` is for its functions."""
    import onnx.parser

    header = '<ir_version: 9, opset_import: ["": 18, "own": 1]>'
    bodies = functions.replace("function ", '<domain: "own", opset_import: ["": 18, "own": 1]> ')
    return onnx.parser.parse_model(f"{header} {graph} {bodies}").SerializeToString()


def control_model(strides=1):
    """A convolution in a branch, in a loop's body and in a function that is called twice, and a product in a scan."""
    return parsed(
        f"""main (float[1, 8, 4, 4] x, float[8, 8, 1, 1] w, float[4, 4] m, bool flag, int64 n)
            => (float[] y, float[] z) {{
            [choose] a = If(flag) <
                then_branch = first () => (float[] r) {{ c = Conv<strides = [{strides}, 1]>(x, w) r = Relu(c) }},
                else_branch = second () => (float[] r) {{ r = Asinh(x) }}>
            [repeat] b = Loop(n, flag, x) <body = step (int64 i, bool go, float[] s) => (bool on, float[] r) {{
                on = Identity(go) c = Conv(s, w) r = Add(c, s) }}>
            [early] d = own.Block<slope = 0.5>(b, w)
            [late] e = own.Block<slope = 0.25>(d, w)
            [each] z = Scan(e) <num_scan_inputs = 1, body = row (float[] s) => (float[] r) {{ r = MatMul(s, m) }}>
            y = Add(a, e)
        }}""",
        """function Block<slope> (v, k) => (out) {
            c = Conv(v, k) t = LeakyRelu<alpha: float = @slope>(c) out = Asinh(t) }""",
    )


def one_region(source):
    """What a provider that takes all of a model saves."""
    import onnx

    model = onnx.load_model_from_string(source)
    graph, weights = model.graph, {tensor.name for tensor in model.graph.initializer}
    inputs, outputs = (
        [value.name for value in side if value.name not in weights] for side in (graph.input, graph.output)
    )
    del graph.node[:], graph.initializer[:], model.functions[:]
    graph.node.append(onnx.helper.make_node("EPContext", inputs, outputs, "all", domain="com.microsoft", source="NPU"))
    return model.SerializeToString()


def rewired(data, number, seed=0):
    """Copies that are whole protobuf messages, but in which a few nodes have another type, operand or attribute."""
    import onnx

    rng = random.Random(seed)
    for _ in range(number):
        model = onnx.load_model_from_string(data)
        nodes = [*model.graph.node, *[node for function in model.functions for node in function.node]]
        nodes += [inner for node in nodes for attribute in node.attribute for inner in attribute.g.node]
        for _ in range(rng.choice([1, 1, 2, 4])):
            node, other = rng.choice(nodes), rng.choice(nodes)
            field = rng.choice(["op_type", "op_type", "name", "input", "output", "attribute"])
            if field in ("op_type", "name"):
                setattr(node, field, getattr(other, field))
            elif rng.random() < 0.5:
                del getattr(node, field)[rng.randrange(3) :]
            elif node is not other:
                getattr(node, field).extend(getattr(other, field))
        yield model.SerializeToString()

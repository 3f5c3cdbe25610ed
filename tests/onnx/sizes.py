"""Random models with the arithmetic of sizes that speech synthesisers have: some sizes fixed, one set by the data."""

from tests.onnx.models import Model


class _Sizes(Model):
    """Each tensor is listed with its shape, in which None stands for the length that depends on data."""

    def __init__(self, seed):
        super().__init__(seed=seed)
        x = self.add("Relu", self.input(shape=[1, 4, 8]))
        length = self.add("Ceil", self.add("ReduceMax", x, keepdims=0))
        steps = self.add("Range", self.constant(0), length, self.constant(1))
        column = self.add("ReduceSum", x, self.integers([2]))
        self.tensors = [(x, [1, 4, 8]), (self.add("Mul", column, steps), [1, 4, None])]

    def size(self, wanted):
        """A scalar that equals a size, read from the shape of any tensor that has it."""
        tensor, shape = self.rng.choice([each for each in self.tensors if wanted in each[1]])
        if self.rng.random() < 0.2:
            tensor = self.add(self.rng.choice(["Neg", "Abs"]), tensor)  # only its shape is used
        size = self.add("Gather", self.add("Shape", tensor), self.integers(shape.index(wanted)), axis=0)
        step = self.rng.random()
        if step < 0.15:
            return self.add("Mul", self.size(1), size)
        if step < 0.25:
            return self.add("Sub", self.add("Add", size, self.integers(1)), self.integers(1))
        return self.add("Cast", size, to=7) if step < 0.4 else size

    def shape(self, sizes):
        parts = [
            self.integers([size])
            if size and self.rng.random() < 0.3
            else self.add("Unsqueeze", self.size(size), self.integers([0]))
            for size in sizes
        ]
        return self.add("Concat", *parts, axis=0)

    def grow(self):
        tensor, shape = self.rng.choice(self.tensors)
        kind, other = self.rng.choice(["reshape", "reshape", "expand", "fill", "slice", "scale", "plain"]), shape
        if kind == "reshape":
            tensor = self.add("Reshape", tensor, self.shape(other := self.rng.sample(shape, 3)))
        elif kind == "expand":
            tensor = self.add("Expand", tensor, self.shape(shape))
        elif kind == "fill":
            tensor = self.add("Add", tensor, self.add("ConstantOfShape", self.shape(shape)))
        elif kind == "slice":
            tensor = self.add("Slice", tensor, self.integers([0]), self.shape(shape[2:]), self.integers([2]))
        elif kind == "scale":
            tensor = self.add("Div", tensor, self.add("Cast", self.size(self.rng.choice(shape)), to=1))
        self.tensors.append((self.add(self.rng.choice(["Sigmoid", "Tanh", "Sin"]), tensor), other))


def sizes_model(seed, steps=8):
    model = _Sizes(seed)
    for _ in range(steps):
        model.grow()
    return model.bytes(*(tensor for tensor, _ in model.tensors[1:]))

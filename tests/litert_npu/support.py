"""Models that Qualcomm's plug-in takes in part, and LiteRT's own account of where their operators go."""

import subprocess
from pathlib import Path
from struct import pack

from tests.tflite.models import Model, Vector
from tests.tflite.random_models import SHAPE, Network

CHIP = ["soc_model=SM8650"]
ADD = (11, {})


def command_line(source, compiled, command="apply"):
    import ai_edge_litert

    package = Path(ai_edge_litert.__file__).parent
    flags = [f"--cmd={command}", f"--model={source}", f"--o={compiled}", f"--libs={package}/vendors/qualcomm/compiler"]
    return [package / "tools/apply_plugin_main", *flags, "--soc_manufacturer=Qualcomm", "--soc_model=SM8650"]


def apply_plugin(source, command="apply", *flags):
    """Run the tool as a user would. Gives the compiled file and the log, which are beside the source."""
    compiled = source.with_suffix(f".{command}.tflite")
    with compiled.with_suffix(".log").open("w") as log:
        subprocess.run([*command_line(source, compiled, command), *flags], stdout=log, stderr=log, check=True)
    return compiled, compiled.with_suffix(".log")


def true_regions(source):
    """By the name of each offloaded operator's first result, its region. `partition` keeps those as subgraphs."""
    from ai_edge_litert.schema_py_generated import ModelT

    model = ModelT.InitFromPackedBuf(apply_plugin(source, "partition")[0].read_bytes(), 0)
    is_dispatch = [code.customCode == b"DISPATCH_OP" for code in model.operatorCodes]
    regions = sum(is_dispatch[operator.opcodeIndex] for graph in model.subgraphs for operator in graph.operators)
    return {
        graph.tensors[operator.outputs[0]].name.decode(): f"qnn_partition_{number}"
        for number, graph in enumerate(model.subgraphs[-regions:])
        for operator in graph.operators
    }


def regions(operator):
    return {place.region or place.target for place in operator.placements}


class Refused(Network):
    """A random network with operators that this plug-in refuses, and with weights that are stored as float16."""

    def custom(self, x):
        return self.model.add(self.rng.choice(["ZEROS_LIKE", "Mine"]), [x], [self.new(self.model.shapes[x], like=x)])

    def maybe(self, x):
        return self.custom(x) if self.rng.random() < 0.3 else x

    def island(self, x):
        model = self.model
        stored = model.tensor("", SHAPE[-1:], "float16", data=pack("<8e", *[self.rng.random() for _ in range(8)]))
        weights = model.add("DEQUANTIZE", [stored], [self.new(SHAPE[-1:], "float32")])
        x = model.add("DEQUANTIZE", [x], [self.new(dtype="float32")])
        x = model.add("ADD", [x, weights], [self.new(dtype="float32")], ADD)
        return model.add("QUANTIZE", [x], [self.new()])


def random_model(seed, blocks=20, naming="unique"):
    return Refused(seed, naming, same_scales=False).build(blocks, scattered=seed % 2)


def refusals():
    """One operator for each way in which the plug-in words a refusal, between operators that it takes."""
    model = Model()

    def new(name, shape=(1, 8, 8, 1), dtype="float32"):
        return model.tensor(name, shape, dtype)

    def reshape(x, name, shape):
        return model.add("RESHAPE", [x, model.integers(shape)], [new(name, shape)], (17, {0: Vector("i", shape)}))

    x = model.add("ABS", [model.input("x", (1, 8, 8, 1), "float32")], [new("first")])
    x = model.add("ZEROS_LIKE", [x], [new("no kernel")])
    deep = (2,) * 6
    x = model.add("ADD", [reshape(x, "deep", deep)] * 2, [new("rank", deep)], ADD)
    x = model.add("Mine", [reshape(x, "flat", (1, 8, 8, 1))], [new("custom")])
    x = model.add("PAD", [x, model.input("amounts", (4, 2), "int32")], [new("computed", (1, 10, 10, 1))], (22, {}))
    x = model.add("TANH", [x], [new("last", (1, 10, 10, 1))])
    counts = model.input("counts", (4,), "int64")
    model.outputs = [x, model.add("ADD", [counts, counts], [new("type", (4,), "int64")], ADD)]
    return model.bytes()


def floats(*steps):
    """A chain of unary operators, whose results are named t0, t1 and so on."""
    model = Model()
    x = model.input("x", (1, 8), "float32")
    for index, op in enumerate(steps):
        x = model.add(op, [x], [model.tensor(f"t{index}", (1, 8), "float32")])
    model.outputs = [x]
    return model.bytes()


def pruned(layers):
    """Fully connected layers whose weights are stored sparse, as one value for each row."""
    model = Model()
    x = model.input("x", (1, 4), "float32")
    for index in range(layers):
        sparse = model.tensor(f"sparse{index}", (4, 4), "float32", data=pack("<4f", 1, 2, 3, index))
        segments, columns = ({0: Vector("i", each)} for each in ([0, 1, 2, 3, 4], [1, 2, 3, 0]))
        dimensions = [{1: ("i", 4)}, {0: ("b", 1), 2: ("B", 1), 3: segments, 4: ("B", 1), 5: columns}]
        model.tensors[sparse][6] = {0: Vector("i", [0, 1]), 2: dimensions}
        weights = model.add("DENSIFY", [sparse], [model.tensor(f"dense{index}", (4, 4), "float32")])
        x = model.add("FULLY_CONNECTED", [x, weights], [model.tensor(f"t{index}", (1, 4), "float32")], (8, {}))
    model.outputs = [x]
    return model.bytes()


def with_subgraphs(*subgraphs, name=b"test.block"):
    """Each is a chain of unary operators, in which a number is a composite that calls that subgraph."""
    whole, tables = Model(), []
    for number, steps in enumerate(subgraphs):
        part = Model()
        part.codes, x = whole.codes, part.input(f"in{number}", (1, 8), "float32")
        for index, step in enumerate(steps):
            result = part.tensor(f"s{number}t{index}", (1, 8), "float32")
            x = part.add(step if isinstance(step, str) else "STABLEHLO_COMPOSITE", [x], [result])
            if not isinstance(step, str):
                empty_map = Vector("B", b"\0\0\x01\0\0\x24\x01")
                options = {0: Vector("B", name), 1: ("i", step), 2: empty_map}
                part.operators[-1].update({11: ("B", 21), 12: options})
        interface = {1: Vector("i", part.inputs), 2: Vector("i", [x])}
        tables.append({0: part.tensors, **interface, 3: part.operators, 4: Vector("B", f"graph{number}".encode())})
    return whole.bytes(tables)

"""ONNX: what weights cost, and how the time of a report grows with the graph. `--tenth` runs at a tenth of the size."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from opmap.formats.protobuf import header
from tests.benchmarks.measuring import apart, compare, measure, opmap, show

_WIDTH, _LAYERS = 16, 1024
_BLOCK = 10  # nodes


def write_weights(path, total):
    """Gathers from tables that hold so many bytes in all. The file is written in parts, which protobuf merges."""
    from onnx import TensorProto

    from tests.onnx.models import Model

    model = Model()
    x, rows = model.input(shape=[1, _WIDTH]), model.input("rows", [1], dtype=7)
    for layer in range(_LAYERS):
        x = model.add("Relu", model.add("Add", x, model.add("Gather", f"table{layer}", rows)))
    size = total // _LAYERS
    with path.open("wb") as file:
        file.write(model.bytes(x))
        for layer in range(_LAYERS):
            tensor = TensorProto(name=f"table{layer}", data_type=1, dims=[size // 4 // _WIDTH, _WIDTH])
            tensor.raw_data = b"\1" * size
            data = tensor.SerializeToString()
            graph = header(5, len(data)) + data
            file.write(header(7, len(graph)) + graph)


def write_blocks(folder, nodes):
    """A residual network, the same with the kernels and names of the blocked layout, and the same in regions.

    The last two are written as ONNX Runtime writes them, since it takes far longer than opmap on so many nodes.
    """
    from onnx.helper import make_node

    from tests.onnx.models import Model

    source, fused, regions = Model(), Model(), Model()
    for model in (source, fused, regions):
        x = model.input(shape=[1, _WIDTH, 4, 4])
        first, second, *statistics = [model.weight(_WIDTH, _WIDTH, 1, 1) for _ in range(2)] + [model.weight(_WIDTH)] * 4
    for block in range(nodes // _BLOCK):
        inner = source.add("Relu", source.add("BatchNormalization", source.add("Conv", x, first), *statistics))
        last = source.add("BatchNormalization", source.add("Conv", inner, second), *statistics)
        added = source.add("Relu", source.add("Add", last, x))
        gated = source.add("Mul", added, source.add("Sigmoid", added))
        source.add("Asinh", gated)
        host = source.nodes[-1]
        a, b, c, d = (f"reorder_token_{4 * block + index}" for index in range(4))
        blocked = {"domain": "com.microsoft.nchwc"}
        fused.nodes += [
            make_node("ReorderInput", [x], [a], f"ReorderInput_token_{block}", **blocked),
            make_node("Conv", [a, first, statistics[0]], [b], f"{inner}_nchwc", activation="Relu", **blocked),
            make_node("Conv", [b, second, statistics[0], a], [c], f"{last}_nchwc", activation="Relu", **blocked),
            make_node("QuickGelu", [c], [d], f"{source.nodes[-2].name}/QuickGeluFusion/", domain="com.microsoft"),
            make_node("ReorderOutput", [d], [gated], f"ReorderOutput_token_{block}", **blocked),
            host,
        ]
        context = {"domain": "com.microsoft", "source": "QNNExecutionProvider"}
        regions.nodes += [make_node("EPContext", [x], [gated], f"QNN_{block}", **context), host]
        x = host.output[0]
    for name, model in (("source", source), ("fused", fused), ("regions", regions)):
        (folder / f"{name}{nodes}.onnx").write_bytes(model.bytes(x))


def main():
    scale = 10 if "--tenth" in sys.argv else 1
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        light, heavy = folder / "light.onnx", folder / "heavy.onnx"
        apart(write_weights, light, 2**20)
        apart(write_weights, heavy, 2**30 // scale)
        baseline, cost = measure(*[opmap("report", path, path) for path in (light, heavy)])
        compare("ONNX, 1 GiB of weights in each file against 1 MiB: time", cost, baseline, 2)
        memory = f"{cost.mebibytes:,.0f} MiB against {baseline.mebibytes:,.0f} MiB"
        show(
            "ONNX, 1 GiB of weights in each file against 1 MiB: memory", cost.mebibytes / baseline.mebibytes, 2, memory
        )
        sizes = 10_000 // scale, 100_000 // scale
        for nodes in sizes:
            apart(write_blocks, folder, nodes)
        for name, title in (("fused", "fused"), ("regions", "in EPContext regions")):
            commands = [opmap("report", folder / f"source{n}.onnx", folder / f"{name}{n}.onnx") for n in sizes]
            baseline, cost = measure(*commands, runs=2)
            compare(f"ONNX, {sizes[1]:,} nodes {title} against {sizes[0]:,}", cost, baseline, 12)


if __name__ == "__main__":
    main()

"""Fixing a model's symbolic dimensions, as ONNX Runtime does before it optimises the model."""

from collections.abc import Mapping

from opmap.errors import OpmapError
from opmap.formats.onnx import read
from opmap.formats.onnx.graph import MAIN, OnnxGraph
from opmap.formats.onnx.weights import without_weights
from opmap.graph import Graph, Node

CUT_OUT = "opmap_subgraph"  # the name of a graph that was cut out of a model, with its dimensions already fixed


def symbolic_dimensions(graph: Graph) -> list[str]:
    """The names that the model's inputs have for sizes."""
    return list({name: None for value in graph.inputs[MAIN] for name in value.symbols if name})


def fixed_size_note(name: str, size: int) -> str:
    """What `opmap fix` notes on an input when it makes a dimension static."""
    return f"opmap fix set the dimension {name}={size}."


def fix_dimensions(graph: Graph, sizes: Mapping[str, int]) -> Graph:
    """A new graph of the same file, with these sizes. Refuses a dimension that the model lacks."""
    if graph.graph_names.get(MAIN) == CUT_OUT:  # it is built with the whole model's options
        return graph
    names = symbolic_dimensions(graph)
    if lacking := [name for name in sizes if name not in names and not _was_fixed(graph, name, sizes[name])]:
        others = f"it has {', '.join(names)}" if names else "its inputs have no named dimensions"
        raise OpmapError(f"{graph.origin}: has no symbolic dimension {lacking[0]!r}; {others}")
    if not sizes or not isinstance(graph, OnnxGraph) or not graph.given:
        return graph
    return read(graph.given, {**graph.dimensions, **sizes})


def _was_fixed(graph: Graph, name: str, size: int) -> bool:
    """A fixed model takes the options that its source took."""
    given = graph.given if isinstance(graph, OnnxGraph) else None
    return given is not None and fixed_size_note(name, size).encode() in without_weights(given)


def fix_inputs(graph: Graph, shapes: Mapping[Node, tuple[int, ...]]) -> Graph:
    """A new graph of the same file, in which these inputs have these shapes, whether or not their axes have names."""
    assert isinstance(graph, OnnxGraph) and graph.given
    sizes = dict(graph.dimensions)
    for value, shape in shapes.items():
        sizes.update({name: size for name, size in zip(value.symbols, shape, strict=False) if name})
        sizes.update({f"{value.op}[{axis}]": size for axis, size in enumerate(shape)})
    return read(graph.given, sizes)


def fixed_sizes(source: Graph, compiled: Graph) -> dict[str, int]:
    """The source's symbolic dimensions that have one and the same size in all of the compiled model's inputs."""
    shapes = {value.tensor: value.type.shape for value in compiled.inputs[MAIN] if value.type}
    found: dict[str, set[int | None]] = {}
    for value in source.inputs[MAIN]:
        for name, size in zip(value.symbols, shapes.get(value.tensor) or (), strict=False):
            if name:
                found.setdefault(name, set()).add(size)
    return {name: size for name, sizes in found.items() if len(sizes) == 1 and (size := sizes.pop()) is not None}

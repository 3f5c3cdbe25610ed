"""The table of layers as the partitioned graph."""

from itertools import groupby

from opmap.compilers.rknn.binding import Binding
from opmap.compilers.rknn.log import Log
from opmap.compilers.rknn.naming import LAYOUT
from opmap.compilers.rknn.replay import lead
from opmap.compilers.rknn.table import Layer
from opmap.graph import HOST, Graph, Node, Placement
from opmap.wording import cite

NPU = "rknpu"

_TARGETS = {"NPU": NPU, "CPU": HOST, "GPU": "gpu"}


class LayerGraph(Graph):
    """A node for each layer, in their order. It has no edges: the log does not say which layer writes a tensor."""

    def __init__(self, origin: str = "") -> None:
        super().__init__("onnx", origin)
        self.layers: dict[Node, Layer] = {}
        self.members: dict[Node, list[Node]] = {}  # source operators, in their order
        self.serves: dict[Node, Node | None] = {}  # for each inserted layer, a source operator


def layer_graph(source: Graph, log: Log, binding: Binding) -> LayerGraph:
    graph, order = LayerGraph(log.file.name), {operator: at for at, operator in enumerate(source.operators)}
    computed = {each for layer, part in binding.parts.items() if layer.op not in LAYOUT for each in part.members}
    regions = 0
    # The runtime hands each run of NPU layers over at once.
    for device, run in groupby([layer for layer in log.layers if not layer.is_boundary], lambda layer: layer.device):
        region, regions = (f"{NPU}#{regions}", regions + 1) if device == "NPU" else (None, regions)
        for layer in run:
            part = binding.parts.get(layer)
            members = sorted(part.members if part else (), key=order.__getitem__)
            # A change of layout only serves an operator whose work another layer does.
            served = [each for each in members if layer.op in LAYOUT and each in computed and each.op not in LAYOUT]
            members = [each for each in members if each not in served]
            group = (layer.kind, layer.id) if len(members) > 1 else (None, None)
            node = Node("operator", layer.kind, placement=Placement(_TARGETS[device], region, *group), name=layer.name)
            node.id, node.line = str(layer.id), len(graph.lines)
            graph.layers[graph.add(node)], graph.members[node] = layer, members
            graph.lines.append(f"{layer.id}: {layer.dtype} {layer.writes} = {layer.kind} {layer.reads}  # {layer.name}")
            if part and not members:
                graph.serves[node] = operator = lead(source, served) if served else part.serves
                graph.lines[-1] += f", inserted for {operator.op} {cite(operator.id)}" if operator else ""
    return graph

"""The layer tree as a table, since the scripts refer to layers by number."""

from msgspec import Struct

from opmap.reports.layers import Layer, layer_tree
from opmap.reports.model import Report
from opmap.reports.roles import Role


class LayerRow(Struct, array_like=True, gc=False):
    name: str
    own: list[int]
    children: int  # how many; they and the instances are the next layers that no earlier row has claimed
    instances: int


def listed_layers(report: Report, roles: list[Role]) -> list[Layer]:
    """Breadth first from the root. Siblings are in the order of `--by layer`."""

    def start(layer: Layer) -> int:
        return next((index for index in layer.indices if roles[index] == "operator"), layer.indices[0])

    layers = [layer_tree(report, roles)]
    for layer in layers:  # which grows while it is read
        layers += sorted(layer.children, key=start) + layer.instances
    return layers


def layer_table(layers: list[Layer]) -> list[LayerRow]:
    return [LayerRow(layer.name, layer.own, len(layer.children), len(layer.instances)) for layer in layers]

"""The layer tree as a table, since the scripts refer to layers by number."""

from msgspec import Struct

from opmap.reports.layers import Layer, layer_tree
from opmap.reports.model import Report
from opmap.reports.roles import Role


class _Row(Struct, omit_defaults=True, gc=False):
    name: str
    own: list[int] = []
    children: list[int] = []
    instances: list[int] = []


def layer_table(report: Report, roles: list[Role]) -> list[_Row]:
    """The root comes first, and every layer before those in it."""
    layers: list[Layer] = [layer_tree(report, roles)]

    def numbered(inner: list[Layer]) -> list[int]:
        layers.extend(inner)
        return list(range(len(layers) - len(inner), len(layers)))

    # `layers` grows while it is read.
    return [_Row(layer.name, layer.own, numbered(layer.children), numbered(layer.instances)) for layer in layers]

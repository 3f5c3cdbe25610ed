"""NXP's converter for its Neutron NPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

from opmap.compilers.protocols import Matcher

if TYPE_CHECKING:
    from opmap.graph import Graph
    from opmap.mapping import Mapping

CODES = ("NeutronGraph", "NeutronOp")  # of its custom operators


class Neutron(Matcher):
    title = "Neutron"
    formats = ("tflite",)

    def wrote(self, partitioned: Graph) -> bool:
        return any(node.op in CODES for node in partitioned.operators)

    def match(self, source: Graph, partitioned: Graph) -> Mapping:
        from opmap.compilers.neutron import matching
        from opmap.formats.tflite import as_model

        return matching.match(as_model(source), as_model(partitioned))

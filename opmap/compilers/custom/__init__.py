"""Any other compiler that replaces parts of a TFLite model by custom operators, as LiteRT's plug-ins do."""

from __future__ import annotations

from typing import TYPE_CHECKING

from opmap.compilers.protocols import Matcher

if TYPE_CHECKING:
    from opmap.graph import Graph
    from opmap.mapping import Mapping


class CustomOperators(Matcher):
    title = "custom operators"
    formats = ("tflite",)

    def wrote(self, partitioned: Graph) -> bool:
        return True

    def match(self, source: Graph, partitioned: Graph) -> Mapping:
        from opmap.compilers.custom import matching
        from opmap.formats.tflite import as_model

        return matching.match(as_model(source), as_model(partitioned))

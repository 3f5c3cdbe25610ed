"""Coral's Edge TPU compiler."""

from __future__ import annotations

from typing import TYPE_CHECKING

from opmap.compilers.protocols import Matcher, RecordReader

if TYPE_CHECKING:
    from opmap.graph import Graph
    from opmap.inputs import Input
    from opmap.mapping import Mapping


class EdgeTpu(Matcher, RecordReader):
    title = "Edge TPU"
    formats = ("tflite",)

    def wrote(self, partitioned: Graph) -> bool:
        return any(node.op == "edgetpu-custom-op" for node in partitioned)

    def match(self, source: Graph, partitioned: Graph) -> Mapping:
        from opmap.compilers.edgetpu import matching
        from opmap.formats.tflite import as_model

        return matching.match(as_model(source), as_model(partitioned))

    def is_record(self, given: Input, mapping: Mapping) -> bool:
        from opmap.compilers.edgetpu import log

        return log.recognises(given)

    def read_records(self, files: list[Input], mapping: Mapping) -> None:
        from opmap.compilers.edgetpu import log

        log.apply(mapping, files)

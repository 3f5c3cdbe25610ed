"""Any other compiler, through a placement table: a CSV file that says where each operator went."""

from __future__ import annotations

from typing import TYPE_CHECKING

from opmap.compilers.protocols import Placer, RecordReader
from opmap.formats import FORMATS

if TYPE_CHECKING:
    from opmap.graph import Graph
    from opmap.inputs import Input
    from opmap.mapping import Mapping

_ORIGIN = "a placement table"  # of the partitioned graph, which is empty


class PlacementTable(Placer, RecordReader):
    title = "a placement table"
    formats = tuple(each.name for each in FORMATS)
    quotes_others = True
    placement_record = "with --log a placement table, which is a CSV file with the columns `operator` and `target`"

    def can_place(self, model: Graph, files: list[Input]) -> bool:
        from opmap.compilers.table.sheet import find_header

        return any(given.role == "log" and find_header(given) for given in files)

    def place(self, model: Graph, files: list[Input]) -> Mapping:
        """The mapping is filled in by `read_records`, when it is known what the user calls the host."""
        from opmap.graph import Graph
        from opmap.mapping import Mapping

        for given in files:
            if not self.can_place(model, [given]):
                raise given.error("cannot be read together with a placement table; put what it says into the table")
        return Mapping(model, Graph(model.format, _ORIGIN))

    def is_record(self, given: Input, mapping: Mapping) -> bool:
        return mapping.partitioned.origin == _ORIGIN and self.can_place(mapping.source, [given])

    def read_records(self, files: list[Input], mapping: Mapping) -> None:
        from opmap.compilers.table import placing

        placing.apply(mapping, files)

"""Vela's debug database: CSV tables in XML, which lead from each command back to its source operator."""

import re
from typing import NamedTuple

from opmap.formats.vela_records.allocation import Plan, plans_of_table
from opmap.formats.vela_records.layers import LayerRow
from opmap.formats.vela_records.tables import Table
from opmap.inputs import Input

# Vela escapes nothing in a tensor's name, so that the file is not always well-formed XML.
_TABLE = re.compile(r"""<table name=["'](\w+)["']\s*>\s*<!\[CDATA\[""")
_START = re.compile(r"\s*<(?:\?xml|debug)\b")


class SourceRow(NamedTuple):
    """An operator as Vela read it."""

    op: str
    depth: int  # the last dimension of its first result; -1 if it has none
    number: int | None  # its index in the model, or -1 if Vela added it. Vela 3 records none


class Part(NamedTuple):
    """An operation that Vela made."""

    op: str
    source: int  # a key of `Database.sources`, or another number if Vela has lost track


def is_database(given: Input) -> bool:
    return _START.match(given.text) is not None


class Database:
    """Vela's Python core records no layers here; its table of layers has a row for each of `commands`, in order."""

    def __init__(self, given: Input) -> None:
        if "</debug>" not in given.text[-4096:]:
            raise given.error("not Vela's debug database, or only the start of one: it does not end in </debug>")
        _, *pieces = _TABLE.split(given.text)
        self.given, self._tables = given, dict(zip(pieces[::2], pieces[1::2], strict=True))
        self.sources = self._sources()
        table = self._table("optimised")
        rows = table.texts("id", "operator", "source_id")
        self.parts = {table.integer(key): Part(op, table.integer(source)) for key, op, source in rows}
        self.streams = sorted(stream for (stream,) in self._table("cmdstream").integers("id"))
        # Each command stream with the key of each part that it runs.
        queue = self._table("queue").integers("cmdstream_id", "optimised_id", "offset")
        self.commands = list(dict.fromkeys((stream, part) for stream, part, _ in queue))
        self.offsets = [(stream, offset) for stream, _, offset in queue]  # of each kernel's command, in bytes
        if stray := {stream for stream, _ in self.commands} - set(self.streams):
            raise given.error(f"the table queue names command stream {min(stray)}, which the table cmdstream lacks")
        self.fused: set[int] = set()  # the keys of the parts that run within the command before them
        self.leaders: dict[int, int] = {}  # by a fused or chained part, the part under which its cycles are counted
        # Each with its part's key, in order of execution. Regor keeps only those of the last subgraph.
        self.layers = self._layers() if "perf" in self._tables else []

    def plans(self) -> list[Plan]:
        """Regor has them from Vela 5 on."""
        return plans_of_table(self._table("tensors")) if "tensors" in self._tables else []

    def schedule(self) -> list[tuple[int, int, int]]:
        """Each operation's time in the plans, with the keys of its part and of its source."""
        if "schedule" in self._tables:  # which opmap's hook adds for the Python core
            return [(time, -1, source) for time, source in self._table("schedule").integers("time_index", "source_id")]
        if not (times := self._times()):
            return []
        rows = self._table("perf").integers("id", "optimised_id", "source_id")
        return [(times[key], part, source) for key, part, source in rows if key in times]

    def _times(self) -> dict[int, int]:
        """Vela 4.5 leaves out the cells of a shape that an operation lacks, so they are counted from its format."""
        header = self._table("perf_debug").header if "perf_debug" in self._tables else []
        if not {"ifm_format", "time_index"} <= set(header):
            return {}
        between = header.index("time_index") - header.index("ifm_format") - 1
        row = rf'^(\d{{1,12}}),[^N\n]*NH\w+"(?:,[^,\n]*){{{between}}},(\d{{1,12}}),'
        return {int(key): int(time) for key, time in re.findall(row, self._tables["perf_debug"], re.MULTILINE)}

    def _sources(self) -> dict[int, SourceRow]:
        table = self._table("source")
        columns = ("ext_key",) if "ext_key" in table.header else ()
        return {
            table.integer(key): SourceRow(op, table.integer(depth), table.integer(number[0]) if number else None)
            for key, op, depth, *number in table.texts("id", "operator", "ofm_d", *columns)
        }

    def _layers(self) -> list[tuple[int, LayerRow]]:
        table, layers, run = self._table("perf"), [], {part for _, part in self.commands}
        groups = self._table("group").integers("id", "group_id") if "group" in self._tables else []
        grouped = {row[0]: row[1] for row in groups}
        part_of: dict[int, int] = {}
        columns = ("id", "optimised_id", "source_id", "op_cycles", "mac_count", "staging_usage", "npu_cycles")
        for op, name, *numbers in table.texts("operator", "name", *columns):
            key, part, source, *figures = (max(table.integer(text), 0) for text in numbers)
            part_of[key] = part
            if key in grouped and part not in run:
                self.fused.add(part)
            if key in grouped and grouped[key] in part_of:
                self.leaders[part] = part_of[grouped[key]]
            if op != "Passthrough":
                source_op = self.sources[source].op if source in self.sources else ""
                layers.append((part, LayerRow(source_op, op, name, *figures)))
        return layers

    def _table(self, name: str) -> Table:
        if name not in self._tables:
            raise self.given.error(f"not a whole debug database of Vela's: it lacks the table {name}")
        return Table(self.given, self._tables[name].rpartition("]]>")[0])

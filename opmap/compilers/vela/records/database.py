"""Vela's debug database: CSV tables in XML, which lead from each command back to its source operator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

from opmap.compilers.vela.output import Core
from opmap.errors import OpmapError
from opmap.graph import Node
from opmap.graph.analyses import producer
from opmap.inputs import Input
from opmap.matching.mapping import Mapping, Match

# Vela escapes nothing in a tensor's name, so that the file is not always well-formed XML.
_TABLE = re.compile(r"""<table name=["'](\w+)["']\s*>\s*<!\[CDATA\[""")
# The header of NAME_per-layer.csv. The same table in a log has only spaces between its columns.
LAYERS = re.compile(r'^[^\n]{0,400}NNG.Operator[" ]*[,;\t]', re.IGNORECASE | re.MULTILINE)


def track(mapping: Mapping, given: Input, layers: list[Input]) -> None:
    """Place each operator that left a command. `layers` are tables of cycles, which the Python core keeps apart."""
    database = _Database(given, mapping)
    held: dict[Node, dict[Node, None]] = {}
    for region, part in database.commands:
        if operator := database.parts.get(part):
            held.setdefault(operator, {})[region] = None
    for operator in database.operators.values():
        match = mapping.matches.get(operator)
        if match and any(not placement.region for placement in match.placements):
            if operator in held:
                raise database.mismatch(f"it has commands for operator {operator.id}, which is on the host")
            match.evidence = "tracked"
        elif operator in held:
            mapping.matches[operator] = Match.onto("tracked", *held[operator])
    _place_the_rest(mapping, database.regions, not all(database.parts.get(part) for _, part in database.commands))
    for region, operator, cycles in database.cycles(layers):
        name = region.placement.region or ""
        mapping.region_cycles[name] = mapping.region_cycles.get(name, 0) + cycles
        if operator:
            mapping.figures["cycles"][operator] = mapping.figures["cycles"].get(operator, 0) + cycles


def _place_the_rest(mapping: Mapping, regions: list[Node], has_orphans: bool) -> None:
    """An unknown operator that left no command, and cannot be on the host, is counted with the one before it."""
    number = {region: index for index, region in enumerate(regions)}
    spare = Counter(node.op for node in mapping.partitioned.operators)
    spare.subtract(node.op for node, match in mapping.matches.items() for p in match.placements if not p.region)
    for operator in mapping.source.operators:
        may_have_commands = has_orphans and operator.op not in mapping.source.rules.removable
        if operator in mapping.matches or spare[operator.op] > 0 or may_have_commands:
            continue
        before = [mapping.matches.get(producer(operand)) for operand in operator.operands]
        if near := [node for match in before if match for node in match.counterparts if node in number]:
            mapping.matches[operator] = Match.onto("inferred", max(near, key=number.__getitem__))
        else:
            mapping.matches[operator] = Match("tracked", note="needs no command")


class _Database:
    """The tables, checked against both graphs."""

    def __init__(self, given: Input, mapping: Mapping) -> None:
        self.given, self.mapping = given, mapping
        if "</debug>" not in given.text[-4096:]:
            raise given.error("not Vela's debug database, or only the start of one: it does not end in </debug>")
        _, *pieces = _TABLE.split(given.text)
        self.tables = {name: rest.rpartition("]]>")[0] for name, rest in zip(pieces[::2], pieces[1::2], strict=True)}
        self.regions = [node for node in mapping.partitioned.nodes if node.kind == "opaque"]
        self.regions.sort(key=lambda region: region.line)
        streams = sorted(stream for (stream,) in self._numbers("cmdstream", "id"))
        if len(streams) != len(self.regions):
            raise self.mismatch(f"it has {len(streams)} command streams for {len(self.regions)} regions")
        self.streams = dict(zip(streams, self.regions, strict=True))
        self.operators = dict(self._operators())
        self.parts = {part: self.operators.get(key) for part, key in self._numbers("optimised", "id", "source_id")}
        # Regor's first releases credit some copies to an unrelated operator.
        if mapping.partitioned.graph.get("core") is Core.EARLY_REGOR:
            copies = [
                row[0] for row in _rows(given, self.tables["optimised"], "id", "operator") if row[1] == "MemoryCopy"
            ]
            self.parts.update({_number(given, part): None for part in copies})
        queue = self._numbers("queue", "cmdstream_id", "optimised_id")
        self.commands = list(dict.fromkeys((self._region(stream), part) for stream, part in queue))

    def mismatch(self, cause: str) -> OpmapError:
        return self.given.error(
            f"is the debug database of another build than {self.mapping.partitioned.origin}: {cause}"
        )

    def cycles(self, layers: list[Input]) -> Iterator[tuple[Node, Node | None, int]]:
        """Vela's estimate for each part of an operator, with its region."""
        if "perf" in self.tables:
            regions = {part: region for region, part in self.commands}
            for part, key, cycles in self._numbers("perf", "optimised_id", "source_id", "op_cycles"):
                if part in regions:
                    yield regions[part], self.operators.get(key), cycles
        elif layers and self.commands:
            # The table has a row for each part, in the order of the commands, and a header for each region.
            header = LAYERS.search(layers[-1].text)
            table = layers[-1].text[header.start() if header else 0 :].rstrip("`\n")
            rows = _rows(layers[-1], table, "nng operator", "op cycles")
            rows = [row[1:] for row in rows if row[0] not in ("NNG Operator", "Memcpy")]  # a copy is no command
            if len(rows) != len(self.commands):
                raise layers[-1].error(f"has {len(rows)} layers, but {self.given.name} has {len(self.commands)}")
            for (region, part), (text,) in zip(self.commands, rows, strict=True):
                yield region, self.parts.get(part), _number(layers[-1], text)

    def _operators(self) -> Iterator[tuple[int, Node]]:
        """Rows give an operator's index but not its subgraph, which changes once all its operators have had a row."""
        functions: dict[str, dict[str, Node]] = {}
        for operator in self.mapping.source.operators:
            functions.setdefault(operator.function, {})[operator.id] = operator
        waiting = [functions[name] for name in reversed(self.mapping.source.outputs) if name in functions]
        for key, index, depth in self._numbers("source", "id", "ext_key", "ofm_d"):
            if index < 0:  # the compiler's own
                continue
            while waiting and str(index) not in waiting[-1]:
                waiting.pop()
            node = waiting[-1].pop(str(index)) if waiting else None
            shape = node and node.type and node.type.shape
            if not node or (shape and depth > 0 and shape[-1] not in (depth, None)):
                raise self.mismatch(f"its operator {index} is not that of {self.mapping.source.origin}")
            yield key, node

    def _region(self, stream: int) -> Node:
        if stream not in self.streams:
            raise self.given.error(f"the table queue names command stream {stream}, which the table cmdstream lacks")
        return self.streams[stream]

    def _numbers(self, table: str, *columns: str) -> list[list[int]]:
        if table not in self.tables:
            raise self.given.error(f"not a whole debug database of Vela's: it lacks the table {table}")
        return [[_number(self.given, text) for text in row] for row in _rows(self.given, self.tables[table], *columns)]


def _rows(given: Input, table: str, *columns: str) -> list[list[str]]:
    """Some columns of a CSV table."""
    first = table.lstrip().partition("\n")[0]
    try:
        reader = csv.reader(io.StringIO(table), delimiter=max(",;\t", key=first.count), skipinitialspace=True)
        header, *rows = [row for row in reader if "".join(row).strip()] or [[]]
    except csv.Error as error:
        raise given.error(f"a table is damaged: {error}") from error
    header = [name.strip().lower() for name in header]
    for column in columns:
        if column not in header:
            raise given.error(f"a table lacks the column {column}")
    # Only a name can hold stray commas or quotes, so columns after it are counted from the end.
    name = header.index("name") if "name" in header else len(header)
    places = [place if place < name else place - len(header) for place in map(header.index, columns)]
    if short := next((row for row in rows if len(row) < len(header)), None):
        raise given.error(f"a table is damaged: a row has {len(short)} of its {len(header)} columns")
    return [[row[place] for place in places] for row in rows]


def _number(given: Input, text: str) -> int:
    """-1 for an empty cell."""
    try:
        return round(float(text)) if text.strip() else -1
    except (ValueError, OverflowError):
        raise given.error(f"a table is damaged: {text[:40]!r} is not a number") from None

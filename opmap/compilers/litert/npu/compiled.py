"""What a compiled model says of its build: the manufacturer, the chip, and the names of the regions."""

from collections.abc import Mapping
from typing import NamedTuple

from opmap.compilers.litert.npu import STAMP
from opmap.formats.statements import Statement
from opmap.formats.tflite import Model, Reader
from opmap.formats.tflite.flatbuffer import Table
from opmap.graph import Placement
from opmap.inputs import Input
from opmap.reports.model import Build

CODE = "DISPATCH_OP"
_STAMP_FIELD = 125  # bytes, for each of the two names
_OPERATORS = 3  # the field of the table SubGraph
_CUSTOM_OPTIONS = 5  # the field of the table Operator
_MAP, _STRING = 9, 5  # FlexBuffers' types


class Chip(NamedTuple):
    """Either name is empty if it is not known."""

    manufacturer: str
    model: str

    @property
    def target(self) -> str:
        return self.manufacturer.lower() or "npu"

    def as_build(self) -> Build:
        return Build(compiler="LiteRT", target=self.target, options={"soc_model": self.model} if self.model else {})


def stamped_chip(model: Model) -> Chip | None:
    if STAMP not in model.metadata:
        return None
    start, size = model.metadata[STAMP]
    stamp = model.given.data[start : start + min(size, 2 * _STAMP_FIELD)]
    fields = stamp[:_STAMP_FIELD], stamp[_STAMP_FIELD:]
    return Chip(*[field.partition(b"\0")[0].decode(errors="replace") for field in fields])


class CompiledReader(Reader):
    """Gives each region the name of its entry point in the vendor's byte code, as the vendor's own tools do."""

    def __init__(self, given: Input, targets: Mapping[str, str]) -> None:
        super().__init__(given, targets)
        self._taken: set[str] = set()

    def statements(self, subgraph: Table) -> list[Statement]:
        """After inlining, LiteRT may write a region before the operators whose results it does read."""
        return list(map(self.statement, self.file.tables(subgraph, _OPERATORS)))

    def statement(self, operator: Table) -> Statement:
        statement = super().statement(operator)
        if statement.op == CODE:
            start, size = self.file.span(operator, _CUSTOM_OPTIONS)
            self.file.spend(size)
            name = _entry_point(self.file.data[start : start + size])
            if name and name not in self._taken:
                self._taken.add(name)
                statement.placement = Placement(statement.placement.target, name, None, None)
        return statement


def _entry_point(options: bytes) -> str | None:
    """The string `name` in a FlexBuffer that is a map. Offsets point backwards, and a length precedes its elements."""

    def number(place: int, width: int) -> int:
        return int.from_bytes(options[max(place, 0) : place + width], "little")

    def follow(place: int, width: int) -> int:
        return place - number(place, width)

    if len(options) < 3 or options[-2] >> 2 != _MAP:
        return None
    values, width = follow(len(options) - 2 - options[-1], options[-1]), 1 << (options[-2] & 3)
    keys, key_width = follow(values - 3 * width, width), number(values - 2 * width, width)
    length = number(values - width, width)
    for index in range(length if 0 <= values < values + length * width < len(options) else 0):
        kind = number(values + length * width + index, 1)
        if kind >> 2 == _STRING and options.startswith(b"name\0", follow(keys + index * key_width, key_width)):
            text, size_width = follow(values + index * width, width), 1 << (kind & 3)
            return options[text : text + number(text - size_width, size_width)].decode(errors="replace")
    return None

"""The table of layers, which the toolkit prints when it builds, and the runtime when it has measured an inference."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from opmap.inputs import Input

INPUT, OUTPUT = "InputOperator", "OutputOperator"
HEADER = re.compile(r"ID[ \t]+OpType[ \t]+DataType[ \t]+Target[ \t].*")

# Some later columns are blank for most layers, so only those up to the time are taken by position.
# The convolution that normalises an input has no name.
_ROW = re.compile(
    r"(?<!\S)(?P<id>\d{1,9})\s+(?P<kind>\w+)\s+(?P<dtype>\w+)\s+(?P<device>[CGN]PU)\s+(?P<reads>\S+)\s+(?P<writes>\S+)"
    r"\s+\d+[/\s]+\d+[/\s]+(?P<cycles>\d{1,18})\s+(?P<next>\d{1,18}(?!\S))?"
    r"(?:.*?(?<!\S)(?!Up:)(?P<op>[A-Za-z]\w*):(?P<name>.*\S))?"
)
_ROW_START = re.compile(r"(?<!\S)\d+\s+\w+\s+\w+\s+[CGN]PU\s")
_END = re.compile(r"-{20}|={20}|<{8} end|Export RKNN model|Total Operator Elapsed")
_LINE = re.compile(r".+")
_SHAPE = re.compile(r"\((\d{1,18}(?:,\d{1,18})*)\)")


class Layer(NamedTuple):
    id: int
    kind: str  # with what was fused into it, as in `ConvAddRelu`
    dtype: str
    device: str  # `CPU`, `NPU` or `GPU`
    reads: str  # shapes, as printed
    writes: str
    cycles: int  # 0 where the toolkit has no estimate
    microseconds: int | None
    op: str  # its kind before that fusion
    name: str

    @property
    def node_name(self) -> str:
        """Its name before that fusion, which may append the kind."""
        return self.name.removesuffix(f"_{self.kind}") if self.kind != self.op else self.name

    @property
    def is_boundary(self) -> bool:
        """Whether it only stands for an input or an output of the model."""
        return self.kind in (INPUT, OUTPUT)


class Table(NamedTuple):
    layers: list[Layer]
    start: int  # offsets into the file's text
    end: int


def first_shape(shapes: str) -> tuple[int, ...] | None:
    found = _SHAPE.match(shapes)
    return tuple(map(int, found[1].split(","))) if found else None


def read_tables(given: Input) -> Iterator[Table]:
    """Raises an error for a table that lacks a row. A file may have several, one for each build or inference."""
    for header in HEADER.finditer(given.text):
        yield _read_table(given, header)


def _read_table(given: Input, header: re.Match[str]) -> Table:
    layers, is_timed = list[Layer](), "Time(us)" in header[0]
    end, is_closed = header.end(), False
    for line in _LINE.finditer(given.text, header.end()):
        if row := _ROW_START.search(line[0]):
            layer = _read_row(given, line, row.start(), is_timed)
            if layer.id != (layers[-1].id + 1 if layers else min(layer.id, 1)):
                raise given.error(f"the table of layers lacks the row before layer {layer.id}", line.start())
            layers.append(layer)
            end = line.end()
        elif is_closed := bool(layers and _END.search(line[0])):
            break
    if not is_closed or layers[-1].kind != OUTPUT:
        raise given.error("the table of layers is cut short here", end)
    return Table(layers, header.start(), end)


def _read_row(given: Input, line: re.Match[str], start: int, is_timed: bool) -> Layer:
    row = _ROW.match(line[0], start)
    if not row or (is_timed and not row["next"]) or not (row["name"] or row["kind"] == "Conv"):
        raise given.error("this row of the table of layers is cut short or damaged", line.start())
    kind, dtype, device, reads, writes = row.group("kind", "dtype", "device", "reads", "writes")
    time = int(row["next"]) if is_timed else None
    op, name = row["op"] or kind, row["name"] or ""
    return Layer(int(row["id"]), kind, dtype, device, reads, writes, int(row["cycles"]), time, op, name)

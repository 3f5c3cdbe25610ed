"""Vela's estimate for each operation that the NPU runs: NAME_per-layer.csv, and the same table in its log."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from opmap.formats.vela_records.tables import RUN_END, Table
from opmap.graph import Node
from opmap.inputs import Input
from opmap.mapping import Mapping
from opmap.wording import percent, shorten

_HEADER = re.compile(r'^[^\n]{0,400}NNG.Operator[" ]*[,;\t]', re.IGNORECASE | re.MULTILINE)
_LOG_HEADER = re.compile(r"NNG Operator +(?:Target +Staging|SRAM) Usage")
_LOG_TITLE = "Performance for NPU"
_CELL = re.compile(r"(?<!\S)\d[\d.,]*(?!\S)")
_FEWEST_CELLS = 9  # of the numbers that make a line a row, and that no other output of Vela's has
# An operator gets a note if it waits for memory for these shares of its own cycles, and of all.
_WAITING, _NOTABLE = 1 / 3, 0.01
_NUMBER = r" +(\d{1,18})(?:\.\d+)?"
# Two types and perhaps a target; then memory, cycles, the NPU's cycles and MACs among twelve numbers; then the name.
_LOG_ROW = re.compile(
    r"(?<!\S)([A-Z][\w/]*) +([A-Z]\w*)(?: +[NC]PU)?"
    rf"{_NUMBER} +\S+{_NUMBER} +\S+{_NUMBER}(?: +\S+){{4}}{_NUMBER} +\S+ +\S+ ?(.*)"
)


class LayerRow(NamedTuple):
    """One operation, which is an operator or a part of one."""

    source_op: str  # the type of the operator that it was made from, in Vela's words; empty if Vela has lost it
    op: str
    name: str  # of its result
    cycles: int
    macs: int
    sram: int  # the bytes in use while it runs
    computing: int = 0  # the cycles that it would take if it never waited for memory


def has_layers(given: Input) -> bool:
    """Whether a file is the CSV table."""
    return _HEADER.search(given.text, 0, 4096) is not None


def read_layers(given: Input) -> list[LayerRow]:
    """In order of execution, from the CSV table or from the last network of a log; none from any other file."""
    if header := _HEADER.search(given.text, 0, 4096):
        table = Table(given, given.text[header.start() :])
        first = "original operator|tflite_operator|tosa_operator"
        rows = table.texts(first, "nng operator", "name", "op cycles", "mac count", "staging usage|sram usage", "npu")
        layers, exact = [], 0.0
        for source, op, name, cycles, *figures in rows:
            # The Python core has fractions of cycles. Rounding the running sum keeps the total.
            before, exact = round(exact), exact + max(table.number(cycles), 0)
            layers.append(
                LayerRow(source, op, name, round(exact) - before, *[max(table.integer(n), 0) for n in figures])
            )
    else:
        layers = _from_log(given)
    layers = [layer._replace(source_op="") if layer.source_op == "N/A" else layer for layer in layers]
    return [layer for layer in layers if layer.op not in ("Passthrough", "")]  # a host operator, or a sum


def _from_log(given: Input) -> list[LayerRow]:
    """The rows of the last network's tables, of which each subgraph may have one."""
    runs = [run for run in given.text.split(RUN_END) if _LOG_TITLE in run or _LOG_HEADER.search(run)]
    if runs and not _LOG_HEADER.search(runs[-1]):
        raise given.error("the header of its table of layers was not understood; give Vela's NAME_per-layer.csv")
    layers = []
    for table in _LOG_HEADER.split(runs[-1])[1:] if runs else ():
        for line in table.split("\n")[1:]:
            if found := _LOG_ROW.search(line):
                source, op, sram, cycles, computing, macs, name = found.groups()
                layers.append(LayerRow(source, op, name.strip(), int(cycles), int(macs), int(sram), int(computing)))
            elif len(_CELL.findall(line)) >= _FEWEST_CELLS:
                raise given.error(f"a row of its table of layers was not understood: {shorten(' '.join(line.split()))}")
    return layers


def add_figures(mapping: Mapping, layers: Iterable[tuple[Node, LayerRow]]) -> None:
    """Give each source operator the sum of its layers. Utilisation needs the target in `mapping.record.build`."""
    cycles, sram = mapping.record.figures["cycles"], mapping.record.figures["sram"]
    macs, waiting = Counter[Node](), Counter[Node]()
    for operator, layer in layers:
        if layer.cycles:  # otherwise it is fused with another, and has no figures of its own
            cycles[operator] = cycles.get(operator, 0) + layer.cycles
            macs[operator] += layer.macs
            waiting[operator] += layer.cycles - layer.computing if layer.macs else 0  # a copy is all waiting
        if layer.sram:
            sram[operator] = max(sram.get(operator, 0), layer.sram)
    if units := re.fullmatch(r"ethos-u\d+-([1-9]\d{0,4})", mapping.record.build.target or ""):
        shares = {operator: 100 * count / (cycles[operator] * int(units[1])) for operator, count in macs.items()}
        mapping.record.figures["utilisation"].update({operator: share for operator, share in shares.items() if share})
    least = _NOTABLE * sum(cycles.values())
    for operator, lost in waiting.items():
        match = mapping.matches.get(operator)
        if match and not match.note and lost > max(_WAITING * cycles[operator], least):
            mapping.matches[operator] = replace(
                match, note=f"waits for memory {percent(lost, cycles[operator])} of the time"
            )

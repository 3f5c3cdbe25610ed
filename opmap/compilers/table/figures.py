"""A table's times and cycles. The rows of one kernel share a figure, which is counted once."""

from collections import Counter
from typing import NamedTuple

from opmap.compilers.table.sheet import Row
from opmap.graph import HOST, Node
from opmap.graph.analyses import grouped
from opmap.mapping import Mapping, Measurement
from opmap.reports.figures import FIGURES
from opmap.reports.model import Estimate
from opmap.wording import count

Entry = tuple[Row, list[Node]]  # a row and its operators


class _Kernel(NamedTuple):
    name: str
    target: str
    members: tuple[Node, ...]
    figure: float | None


def add_figures(mapping: Mapping, entries: list[Entry]) -> None:
    entries = [(row, nodes) for row, nodes in entries if row["target"] and row["target"] != "removed"]
    for name in [figure.name for figure in FIGURES if figure.name != "cycles"]:
        for row, nodes in entries:
            if row.is_exported and nodes and (value := row.number(name)) is not None:
                mapping.record.figures[name][nodes[0]] = int(value) if row[name].isdecimal() else value
    _add_cycles(mapping, _kernels(entries, "cycles"))
    for column in ("microseconds", "ticks"):
        _add_times(mapping, _kernels(entries, column), in_ticks=column == "ticks")


def _kernels(entries: list[Entry], column: str) -> list[_Kernel]:
    """Each kernel, or operator outside any, with its figure in a column. Nothing if that column is empty."""
    if not (figures := Counter(row["kernel"] for row, _ in entries if row[column])):
        return []

    def identity(entry: Entry) -> object:
        """opmap's own CSV has cycles by operator, and each kernel's time once, though kernels may share a name."""
        row, _ = entry
        is_alone = row.is_exported and (column == "cycles" or figures[row["kernel"]] > 1)
        return row["kernel"] if row["kernel"] and not is_alone else (row.file, row.line)

    return [_kernel(same, column) for same in grouped(entries, identity).values()]


def _kernel(entries: list[Entry], column: str) -> _Kernel:
    first, *others = [row for row, _ in entries if row[column]] or [entries[0][0]]
    figure = first.number(column, is_count=column == "cycles")
    for row in others:
        if row.number(column, is_count=column == "cycles") != figure:
            raise row.contradicts(first, f"the kernel '{row['kernel']}', whose rows share one figure,", column)
    members = tuple(node for _, nodes in entries for node in nodes)
    name = first["kernel"] or members[0].name or members[0].op
    return _Kernel(name, first["target"].partition(";")[0], members, figure)


def _heavy_members(mapping: Mapping, kernel: _Kernel) -> list[Node]:
    return [node for node in kernel.members if not mapping.source.rules.macs.is_free(node.op)]


def _add_cycles(mapping: Mapping, kernels: list[_Kernel]) -> None:
    """A kernel's cycles stand at its main operator. There is a total only if no offloaded work lacks a figure."""
    record = mapping.record
    by_region: Counter[str] = Counter()
    for kernel in kernels:
        if kernel.figure is not None and kernel.members:
            main = (_heavy_members(mapping, kernel) or kernel.members)[0]
            record.figures["cycles"][main] = round(kernel.figure)
            by_region[mapping.matches[main].placements[0].region or ""] += round(kernel.figure)
    offloaded = [kernel for kernel in kernels if kernel.target not in (HOST, mapping.traits.host)]
    if lacking := sum(kernel.figure is None and bool(_heavy_members(mapping, kernel)) for kernel in offloaded):
        record.notes.append(f"The table gives no cycles for {count(lacking, 'offloaded kernel')}, so there is no sum.")
    elif total := round(sum(kernel.figure or 0 for kernel in offloaded)):
        record.estimate = Estimate(total)
        record.region_cycles = {region: cycles for region, cycles in by_region.items() if region}


def _add_times(mapping: Mapping, kernels: list[_Kernel], in_ticks: bool) -> None:
    mapping.record.measurements += [
        Measurement(name, target, None if in_ticks else time, members, time if in_ticks else None)
        for name, target, members, time in kernels
        if time is not None
    ]
    if lacking := sum(kernel.figure is None and bool(_heavy_members(mapping, kernel)) for kernel in kernels):
        mapping.record.notes.append(f"The table gives no time for {count(lacking, 'kernel')}, which the total lacks.")

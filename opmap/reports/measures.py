"""The three costs of a set of operators: measured time, the compiler's cycles, and opmap's count of MACs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from opmap.graph.vocabulary import total
from opmap.reports.model import Report
from opmap.reports.times import Times, spell_time
from opmap.wording import percent, quantity, size


class Measure(NamedTuple):
    title: str
    basis: str
    of: Callable[[Sequence[int]], float | None]  # None if it is unknown for one of the operators
    whole: float | None
    spell: Callable[[float], str]

    def words(self, value: float | None) -> str:
        """With its share, if the whole is known. Nothing for none."""
        if value is None:
            return "unknown"
        return "" if not value else self.spell(value) + (f" ({percent(value, self.whole)})" if self.whole else "")


def measures(report: Report, times: Times) -> list[Measure]:
    """Those that the report has, the one closest to the real cost first."""

    def cycles(indices: Sequence[int]) -> int:
        return sum(report.operators[index].cycles or 0 for index in indices)

    def macs(indices: Sequence[int]) -> int | None:
        return total([report.operators[index].macs for index in indices])

    found, everything = [], range(len(report.operators))
    if report.timings:
        found.append(Measure("Time", "measured", times.within, times.whole, partial(spell_time, report)))
    if on_operators := cycles(everything):
        whole = max(on_operators, total_cycles(report))
        found.append(Measure("Cycles", "the compiler's estimate", cycles, whole, _rounded))
    return [*found, Measure("MACs", "static estimate", macs, macs(everything), _rounded)]


def total_cycles(report: Report) -> int:
    """Of one inference: the compiler's own figure, or else the sum of its regions."""
    return report.estimate.cycles if report.estimate else sum(region.cycles or 0 for region in report.regions)


def sram_in_use(report: Report) -> Measure:
    """The most while any of the operators runs. It has no shares, as it does not add up."""

    def most(indices: Sequence[int]) -> int:
        return max((report.operators[index].sram or 0 for index in indices), default=0)

    basis = "the compiler's figure" + ("" if "sram" in report.allocations else ", for offloaded operators only")
    return Measure("SRAM", basis, most, None, lambda used: size(round(used)))


def _rounded(number: float) -> str:
    return quantity(round(number))

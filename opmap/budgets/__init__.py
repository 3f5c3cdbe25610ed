"""Budgets that a report, or each report of a folder, must keep."""

from collections.abc import Iterable, Iterator, Mapping
from math import inf
from typing import TypeVar

from opmap.analysis import findings
from opmap.api import load
from opmap.budgets import costs, placement
from opmap.compilers import COMPILERS
from opmap.diffing.folders import is_folder, reports_in
from opmap.errors import OpmapError
from opmap.reports.model import Report
from opmap.wording import printable

CODES = (*findings.CODES, *[code for compiler in COMPILERS for code in compiler.finding_codes])

_Value = TypeVar("_Value")


class BudgetError(OpmapError, AssertionError):
    """A report breaks budgets. `breaches` has a message for each, which names the operators."""

    def __init__(self, breaches: list[str]) -> None:
        super().__init__("\n".join(breaches))
        self.breaches = breaches


def check(
    report: object,
    *,
    min_offloaded: float | str | None = None,
    max_regions: int | None = None,
    require: Mapping[str, str] | Iterable[str] = (),
    deny: Iterable[str] = (),
    max_cycles: int | str | None = None,
    max_time: float | None = None,
    max_memory: Mapping[str, int | str] | Iterable[str] = (),
) -> None:
    """Raise BudgetError, an AssertionError, unless a Report, a saved one or each in a folder keeps every budget.

    `min_offloaded` is a percentage of the operators that were not removed, as in `85` or `"85%"`.
    `require` maps kinds of operator, which may hold `*`, to targets; or lists them as `OP=TARGET`.
    `deny` holds codes of findings. `max_time` is in milliseconds.
    `max_memory` maps pools to sizes, or lists them as `POOL=SIZE`. A bad budget, or one whose figure a report lacks,
    raises OpmapError.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    rules = _assignments(require, "--require", "OP=TARGET, such as qnn.conv2d=ethos-u")
    pools = _assignments(max_memory, "--max-memory", "POOL=SIZE, such as sram=256KiB")
    sizes, codes = [(pool.lower(), costs.parse_size(pool, size)) for pool, size in pools], _several(deny)
    cycles = None if max_cycles is None else costs.parse_cycles(max_cycles)
    if {min_offloaded, max_regions, cycles, max_time} == {None} and not (rules or codes or sizes):
        raise OpmapError("no budget to check; give one such as --min-offloaded, --require or --max-memory")
    share = None if min_offloaded is None else _percentage(min_offloaded)
    _validate(max_regions, max_time, codes)
    reports = _open(report)
    kinds = {operator.op for each in reports.values() for operator in each.operators}
    required = [(op, placement.choose_kinds(kinds, op, target), target) for op, target in rules]

    def broken(opened: Report) -> Iterator[str]:
        yield from placement.matching(opened) if "mismatch" not in codes else ()
        yield from placement.enough_offloaded(opened, share) if share is not None else ()
        yield from placement.few_regions(opened, max_regions) if max_regions is not None else ()
        yield from (breach for rule in required for breach in placement.required(opened, *rule))
        yield from (breach for code in codes for breach in placement.denied(opened, code))
        yield from costs.cycles(opened, cycles) if cycles is not None else ()
        yield from costs.time(opened, max_time) if max_time is not None else ()
        yield from (breach for pool, most in sizes for breach in costs.memory(opened, pool, most))

    breaches: list[str] = []
    for prefix, opened in reports.items():
        try:
            breaches += [prefix + breach for breach in broken(opened)]
        except OpmapError as error:
            raise OpmapError(f"{prefix}{error}") from None
    if breaches:
        raise BudgetError(breaches)


def _open(given: object) -> dict[str, Report]:
    """Each report, by what its messages start with."""
    if is_folder(given):
        return {f"{printable(name)}: ": load(path) for name, path in reports_in(str(given)).items()}
    return {"": given if isinstance(given, Report) else load(given)}


def _percentage(given: float | str) -> float:
    """A number up to 1 needs its per cent sign: meant as a fraction, it would let nearly any model pass."""
    text = str(given).strip()
    try:
        share = float(text.removesuffix("%"))
    except ValueError:
        raise OpmapError(f"--min-offloaded {text}: expected a percentage") from None
    if not 0 <= share <= 100:
        raise OpmapError(f"--min-offloaded {text}: expected a percentage from 0 to 100")
    if 0 < share <= 1 and not text.endswith("%"):
        raise OpmapError(f"--min-offloaded {text} is ambiguous: write {100 * share:g}% or {share:g}%")
    return share


def _validate(max_regions: int | None, max_time: float | None, codes: list[str]) -> None:
    if max_regions is not None and max_regions < 0:
        raise OpmapError(f"--max-regions {max_regions}: expected 0 or more")
    if max_time is not None and not 0 <= max_time < inf:
        raise OpmapError(f"--max-time {max_time:g}: expected 0 or more milliseconds")
    if strange := [code for code in codes if code not in CODES]:
        raise OpmapError(f"--deny {strange[0]}: no such finding; choose from {', '.join(CODES)}")


def _several(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given))


def _assignments(given: Mapping[str, _Value] | Iterable[str], flag: str, form: str) -> list[tuple[str, _Value | str]]:
    if isinstance(given, Mapping):
        return list(given.items())
    found: list[tuple[str, _Value | str]] = []
    for text in _several(given):
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not name or not value:
            raise OpmapError(f"{flag} {text}: expected {form}")
        found.append((name, value))
    return found

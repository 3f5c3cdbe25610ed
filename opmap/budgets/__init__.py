"""Budgets that a report, or each report of a folder, must keep."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from math import inf
from typing import Any, TypeVar

from opmap.analysis import findings
from opmap.budgets import costs, placement
from opmap.compilers import COMPILERS
from opmap.errors import OpmapError
from opmap.loading import is_folder, load, reports_in
from opmap.reports.model import Report
from opmap.wording import printable

CODES = (*findings.CODES, *[code for compiler in COMPILERS for code in compiler.finding_codes])

_Value = TypeVar("_Value")


def breaches(given: object, for_all: Mapping[str, Any], by_model: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """A message for each budget that a report, or any in a folder, breaks. Budgets are `opmap.check`'s arguments."""
    for_all = _listed(for_all)
    common, own = (
        Budgets(**for_all),
        {name: Budgets(**_merged(for_all, _listed(its))) for name, its in by_model.items()},
    )
    if common.is_empty and all(each.is_empty for each in own.values()):
        raise OpmapError("no budget to check; give one such as --min-offloaded, --require or --max-memory")
    reports = _open(given)
    _check_names(own, list(filter(None, reports)))
    # A rule for all may name a kind of operator that only some have. A model's own rule must fit that model.
    required, found = common.required(reports.values()), list[str]()
    for name, report in reports.items():
        prefix, budgets = f"{printable(name)}: " if name else "", own.get(name, common)
        try:
            rules = required + (budgets.required([report]) if name in own else [])
            found += [] if budgets.is_empty and not rules else [prefix + each for each in budgets.broken(report, rules)]
        except OpmapError as error:
            raise OpmapError(f"{prefix}{error}") from None
    return found


def _check_names(wanted: Collection[str], models: Collection[str]) -> None:
    """A budget for a model that is not there would pass without evidence."""
    for name in wanted:
        if not models:
            raise OpmapError(f"{name}: a budget for one model needs a folder of reports")
        if name not in models:
            raise OpmapError(f"{name}: the folder has no report of this model; it has {', '.join(models)}")


def _listed(budgets: Mapping[str, Any]) -> dict[str, Any]:
    """So that they can be read more than once."""
    return {keyword: list(value) if isinstance(value, Iterator) else value for keyword, value in budgets.items()}


def _merged(for_all: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """A model's own limit replaces the common one, pool by pool. What is denied for all stays so."""
    if strange := [keyword for keyword in own if keyword not in for_all]:
        raise OpmapError(f"{strange[0]}: no such budget; choose from {', '.join(for_all)}")
    sizes = dict(parse_sizes(own.get("max_memory", ())))
    kept = [f"{pool}={most}" for pool, most in parse_sizes(for_all["max_memory"]) if pool not in sizes]
    return {
        **for_all,
        "require": (),
        **own,
        "deny": [*_several(for_all["deny"]), *_several(own.get("deny", ()))],
        "max_memory": [*kept, *[f"{pool}={most}" for pool, most in parse_sizes(own.get("max_memory", ()))]],
    }


class Budgets:
    """The budgets of one model, parsed and validated."""

    def __init__(
        self,
        min_offloaded: float | str | None,
        max_regions: int | None,
        require: Mapping[str, str] | Iterable[str],
        deny: Iterable[str],
        max_cycles: int | str | None,
        max_time: float | None,
        max_memory: Mapping[str, int | str] | Iterable[str],
    ) -> None:
        self._rules = _assignments(require, "--require", "OP=TARGET, such as qnn.conv2d=ethos-u")
        self._sizes = parse_sizes(max_memory)
        self._codes, self._regions, self._time = _several(deny), max_regions, max_time
        self._cycles = None if max_cycles is None else costs.parse_cycles(max_cycles)
        limits = {min_offloaded, max_regions, max_cycles, max_time}
        self.is_empty = limits == {None} and not (self._rules or self._codes or self._sizes)
        self._share = None if min_offloaded is None else _percentage(min_offloaded)
        _validate(max_regions, max_time, self._codes)

    def required(self, reports: Iterable[Report]) -> list[tuple[str, set[str], str]]:
        kinds = {operator.op for each in reports for operator in each.operators}
        return [(op, placement.choose_kinds(kinds, op, target), target) for op, target in self._rules]

    def broken(self, report: Report, required: list[tuple[str, set[str], str]]) -> Iterator[str]:
        yield from placement.matching(report) if "mismatch" not in self._codes else ()
        yield from placement.enough_offloaded(report, self._share) if self._share is not None else ()
        yield from placement.few_regions(report, self._regions) if self._regions is not None else ()
        yield from (breach for rule in required for breach in placement.required(report, *rule))
        yield from (breach for code in self._codes for breach in placement.denied(report, code))
        yield from costs.cycles(report, self._cycles) if self._cycles is not None else ()
        yield from costs.time(report, self._time) if self._time is not None else ()
        yield from (breach for pool, most in self._sizes for breach in costs.memory(report, pool, most))


def parse_sizes(max_memory: Mapping[str, int | str] | Iterable[str]) -> list[tuple[str, int]]:
    pools = _assignments(max_memory, "--max-memory", "POOL=SIZE, such as sram=256KiB")
    return [(pool.lower(), costs.parse_size(pool, size)) for pool, size in pools]


def _open(given: object) -> dict[str, Report]:
    """Each report, by its model's name in a folder."""
    if is_folder(given):
        return {name: load(path) for name, path in reports_in(str(given)).items()}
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

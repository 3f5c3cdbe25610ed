"""Budgets that a single report must keep."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase
from fractions import Fraction

from opmap.analysis import findings
from opmap.api import load
from opmap.compilers import COMPILERS
from opmap.errors import OpmapError
from opmap.graph import HOST
from opmap.reports.model import Operator, Report
from opmap.reports.naming import has_functions, name_operators
from opmap.wording import cite, count, printable

CODES = (*findings.CODES, *[code for compiler in COMPILERS for code in compiler.finding_codes])
_MOST_LINES = 20
_MOST_RUNS = 12


class BudgetError(OpmapError, AssertionError):
    """A report breaks budgets. `breaches` has a message for each, which names the operators."""

    def __init__(self, breaches: list[str]) -> None:
        super().__init__("\n".join(breaches))
        self.breaches = breaches


def check(
    report: object,
    *,
    min_offloaded: float | None = None,
    max_regions: int | None = None,
    require: Mapping[str, str] | Iterable[str] = (),
    deny: Iterable[str] = (),
) -> None:
    """Raise BudgetError, which is an AssertionError, unless a Report or a saved one keeps every budget.

    `min_offloaded` is a percentage of the operators that were not removed. `require` maps kinds of operator, which may
    hold `*`, to targets; or lists them as `OP=TARGET`. `deny` holds codes of findings. Bad budgets raise OpmapError.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    rules = list(require.items()) if isinstance(require, Mapping) else [_rule(text) for text in _several(require)]
    codes = _several(deny)
    if min_offloaded is None and max_regions is None and not rules and not codes:
        raise OpmapError("no budget to check; give --min-offloaded, --max-regions, --require or --deny")
    if min_offloaded is not None and not 0 <= min_offloaded <= 100:
        raise OpmapError(f"--min-offloaded {min_offloaded:g}: expected a percentage from 0 to 100")
    if max_regions is not None and max_regions < 0:
        raise OpmapError(f"--max-regions {max_regions}: expected 0 or more")
    if strange := [code for code in codes if code not in CODES]:
        raise OpmapError(f"--deny {strange[0]}: no such finding; choose from {', '.join(CODES)}")
    opened = report if isinstance(report, Report) else load(report)
    breaches = [
        *(_offloaded(opened, min_offloaded) if min_offloaded is not None else ()),
        *(_regions(opened, max_regions) if max_regions is not None else ()),
        *(breach for op, target in rules for breach in _required(opened, op, target)),
        *(breach for code in codes for breach in _denied(opened, code)),
    ]
    if breaches:
        raise BudgetError(breaches)


def _several(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given))


def _rule(text: str) -> tuple[str, str]:
    op, _, target = (part.strip() for part in text.rpartition("="))
    if not op or not target:
        raise OpmapError(f"--require {text}: expected OP=TARGET, such as qnn.conv2d=ethos-u")
    return op, target


def _offloaded(report: Report, least: float) -> Iterator[str]:
    running = [operator for operator in report.operators if operator.status != "removed"]
    behind = [operator for operator in running if operator.status != "offloaded"]
    offloaded = len(running) - len(behind)
    if 100 * offloaded < Fraction(str(least)) * len(running):
        share = 10_000 * offloaded // len(running) / 100  # rounded down, so that it never seems to reach the budget
        heading = (
            f"--min-offloaded {least:g}: {share:g}% is offloaded ({offloaded:,} of {len(running):,}); these are not"
        )
        yield _breach(heading, _by_kind(report, behind))


def _regions(report: Report, most: int) -> Iterator[str]:
    if len(report.regions) <= most:
        return
    members: dict[str | None, list[Operator]] = {}
    for operator in report.operators:
        for placement in operator.placements:
            members.setdefault(placement.region, []).append(operator)
    qualified = has_functions(report)
    splitting = [finding.message for finding in report.findings if finding.code == "host-island"]
    regions = [
        f"{region.name}: {name_operators(members.get(region.name, ()), _MOST_RUNS, qualified) or 'no known operator'}"
        for region in report.regions
    ]
    shares = ", ".join(f"{n:,} {target}" for target, n in Counter(region.target for region in report.regions).items())
    yield _breach(f"--max-regions {most}: {count(len(regions), 'region')} ({shares})", regions, splitting)


def _required(report: Report, op: str, target: str) -> Iterator[str]:
    kinds = {operator.op for operator in report.operators}
    chosen = {op} if op in kinds else {kind for kind in kinds if fnmatchcase(kind, op)}
    if not chosen:
        # A gate that passes for a typing error would guard nothing.
        close = sorted(kind for kind in kinds if op.lower() in kind.lower()) or get_close_matches(op, sorted(kinds), 1)
        raise OpmapError(
            f"--require {op}={target}: the model has no {op}" + (f"; did you mean {close[0]}?" if close else "")
        )
    astray = [
        operator
        for operator in report.operators
        if operator.op in chosen
        and (
            operator.status == "unknown"
            or any(p.target != target and not (target == HOST and report.is_host(p)) for p in operator.placements)
        )
    ]
    if astray:
        yield _breach(f"--require {op}={target}: {count(len(astray), 'operator')} elsewhere", _by_kind(report, astray))


def _denied(report: Report, code: str) -> Iterator[str]:
    if messages := [finding.message for finding in report.findings if finding.code == code]:
        yield _breach(f"--deny {code}: {count(len(messages), 'finding')}", messages)


def _by_kind(report: Report, operators: list[Operator]) -> list[str]:
    """A line for each kind of operator in each place, with the first one's reason."""
    kinds: dict[tuple[str, str], list[Operator]] = {}
    for operator in operators:
        places = " and ".join({placement.target: None for placement in operator.placements})
        kinds.setdefault((operator.op, f"on {places}" if places else "with an unknown target"), []).append(operator)
    lines, qualified = [], has_functions(report)
    for (op, place), same in kinds.items():
        line = f"{op} {name_operators(same, _MOST_RUNS, qualified)} {place}"
        if reason := same[0].reason:
            whose = "" if all(other.reason == reason for other in same) else f"for {cite(same[0].id)}, "
            line += f" ({whose}{reason.kind}: {reason.text})"
        lines.append(line)
    return lines


def _breach(heading: str, *lists: list[str]) -> str:
    lines = [heading]
    for details in lists:
        lines += details[:_MOST_LINES]
        if len(details) > _MOST_LINES:
            lines.append(f"and {len(details) - _MOST_LINES:,} more")
    return "\n  ".join(map(printable, lines))

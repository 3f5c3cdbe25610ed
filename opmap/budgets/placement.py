"""Budgets on where operators are. Each yields a message if it is broken, which names the operators."""

from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from fractions import Fraction

from opmap.diffing.builds import mismatches, with_unknown_regions
from opmap.errors import OpmapError
from opmap.graph import HOST
from opmap.reports.labels import region_labels
from opmap.reports.model import Operator, Report
from opmap.reports.naming import has_functions, name_operators
from opmap.wording import cite, count, printable

_MOST_LINES = 20
_MOST_RUNS = 12


def matching(report: Report) -> Iterator[str]:
    """No budget holds for a pair of files that contradict each other."""
    if messages := mismatches(report):
        yield breach("mismatch: the source and the compiled model do not match, so no budget can be trusted", messages)


def enough_offloaded(report: Report, least: float) -> Iterator[str]:
    running = [operator for operator in report.operators if operator.status != "removed"]
    behind = [operator for operator in running if operator.status != "offloaded"]
    offloaded = len(running) - len(behind)
    if 100 * offloaded < Fraction(str(least)) * len(running):
        share = 10_000 * offloaded // len(running) / 100  # rounded down, so that it never seems to reach the budget
        heading = (
            f"--min-offloaded {least:g}: {share:g}% is offloaded ({offloaded:,} of {len(running):,}); these are not"
        )
        yield breach(heading, _by_kind(report, behind))


def few_regions(report: Report, most: int) -> Iterator[str]:
    if len(report.regions) <= most:
        if targets := with_unknown_regions(report):
            raise OpmapError(f"--max-regions: the report does not know {targets[0]}'s regions")
        return
    members: dict[str | None, list[Operator]] = {}
    for operator in report.operators:
        for placement in operator.placements:
            members.setdefault(placement.region, []).append(operator)
    qualified, labels = has_functions(report), region_labels(report)
    regions = [
        f"{labels.get(region.name, region.name)}: "
        + (name_operators(members.get(region.name, ()), _MOST_RUNS, qualified) or "no known operator")
        for region in report.regions
    ]
    shares = ", ".join(f"{n:,} {target}" for target, n in Counter(region.target for region in report.regions).items())
    yield breach(
        f"--max-regions {most}: {count(len(regions), 'region')} ({shares})", regions, _findings(report, "host-island")
    )


def choose_kinds(kinds: set[str], op: str, target: str) -> set[str]:
    """Those that --require names. A gate that passed for a typing error would guard nothing."""
    if chosen := {op} if op in kinds else {kind for kind in kinds if fnmatchcase(kind, op)}:
        return chosen
    close = sorted(kind for kind in kinds if op.lower() in kind.lower()) or get_close_matches(op, sorted(kinds), 1)
    raise OpmapError(
        f"--require {op}={target}: the model has no {op}" + (f"; did you mean {close[0]}?" if close else "")
    )


def required(report: Report, op: str, chosen: set[str], target: str) -> Iterator[str]:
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
        yield breach(f"--require {op}={target}: {count(len(astray), 'operator')} elsewhere", _by_kind(report, astray))


def denied(report: Report, code: str) -> Iterator[str]:
    if messages := _findings(report, code):
        yield breach(f"--deny {code}: {count(len(messages), 'finding')}", messages)


def _findings(report: Report, code: str) -> list[str]:
    return [finding.message for finding in report.findings if code in (finding.code, *finding.also)]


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


def breach(heading: str, *lists: list[str]) -> str:
    lines = [heading]
    for details in lists:
        lines += details[:_MOST_LINES]
        if len(details) > _MOST_LINES:
            lines.append(f"and {len(details) - _MOST_LINES:,} more")
    return "\n  ".join(map(printable, lines))

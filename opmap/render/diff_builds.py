"""The totals of several builds side by side, for `opmap compare`. The builds need no common format."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct

from opmap.diffing.builds import mismatches, spell_clock, with_unknown_regions
from opmap.diffing.costs import CYCLES, basis, costs_of, spell
from opmap.diffing.model import Unit
from opmap.render.diff_text import columns
from opmap.render.markdown import escape, table
from opmap.render.summary import ESTIMATES
from opmap.reports.codec import indented_json
from opmap.reports.model import SCHEMA_VERSION, Build, Report
from opmap.reports.totals import Total, totals
from opmap.wording import percent, printable_lines, quantity, shorten, size

_MOST_KINDS = 12
_WITHOUT_HOST = "The compiler's cycles and time leave out the operators on the host."


class _Figure(Struct):
    name: str
    unit: Unit
    value: float


class _Summary(Struct):
    """One build, as in the JSON."""

    name: str
    format: str
    build: Build
    clock: str | None
    targets: list[Total]
    regions: int | None
    costs: list[_Figure]
    on_host: dict[str, int]  # how many of each kind of operator, the commonest first
    mismatches: list[str]

    def sum(self, figure: str, *statuses: str) -> int:
        return sum(getattr(total, figure) or 0 for total in self.targets if total.status in statuses)


def render_builds(reports: dict[str, Report], form: str) -> str:
    builds = [_summarise(name, report) for name, report in reports.items()]
    if form == "json":
        return indented_json({"schema_version": SCHEMA_VERSION, "builds": builds})
    heading, rows = ["", *reports], _rows(builds)
    left = [(build.name, _on_host(build)) for build in builds]
    is_partial = any(build.on_host and cost.name == CYCLES for build in builds for cost in build.costs)
    notes = [ESTIMATES, _WITHOUT_HOST] if is_partial else [ESTIMATES]
    notes += [f"{build.name} has a mismatch: {message}" for build in builds for message in build.mismatches]
    if form == "markdown":
        lines = table(list(map(escape, heading)), ([escape(cell) for cell in row] for row in rows), figures=True)
        lines += ["", escape(" ".join(notes)), "", "**On the host**", ""]
        return "\n".join([*lines, *(f"- {escape(name)}: {escape(kinds)}" for name, kinds in left)]) + "\n"
    lines = [*columns([heading, *rows]), *notes, "", "On the host:", *(f"  {line}" for line in columns(left))]
    return printable_lines(lines)


def _summarise(name: str, report: Report) -> _Summary:
    return _Summary(
        name,
        report.format,
        report.build or Build(),
        spell_clock(report),
        totals(report),
        None if with_unknown_regions(report) else len(report.regions),
        [_Figure(*key, value) for key, value in costs_of(report).items()],
        dict(Counter(operator.op for operator in report.operators if operator.status == "host").most_common()),
        mismatches(report),
    )


def _rows(builds: list[_Summary]) -> list[list[str]]:
    """A row a figure that any build has. An option has one only if the builds differ in it."""
    rows = []

    def add(title: str, cell: Callable[[_Summary], str | None], if_equal: bool = True) -> None:
        cells = [cell(build) for build in builds]
        if any(cells) and (if_equal or len(set(cells)) > 1):
            rows.append([title, *[shorten(text or "-") for text in cells]])

    add("format", lambda each: each.format, if_equal=False)
    add("model", lambda each: each.build.model)
    add("compiler", lambda each: each.build.compiler)
    add("target", lambda each: each.build.target)
    add("clock", lambda each: each.clock, if_equal=False)
    options = [{name: value or "set" for name, value in each.build.options.items()} for each in builds]
    rows += [row for row in _by_name(options) if len(set(row[1:])) > 1]
    add("operators", lambda each: f"{sum(total.operators for total in each.targets):,}")
    add("offloaded", lambda each: _share(each, "operators", "{:,}".format))
    add("on the host", lambda each: f"{each.sum('operators', 'host'):,}")
    add("unknown", lambda each: f"{number:,}" if (number := each.sum("operators", "unknown")) else None)
    add("regions", lambda each: "unknown" if each.regions is None else f"{each.regions:,}")
    add("MACs offloaded", _macs)
    add("boundary", _boundary)
    costs = [{f"{c.name} ({basis(c.name)})": spell(c.value, c.unit) for c in each.costs} for each in builds]
    return rows + _by_name(costs)


def _by_name(builds: list[dict[str, str]]) -> list[list[str]]:
    names = {name: None for cells in builds for name in cells}
    return [[name, *[shorten(cells.get(name, "-")) for cells in builds]] for name in names]


def _share(build: _Summary, figure: str, words: Callable[[int], str]) -> str:
    offloaded = build.sum(figure, "offloaded")
    return f"{words(offloaded)} ({percent(offloaded, offloaded + build.sum(figure, 'host', 'unknown'))})"


def _macs(build: _Summary) -> str:
    is_known = not build.sum("unknown_macs", "offloaded", "host", "unknown")
    return _share(build, "macs", quantity) if is_known else "unknown"


def _boundary(build: _Summary) -> str:
    is_known = build.regions is not None and all(total.boundary_bytes is not None for total in build.targets)
    return size(build.sum("boundary_bytes", "offloaded") if is_known else None)


def _on_host(build: _Summary) -> str:
    kinds = list(build.on_host.items())
    rest = sum(number for _, number in kinds[_MOST_KINDS:])
    listed = ", ".join(f"{number:,} {op}" for op, number in kinds[:_MOST_KINDS])
    return f"{listed} and {rest:,} more" if rest else listed or "nothing"

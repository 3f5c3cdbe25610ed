"""How much of a report to show, and how to arrange it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from opmap.errors import OpmapError
from opmap.reports.labels import region_labels
from opmap.reports.measures import Measure, measures, sram_in_use
from opmap.reports.model import Report
from opmap.reports.roles import Role, roles
from opmap.reports.selection import select
from opmap.reports.times import Times

# The formats that take a view. Their modules have `render(Shown) -> str`; the others' have `render(Report) -> str`.
LISTINGS = ("text", "terminal", "csv", "markdown", "tvmc")


class View(NamedTuple):
    """The options of `opmap report`. `only` holds targets, statuses, operator types and layers."""

    only: frozenset[str] = frozenset()
    summary: bool = False
    by: str | None = None
    sort: str | None = None

    def check(self, name: str) -> None:
        """Refuse what the format of this name cannot show."""
        for option, value, known in (("by", self.by, ("layer", "kind")), ("sort", self.sort, ("time", "memory"))):
            if value is not None and value not in known:
                raise OpmapError(f"--{option} {value}: choose from {', '.join(known)}")
        if name not in LISTINGS and self != WHOLE:
            raise OpmapError(f"--only, --summary, --by and --sort are for text, csv and markdown; {name} is whole")
        if name == "tvmc" and (self.by or self.sort):
            raise OpmapError("--by and --sort are for text, csv and markdown; tvmc's layout is fixed")


WHOLE = View()


@dataclass
class Shown:
    """A report under a view, with what the parts of a rendering share."""

    report: Report
    view: View = WHOLE

    def __post_init__(self) -> None:
        everything = range(len(self.report.operators))
        self.indices = sorted(select(self.report, self.view.only)) if self.view.only else everything
        if self.view.sort == "memory" and not any(operator.sram for operator in self.report.operators):
            raise OpmapError(
                "--sort memory: the report has no SRAM by operator; for an Ethos-U, use `opmap compile`, "
                "`opmap run`, or give Vela's debug database with --log"
            )

    @cached_property
    def roles(self) -> list[Role]:
        return roles(self.report)

    @cached_property
    def totalled(self) -> Report:
        """The report to take totals from. By layer and by kind, constants and quantise/dequantise pairs count apart."""
        if not self.view.by:
            return self.report
        roled = zip(self.report.operators, self.roles, strict=True)
        return replace(self.report, operators=[operator for operator, role in roled if role == "operator"])

    @cached_property
    def labels(self) -> dict[str, str]:
        return region_labels(self.report)

    @cached_property
    def times(self) -> Times:
        return Times(self.report, self.roles if self.report.timings else [])

    @cached_property
    def measures(self) -> list[Measure]:
        """The one to sort by comes first."""
        found = measures(self.report, self.times)
        return [sram_in_use(self.report), *found] if self.view.sort == "memory" else found

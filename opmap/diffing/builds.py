"""What differs in how two reports were built, and what one of them does not know."""

from opmap.diffing.model import Edit
from opmap.reports.model import Build, Report
from opmap.reports.options import is_hidden

STALE = "the new source and compiled model do not match; rebuild the model"


def build_edits(old: Report, new: Report) -> list[Edit]:
    """List the differences between two builds' settings. One that only one report records is no difference."""
    first, second = old.build or Build(), new.build or Build()
    found = [Edit("compiler", first.compiler, second.compiler), Edit("target", first.target, second.target)]
    found.append(Edit("clock", spell_clock(old), spell_clock(new)))
    found += [Edit(f"opset {name}", str(old.opsets.get(name, "")), str(to)) for name, to in new.opsets.items()]
    found = [edit for edit in found if edit.old and edit.new]
    if first.compiler and second.compiler:
        for name in first.options | second.options:
            if _may_be_omitted(name, first, second) or _may_be_omitted(name, second, first):
                continue
            values = (side.options[name] or "set" if name in side.options else None for side in (first, second))
            found.append(Edit(name, *values))
    return [edit for edit in found if edit.old != edit.new]


def clock(report: Report) -> float | None:
    """The accelerator's, in MHz."""
    estimate = report.estimate
    return estimate.cycles / estimate.microseconds if estimate and estimate.cycles and estimate.microseconds else None


def spell_clock(report: Report) -> str | None:
    return f"{rate:,.6g} MHz" if (rate := clock(report)) else None


def other_clock(old: Report, new: Report) -> bool:
    """Whether both clocks are known, and differ."""
    return len({spell_clock(old), spell_clock(new)} - {None}) == 2


def has_unknown_clocks(old: Report, new: Report) -> bool:
    """Whether the builds are for different targets, and a report does not give its clock."""
    targets = {report.build.target for report in (old, new) if report.build} - {None}
    return len(targets) == 2 and not (clock(old) and clock(new))


def _may_be_omitted(option: str, build: Build, other: Build) -> bool:
    """Whether a build may have had an option that its report lacks: reports once left out any value with a `/`."""
    is_partial = other.all_options and not build.all_options
    return is_partial and option not in build.options and is_hidden(other.options[option])


def mismatches(report: Report) -> list[str]:
    return [finding.message for finding in report.findings if finding.code == "mismatch"]


def unlisted_functions(old: Report, new: Report) -> set[str]:
    """The new report's functions that the old one would not list, even if its model had them.

    In a format with operator sets, a report that does not record them does not list the bodies of calls either.
    """
    if old.opsets or not new.opsets:
        return set()
    return {operator.function for operator in new.operators} - {operator.function for operator in old.operators}


def with_unknown_regions(report: Report) -> list[str]:
    """The targets on which only a log, a profile or a listing places operators, without showing any region."""
    offloaded = [operator for operator in report.operators if operator.status == "offloaded"]
    known = {region.target for region in report.regions}
    known.update(report.target_of(operator) for operator in offloaded if operator.counterparts)
    return [target for target in dict.fromkeys(map(report.target_of, offloaded)) if target not in known]

"""What built a model and what it costs in time and memory, as labelled lines. Each says what kind of figure it is."""

from collections.abc import Iterator

from opmap.render.listing import kernel_name
from opmap.render.memory import memory_lines
from opmap.render.places import name_in_layer, within
from opmap.reports.labels import region_labels
from opmap.reports.model import UNATTRIBUTED, Report, Timing
from opmap.reports.naming import has_functions, name_operators
from opmap.reports.roles import Role, roles
from opmap.reports.times import spell_time, time_by_target, total_time, working_members
from opmap.reports.totals import totals
from opmap.wording import count, duration, percent, quantity, shorten

_COSTLIEST = 3

Line = tuple[str, str]


def build_title(report: Report) -> str | None:
    """`kws, Vela 5.2.0 for ethos-u55-128 (memory-mode=Shared_Sram)`."""
    if not (build := report.build):
        return None
    how = " for ".join(filter(None, (build.compiler, build.target)))
    options = ", ".join(f"{name}={value}" if value else name for name, value in build.options.items())
    return ", ".join(filter(None, (build.model, how))) + (f" ({shorten(options, 200)})" if options else "")


def run_costs(report: Report) -> list[Line]:
    return [*_measured(report), *_cycles(report), *memory_lines(report)]


def _measured(report: Report) -> Iterator[Line]:
    if not report.timings:
        return
    targets = time_by_target(report)
    whole = total_time(report)
    kernels = [timing for timing in report.timings if timing.target != UNATTRIBUTED]

    def share(value: float) -> str:
        return f"{spell_time(report, value)} ({percent(value, whole)})"

    labels = {timing.target: timing.name for timing in report.timings if timing.target == UNATTRIBUTED}
    text = f"{spell_time(report, whole)}: " + ", ".join(
        f"{labels.get(key, key)} {share(time)}" for key, time in targets.items()
    )
    if unexplained := sum(timing.duration for timing in kernels if not timing.indices):
        text += f"; {share(unexplained)} is in kernels that no source operator explains"
    yield f"time (measured{', ' + count(report.runs, 'run') if report.runs else ''})", text
    kinds = roles(report)
    for timing in sorted(kernels, key=lambda timing: -timing.duration)[:_COSTLIEST]:
        yield "", f"{share(timing.duration)} on {timing.target}: {_kernel(report, timing, kinds)}"


def _kernel(report: Report, timing: Timing, kinds: list[Role]) -> str:
    members = [report.operators[index] for index in working_members(timing, kinds)]
    if len(members) == 1:
        return name_in_layer(report, members[0])
    name = kernel_name(report, region_labels(report), timing)
    if not members:
        return name
    return f"{name}, which is {name_operators(members, 2, has_functions(report))}{within(report, members)}"


def _cycles(report: Report) -> Iterator[Line]:
    targets = {total.target: total.cycles for total in totals(report) if total.cycles is not None}
    whole = report.estimate.cycles if report.estimate else sum(targets.values())
    if not whole:
        return
    text = ", ".join(f"{target} {quantity(cycles)}" for target, cycles in targets.items())
    if len(targets) < 2:
        text = " ".join([*targets, quantity(whole)])
    if report.estimate and report.estimate.microseconds is not None:
        text += f", {duration(report.estimate.microseconds)}"
    if any(operator.status == "host" for operator in report.operators):
        text += "; the host's operators are not included"
    yield "cycles (the compiler's estimate)", text
    counted = [operator for operator in report.operators if operator.cycles]
    for operator in sorted(counted, key=lambda operator: -(operator.cycles or 0))[:_COSTLIEST]:
        use = "" if operator.utilisation is None else f" at {percent(operator.utilisation, 100)} MAC utilisation"
        share = percent(operator.cycles or 0, whole)
        yield "", f"{quantity(operator.cycles)} ({share}){use}: {name_in_layer(report, operator)}"

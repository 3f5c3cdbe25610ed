"""Budgets on time, cycles and memory. One whose figure the report lacks is an error, as passing would prove nothing."""

import re
from collections.abc import Iterator
from fractions import Fraction

from opmap.budgets.placement import breach
from opmap.diffing.costs import CYCLES, ESTIMATED_TIME, HOW_TO_GET, TIME, basis, costs_of, spell
from opmap.diffing.memory import host_weights, weights_pool
from opmap.diffing.model import Unit
from opmap.diffing.speed import SLOW_HOST, HostWork, host_work, unestimated_work
from opmap.errors import OpmapError
from opmap.reports.labels import region_labels
from opmap.reports.model import UNATTRIBUTED, Operator, Report
from opmap.reports.naming import has_functions, name_operator, name_operators
from opmap.reports.peaks import fixed_bytes, name_step, peak_operators, spell_parts
from opmap.wording import quantity

_AMOUNT = re.compile(r"(\d{1,20}(?:\.\d{1,9})?)\s*([a-zA-Z]*)")
_BYTES = {"": 1, "B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_CYCLES = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9}
_COSTLIEST = 5


def parse_cycles(given: int | str) -> int:
    return _amount(given, _CYCLES, f"--max-cycles {given}: expected a number, such as 250000, 250k or 1.5M")


def parse_size(pool: str, given: int | str) -> int:
    return _amount(given, _BYTES, f"--max-memory {pool}={given}: expected a size, such as 65536, 64KiB or 2MiB")


def _amount(given: int | str, units: dict[str, int], complaint: str) -> int:
    found = _AMOUNT.fullmatch(str(given).strip().replace("_", ""))
    if not found or found[2] not in units:
        raise OpmapError(complaint)
    return int(Fraction(found[1]) * units[found[2]])


def cycles(report: Report, most: int) -> Iterator[str]:
    """Each MAC on the host counts as a cycle, so that a layer which leaves the accelerator cannot keep the budget."""
    if (used := costs_of(report).get((CYCLES, "cycles"))) is None:
        raise OpmapError(f"--max-cycles: the report has no cycles; {HOW_TO_GET['speed']}")
    if used > most:
        yield _over(f"--max-cycles {most}", CYCLES, used, most, "cycles", _costliest(report, "cycles", "cycles"))
    else:
        work = HostWork(report, {index: report.operators[index].macs for index in host_work(report).operations})
        if work.unknown or used + work.known > most:
            yield _no_room_for_host(f"--max-cycles {most}", work, spell(most - used, "cycles") + " cycles")
        elif (rest := unestimated_work(report)).unknown or used + work.known + rest.known > most:
            spare = spell(most - used - work.known, "cycles") + " cycles"
            yield _no_room_for_host(f"--max-cycles {most}", rest, spare, is_offloaded=True)


def time(report: Report, milliseconds: float) -> Iterator[str]:
    """The measured time, or else the compiler's estimate."""
    costs, most, budget = costs_of(report), round(1000 * milliseconds, 6), f"--max-time {milliseconds:g}"
    name = TIME if report.timings else ESTIMATED_TIME
    if (used := costs.get((name, "microseconds"))) is None:
        advice = "its profile counts ticks; make it with --tick-rate" if report.timings else HOW_TO_GET["speed"]
        raise OpmapError(f"--max-time: the report has no time; {advice}")
    if used > most:
        details = _slowest_kernels(report) or _costliest(report, "cycles", "cycles")
        yield _over(budget, name, used, most, "microseconds", details)
    elif report.estimate and used and not report.timings:
        work, spare = host_work(report), most - used
        if work.unknown or work.cycles(SLOW_HOST) > spare * report.estimate.cycles / used:
            yield _no_room_for_host(budget, work, spell(spare, "microseconds"))
    elif untimed := _untimed(report):
        names = name_operators(untimed, 3, has_functions(report))
        raise OpmapError(f"--max-time: the report's time leaves out {names}; measure them too")


def _untimed(report: Report) -> list[Operator]:
    """The operators with MACs whose time is neither in a kernel's nor in a total for the inference."""
    if report.inference_time is not None or not report.timings or not all(each.indices for each in report.timings):
        return []
    timed = {index for timing in report.timings for index in timing.indices}
    return [
        operator
        for index, operator in enumerate(report.operators)
        if operator.macs != 0 and operator.status != "removed" and index not in timed
    ]


def _no_room_for_host(budget: str, work: HostWork, spare: str, is_offloaded: bool = False) -> str:
    amount = "work of unknown size" if work.unknown else f"{quantity(work.known)} operations"
    largest = work.unknown or sorted(work.operations, key=lambda index: -(work.operations[index] or 0))
    owner, remedy = ("accelerator", "") if is_offloaded else ("host", "offload them, or ")
    return breach(
        f"{budget}: the compiler's estimate leaves out the {owner}'s {amount}, which may not fit in the {spare} that "
        f"remain; {remedy}use --max-time on a report with a --profile",
        [work.name([index]) for index in largest[:_COSTLIEST]],
    )


def memory(report: Report, pool: str, most: int) -> Iterator[str]:
    if (used := report.memory.get(pool)) is None:
        known = f"it has {', '.join(report.memory)}" if report.memory else HOW_TO_GET["memory"]
        raise OpmapError(f"--max-memory: the report has no figure for {pool}; {known}")
    if used > most:
        yield _over(f"--max-memory {pool}={most}", pool, used, most, "bytes", _too_full(report, pool, most))
    elif pool == weights_pool(report) and used + (weights := host_weights(report)) > most:
        parts = f"{spell(used, 'bytes')} ({basis(pool)}) and {spell(weights, 'bytes')} of the host's weights"
        yield f"--max-memory {pool}={most}: {pool} {parts}, {spell(used + weights - most, 'bytes')} too much"


def memory_used(report: Report, pool: str) -> int:
    """What a budget holds against a pool. The compiler's figure leaves out the weights of the host's operators."""
    return report.memory[pool] + (host_weights(report) if pool == weights_pool(report) else 0)


def _too_full(report: Report, pool: str, most: int) -> list[str]:
    """What fills the pool at its peak, and the other operators that do not fit either."""
    if pool not in report.allocations:
        return _costliest(report, "sram", "bytes", most) if pool == "sram" else []
    allocation, peak = report.allocations[pool], peak_operators(report, pool)
    room = most - fixed_bytes(report, pool)
    over = {index for step in allocation.steps if step.bytes > room > 0 for index in step.indices}.difference(peak)
    others = name_operators([report.operators[at] for at in sorted(over)], _COSTLIEST, has_functions(report))
    parts = spell_parts(report, pool, _COSTLIEST)
    return [f"it peaks at {name_step(report, peak)}", *parts, *[f"it is also too small for {others}"] * bool(over)]


def _over(budget: str, name: str, used: float, most: float, unit: Unit, details: list[str]) -> str:
    excess = spell(used - most, unit, exactly=unit == "microseconds" and used - most < 0.1)
    return breach(f"{budget}: {name} {spell(used, unit)} ({basis(name)}), {excess} too much", details)


def _costliest(report: Report, figure: str, unit: Unit, above: int = 0) -> list[str]:
    counted = [(value, operator) for operator in report.operators if (value := getattr(operator, figure) or 0) > above]
    qualified, noun = has_functions(report), " cycles" * (unit == "cycles")
    return [
        f"{spell(value, unit)}{noun}: {name_operator(operator, qualified)}"
        for value, operator in sorted(counted, key=lambda item: -item[0])[:_COSTLIEST]
    ]


def _slowest_kernels(report: Report) -> list[str]:
    labels, qualified = region_labels(report), has_functions(report)
    return [
        f"{spell(timing.duration, 'microseconds')} {timing.name}"
        if timing.target == UNATTRIBUTED
        else f"{spell(timing.duration, 'microseconds')} on {timing.target}: {labels.get(timing.name, timing.name)} "
        f"({name_operators([report.operators[at] for at in timing.indices], 3, qualified) or 'no source operator'})"
        for timing in sorted(report.timings, key=lambda timing: -timing.duration)[:_COSTLIEST]
    ]

"""All that a report knows about one operator, with its trail through the compiler's passes."""

from collections import Counter

from opmap.render.listing import describe, explain
from opmap.reports.figures import figures_of
from opmap.reports.model import Operator, Report
from opmap.reports.selection import find_traced
from opmap.reports.times import spell_time
from opmap.wording import printable, quantity


def render_trace(report: Report, wanted: str) -> str:
    times: dict[int, list[str]] = {}  # by the `id` of an operator
    for timing in report.timings:
        shared = f", for all {len(timing.indices):,} operators of {timing.name}" if timing.indices[1:] else ""
        for index in timing.indices:
            words = f"{spell_time(report, timing.duration)} (measured){shared}"
            times.setdefault(id(report.operators[index]), []).append(words)
    is_tracked, found = any(operator.trail for operator in report.operators), find_traced(report, wanted)
    lines = [
        line
        for each in found
        for line in (*_facts(report, each, times.get(id(each), [])), "", *_trail(each, is_tracked))
    ]
    if not is_tracked:
        lines.append("This report does not record what each pass of the compiler did.")
    return "\n".join(map(printable, lines)).rstrip("\n") + "\n"


def _facts(report: Report, operator: Operator, times: list[str]) -> list[str]:
    facts = [
        ("function", operator.function),
        ("layer", operator.name),
        ("source", operator.location),
        ("status", operator.status + (f" (evidence: {operator.evidence})" if operator.evidence else "")),
        *(("placement", describe(placement)) for placement in operator.placements),
        ("folded into", operator.folded_into),
        ("note", operator.note),
        ("reason", explain(operator.reason) if operator.reason else None),
        *(("time", words) for words in times),
        ("MACs", f"{quantity(operator.macs)} (static estimate)" if operator.macs != 0 else None),
        *((figure.name, f"{words} ({figure.basis})") for figure, words in figures_of(operator)),
        *(("ends as", report.program[line].strip()) for line in operator.counterparts),
    ]
    return [operator.text, *(f"  {label:<12} {value}" for label, value in facts if value)]


def _trail(operator: Operator, is_tracked: bool) -> list[str]:
    if not operator.trail:
        return ["No pass changed it.", ""] if is_tracked else []
    width = max(len(step.compiler_pass) for step in operator.trail)
    lines = ["Passes that changed it:"]
    for step in operator.trail:
        forms = Counter(step.became or ["removed"])
        first, *rest = [form + f" ({times} times)" * (times > 1) for form, times in forms.items()]
        lines += [f"  {step.compiler_pass:<{width}} -> {first}", *(f"{'':<{width + 6}}{form}" for form in rest)]
    return [*lines, ""]

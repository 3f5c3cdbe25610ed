"""All that a report knows about one operator, with its trail through the compiler's passes."""

from collections import Counter

from opmap.render.listing import describe, explain
from opmap.reports.figures import figures_of
from opmap.reports.model import Operator, Report
from opmap.reports.naming import find_operators
from opmap.wording import printable, quantity


def render_trace(report: Report, wanted: str) -> str:
    found = find_operators(report, wanted)
    return "\n".join("".join(printable(line) + "\n" for line in _lines(report, operator)) for operator in found)


def _lines(report: Report, operator: Operator) -> list[str]:
    facts = [
        ("function", operator.function),
        ("layer", operator.name),
        ("source", operator.location),
        ("status", operator.status + (f" (evidence: {operator.evidence})" if operator.evidence else "")),
        *(("placement", describe(placement)) for placement in operator.placements),
        ("folded into", operator.folded_into),
        ("note", operator.note),
        ("reason", explain(operator.reason) if operator.reason else None),
        ("MACs", f"{quantity(operator.macs)} (static estimate)" if operator.macs != 0 else None),
        *((figure.name, f"{words} ({figure.basis})") for figure, words in figures_of(operator)),
        *(("ends as", report.program[line].strip()) for line in operator.counterparts),
    ]
    lines = [operator.text, *(f"  {label:<12} {value}" for label, value in facts if value), ""]
    if not operator.trail:
        tracked = any(other.trail for other in report.operators)
        return [
            *lines,
            "No pass changed it." if tracked else "This report holds no trails: they come from live tracking.",
        ]
    width = max(len(step.compiler_pass) for step in operator.trail)
    lines.append("Passes that changed it:")
    for step in operator.trail:
        forms = Counter(step.became or ["removed"])
        first, *rest = [form + f" ({times} times)" * (times > 1) for form, times in forms.items()]
        lines += [f"  {step.compiler_pass:<{width}} -> {first}", *(f"{'':<{width + 6}}{form}" for form in rest)]
    return lines

"""The result of `opmap check`."""

from opmap.render.markdown import LONGEST, escape, fitted
from opmap.wording import count, printable, shorten


def render_breaches(breaches: list[str], models: list[str], form: str) -> str:
    """`models` are those of a folder. A breach is a heading, then indented lines of detail."""
    named = f" by {count(len(models), 'model')}: {shorten(', '.join(models), 2000)}" if models else ""
    if not breaches:
        return (escape if form == "markdown" else printable)(f"passed: every budget is kept{named}") + "\n"
    if form == "text":
        return "".join(f"FAILED {breach}\n" for breach in breaches)
    lines = [
        f"  - {escape(line)}" if number else f"- **Failed**: {escape(line)}"
        for breach in breaches
        for number, line in enumerate(breach.split("\n  "))
    ]
    if sum(map(len, lines)) > LONGEST // 2:  # every broken budget matters more than any detail
        lines = [line for line in lines if line.startswith("-")]
    return "\n".join(fitted([f"**{count(len(breaches), 'budget')} broken**", "", *lines], LONGEST, "line")) + "\n"

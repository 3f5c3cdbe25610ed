"""`opmap diff`, `opmap check` and `opmap compare`."""

import re
from enum import Enum
from typing import Annotated, Any

import typer

import opmap
from opmap.cli.common import (
    OutputOption,
    abandon,
    app,
    check_output,
    deliver,
    is_terminal,
    warn,
)
from opmap.cli.help import Command
from opmap.cli.progress import progress
from opmap.cli.scopes import split_by_model
from opmap.loading import is_folder, reports_in
from opmap.render.results import DIFF_FORMATS, choose_format, render_result
from opmap.wording import path_ends


class Gate(str, Enum):
    regression = "regression"
    change = "change"


@app.command(
    cls=Command, epilog="Example: opmap diff baseline.json build.json --fail-on regression --max-slowdown 5 -o diff.md"
)
def diff(
    old: Annotated[
        str, typer.Argument(metavar="OLD", help="A saved report, a folder of them, or a tvmc --dump-offloads listing.")
    ],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The same, of the new build. - reads stdin.")],
    fail_on: Annotated[
        Gate | None,
        typer.Option(metavar="regression|change", help="Exit with status 1 on a regression, or on any change."),
    ] = None,
    max_slowdown: Annotated[
        str | None, typer.Option(metavar="PERCENT", help="Exit with status 1 if the model gets slower by more.")
    ] = None,
    max_memory_growth: Annotated[
        str | None, typer.Option(metavar="PERCENT", help="Exit with status 1 if any pool of memory grows by more.")
    ] = None,
    prefer: Annotated[
        str, typer.Option(metavar="T,T...", help="Targets, best first. A move to a better one is no regression.")
    ] = "",
    force: Annotated[bool, typer.Option("--force", help="Compare even models that seem unrelated.")] = False,
    by: Annotated[
        str | None, typer.Option(metavar="layer", help="Sum the changes up by layer, the largest first.")
    ] = None,
    chosen: Annotated[
        str | None, typer.Option("--format", metavar="F", help=f"One of {', '.join(DIFF_FORMATS)}.")
    ] = None,
    output: OutputOption = None,
) -> None:
    """Show how two builds differ in operators, time and memory."""
    name, folders = choose_format(chosen, output, DIFF_FORMATS), is_folder(old)
    if old == new == "-":
        raise opmap.OpmapError("only one of OLD and NEW can be standard input")
    if folders and name == "html":
        raise opmap.OpmapError("a page shows one model; give two reports, or choose text, markdown or json")
    check_output(output, _files([old, new]))
    slower, larger = _number("--max-slowdown", max_slowdown), _number("--max-memory-growth", max_memory_growth)
    with progress("Comparing"):
        result = opmap.diff(old, new, prefer=prefer, max_slowdown=slower, max_memory_growth=larger, force=force, by=by)
    abandon(result)
    deliver(render_result(result, name), output)
    failed = result.regressions if fail_on else result.breaches if (slower, larger) != (None, None) else []
    if fail_on is Gate.change:
        failed = [*(f"the builds differ: {difference}" for difference in result.differences), *failed]
    if failed:
        # A job's log must say why it failed, wherever the result went.
        for cause in () if name == "text" and is_terminal(output) and fail_on is not Gate.change else failed:
            warn(f"failed: {cause}")
        raise typer.Exit(1)


@app.command(
    cls=Command, epilog="Example: opmap check build.json --min-offloaded 90 --max-memory sram=256KiB --max-cycles 2M"
)
def check(
    report: Annotated[
        str, typer.Argument(metavar="REPORT", help="A saved report, or a folder of them. - reads stdin.")
    ],
    min_offloaded: Annotated[
        list[str] | None, typer.Option(metavar="PERCENT", help="The least share of operators that must be offloaded.")
    ] = None,
    max_regions: Annotated[
        list[str] | None, typer.Option(metavar="N", help="The most regions, over all targets.")
    ] = None,
    require: Annotated[
        list[str] | None, typer.Option(metavar="OP=TARGET", help="Every OP must run on TARGET. May be repeated.")
    ] = None,
    deny: Annotated[
        list[str] | None, typer.Option(metavar="FINDING", help="A finding, such as host-island. May be repeated.")
    ] = None,
    max_cycles: Annotated[
        list[str] | None,
        typer.Option(metavar="N", help="The most cycles that the compiler may estimate, such as 250k."),
    ] = None,
    max_time: Annotated[
        list[str] | None, typer.Option(metavar="MILLISECONDS", help="The most measured time, or else estimated time.")
    ] = None,
    max_memory: Annotated[
        list[str] | None,
        typer.Option(metavar="POOL=SIZE", help="Such as sram=256KiB, or kws:sram=64KiB. May be repeated."),
    ] = None,
    chosen: Annotated[str | None, typer.Option("--format", metavar="F", help="text or markdown.")] = None,
    output: OutputOption = None,
) -> None:
    """Exit with status 1 if a report breaks a budget, and say why.

    In a folder, a budget whose value starts with MODEL: is for that model alone, in place of the one for all.
    """
    from opmap.render.diff_budgets import render_breaches

    name, breaches = choose_format(chosen, output, ("text", "markdown")), []
    check_output(output, _files([report]))
    options = {
        "min_offloaded": min_offloaded,
        "max_regions": max_regions,
        "require": require,
        "deny": deny,
        "max_cycles": max_cycles,
        "max_time": max_time,
        "max_memory": max_memory,
    }
    models = list(reports_in(report)) if is_folder(report) else []
    for_all, by_model = split_by_model(options, models)
    try:
        opmap.check(report, **_typed(for_all), models={model: _typed(its) for model, its in by_model.items()})
    except opmap.BudgetError as error:
        breaches = error.breaches
    deliver(render_breaches(breaches, models if for_all else list(by_model), name), output)
    for breach in breaches if output and str(output) != "-" else ():
        warn(f"failed: {breach.splitlines()[0]}")
    raise typer.Exit(1 if breaches else 0)


@app.command(cls=Command, epilog="Example: opmap compare u55.json u65.json u85.json")
def compare(
    reports: Annotated[
        list[str], typer.Argument(metavar="REPORT...", help="Saved reports of any formats, or folders of them.")
    ],
    chosen: Annotated[str | None, typer.Option("--format", metavar="F", help="text, markdown or json.")] = None,
    output: OutputOption = None,
) -> None:
    """Set the totals of several builds side by side."""
    from opmap.render.diff_builds import render_builds

    name, files = choose_format(chosen, output, ("text", "markdown", "json")), _files(reports)
    check_output(output, files)
    if len(files) < 2:
        raise opmap.OpmapError("give two or more reports to compare; `opmap report` shows one")
    deliver(render_builds(dict(zip(_short_names(files), map(opmap.load, files), strict=True)), name), output)


def _short_names(files: list[str]) -> list[str]:
    names = path_ends([file.removesuffix(".gz").removesuffix(".json") for file in files])
    return names if len(set(names)) == len(files) else [f"{file} ({at})" for at, file in enumerate(files, 1)]


def _files(given: list[str]) -> list[str]:
    """With each folder replaced by its reports."""

    return [str(path) for each in given for path in (reports_in(each).values() if is_folder(each) else [each])]


def _typed(budgets: dict[str, Any]) -> dict[str, Any]:
    regions, time = budgets.get("max_regions"), _number("--max-time", budgets.get("max_time"), "ms", "milliseconds")
    if regions is not None and not re.fullmatch(r"[-+]?\d{1,18}", regions.strip()):
        raise opmap.OpmapError(f"--max-regions {regions}: expected a whole number")
    given = {"max_regions": regions and int(regions), "max_time": time}
    return budgets | {keyword: value for keyword, value in given.items() if value is not None}


def _number(flag: str, text: str | None, unit: str = "%", expected: str = "a percentage") -> float | None:
    try:
        return None if text is None else float(text.removesuffix(unit))
    except ValueError:
        raise opmap.OpmapError(f"{flag} {text}: expected {expected}") from None

"""`opmap report`."""

from typing import Annotated

import typer

import opmap
from opmap import render
from opmap.cli.common import (
    HostTargetOption,
    OutputOption,
    abandon,
    app,
    check_output,
    deliver,
    deliver_report,
    warn,
)
from opmap.cli.help import Command
from opmap.cli.progress import progress
from opmap.inputs import Input, open_input
from opmap.loading import is_graph
from opmap.render.results import choose_format
from opmap.render.trace import render_trace
from opmap.render.view import View
from opmap.reports.selection import split_names


@app.command(cls=Command, epilog="Example: opmap report model.tflite model_vela.tflite --log vela.log --by layer")
def report(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="The graph before partitioning, or a saved report. - reads stdin.")
    ],
    partitioned: Annotated[
        str | None,
        typer.Argument(metavar="[PARTITIONED]", help="The graph after partitioning, unless a log tells enough."),
    ] = None,
    log: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="A compiler's log or debug record. May be repeated.")
    ] = None,
    profile: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="A runtime's profile, for measured time. May be repeated.")
    ] = None,
    tick_rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="Ticks a second, for a profile that counts ticks.")
    ] = None,
    host_target: HostTargetOption = None,
    only: Annotated[
        str | None,
        typer.Option(metavar="WHAT", help="Show only these targets, statuses, operator types or layers: host,Conv."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="layer|kind", help="Sum up by layer, or by operator type and reason.")
    ] = None,
    sort: Annotated[
        str | None,
        typer.Option(metavar="time|memory", help="The costliest first: by time (else cycles, else MACs), or by SRAM."),
    ] = None,
    summary: Annotated[bool, typer.Option("--summary", help="Leave out the listing.")] = False,
    trace: Annotated[
        str | None, typer.Option(metavar="ID", help="Show all about one operator, or those of a type or layer.")
    ] = None,
    chosen: Annotated[
        str | None, typer.Option("--format", metavar="F", help=f"One of {', '.join(render.FORMATS)}.")
    ] = None,
    output: OutputOption = None,
    source_module: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Which module to read, if SOURCE holds several.")
    ] = None,
    partitioned_module: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Which module to read, if PARTITIONED holds several.")
    ] = None,
) -> None:
    """List every operator of SOURCE with the target that it went to."""
    name = choose_format(chosen, output, ("text",) if trace else render.FORMATS)
    view = View(frozenset(split_names(only or "")), summary, by, sort)
    view.check(name)
    check_output(output, [source, partitioned or source, *(log or ()), *(profile or ())], is_report=name == "json")
    with progress("Mapping operators"):
        given = source if partitioned else open_input(source, "source")
        if isinstance(given, Input) and not is_graph(given):
            result = opmap.load(given)
            if log or profile or tick_rate or host_target or source_module or partitioned_module:
                raise given.error("is a saved report; --log, --profile, --host-target and the like need the model")
        else:
            result = opmap.report(
                given,
                partitioned,
                profiles=profile or (),
                tick_rate=tick_rate,
                logs=log or (),
                host_target=host_target,
                source_module=source_module,
                partitioned_module=partitioned_module,
            )
    abandon(result)
    for warning in result.warnings:
        warn(f"warning: {warning}")
    if trace:
        deliver(render_trace(result, trace), output)
    else:
        deliver_report(result, name, output, view)

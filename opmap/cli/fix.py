"""`opmap fix`."""

from typing import Annotated

import typer

import opmap
from opmap.cli.common import app, deliver
from opmap.cli.help import Command
from opmap.cli.progress import StatusLine
from opmap.cli.signals import running_compilers
from opmap.render.results import choose_format, render_result

_EXAMPLE = "Example: opmap fix model.onnx --target qnn -o fixed.onnx -- soc_model=60"


@app.command(cls=Command, epilog=_EXAMPLE)
def fix(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="An ONNX or TFLite model. It is never modified.")],
    target: Annotated[str, typer.Option(metavar="T", help="As for compile, such as qnn or ethos-u55-128.")],
    options: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMPILER OPTIONS]", help="Passed to the compiler.")
    ] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="The fixed model; by default NAME.fixed.EXT.")
    ] = None,
    cut: Annotated[
        bool, typer.Option("--cut", help="Write the accelerator's part as FILE, and the host's parts beside it.")
    ] = False,
    max_memory: Annotated[
        list[str] | None,
        typer.Option(metavar="POOL=SIZE", help="Give up speed to fit, such as sram=256KiB. Exits with 1 if it cannot."),
    ] = None,
    chosen: Annotated[
        str, typer.Option("--format", metavar="text|json|markdown", help="How to print the result.")
    ] = "text",
) -> None:
    """Rewrite a model so that it offloads and computes the same."""
    choose_format(chosen, None, ("text", "json", "markdown"))
    status = StatusLine(in_logs=True)
    try:
        with running_compilers():
            result = opmap.fix(
                model,
                target,
                options=options or (),
                output=output,
                cut=cut,
                max_memory=max_memory or (),
                progress=status,
            )
    finally:
        status.show("")
    deliver(render_result(result, chosen))
    raise typer.Exit(1 if result.breaches else 0)

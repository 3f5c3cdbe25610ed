"""`opmap probe`."""

from pathlib import Path
from typing import Annotated

import typer

import opmap
from opmap.cli.common import app, deliver
from opmap.cli.help import Command
from opmap.cli.progress import StatusLine
from opmap.cli.signals import running_compilers
from opmap.render.results import choose_format, render_result

_EXAMPLE = "Example: opmap probe model.tflite --target ethos-u55-128 --save reproducers"


@app.command(cls=Command, epilog=_EXAMPLE)
def probe(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A TFLite or ONNX model. It is never modified.")],
    target: Annotated[str, typer.Option(metavar="T", help="Such as ethos-u55-128, xnnpack, qnn or openvino.")],
    options: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMPILER OPTIONS]", help="Passed to the compiler.")
    ] = None,
    operator: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Probe this operator, in place of each cause on the host. May be repeated."),
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Keep the refused, accepted and failing models, with made-up weights."),
    ] = None,
    chosen: Annotated[str, typer.Option("--format", metavar="text|json", help="How to print the result.")] = "text",
    trials: Annotated[int, typer.Option(metavar="N", min=1, help="The most trials for one operator.")] = 200,
    timeout: Annotated[
        int | None,
        typer.Option(metavar="SECONDS", min=1, help="For one trial; by default 20, plus twice the whole model's time."),
    ] = None,
) -> None:
    """Ask the compiler what it would accept, or why a build fails."""
    choose_format(chosen, None, ("text", "json"))
    status = StatusLine(in_logs=True)
    try:
        with running_compilers():
            found = opmap.probe(
                model,
                target,
                options=options or (),
                operators=operator or (),
                save=save,
                trials=trials,
                timeout=timeout,
                progress=status,
            )
    finally:
        status.show("")
    deliver(render_result(found, chosen))

"""`opmap probe`."""

import sys
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from shutil import get_terminal_size
from typing import Annotated

import typer

from opmap.cli.common import app, choose_format, deliver, progress, warn
from opmap.cli.help import Command
from opmap.reports.codec import indented_json
from opmap.wording import count, printable

_EXAMPLE = "Example: opmap probe model.tflite --target ethos-u55-128 --save reproducers"


class _StatusLine:
    """Progress on a terminal's standard error. It has no thread, as a spinner has, since the trials are forked."""

    def __init__(self) -> None:
        self._message, self._trials = "", 0

    def waiting(self, message: str) -> AbstractContextManager[None]:
        return progress(message, delay=0.3)

    def announce(self, message: str) -> None:
        self._message, self._trials = printable(message), 0
        self.show(self._message)

    def count_trial(self) -> None:
        self._trials += 1
        self.show(f"{self._message}: {count(self._trials, 'trial')}")

    def show(self, text: str) -> None:
        if sys.stderr and sys.stderr.isatty():
            width = get_terminal_size().columns - 1
            with suppress(OSError):
                print(f"\r{text[:width]:<{width}}", end="\r", file=sys.stderr, flush=True)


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
        typer.Option(metavar="FOLDER", help="Keep the refused and accepted one-operator models, with made-up weights."),
    ] = None,
    chosen: Annotated[str, typer.Option("--format", metavar="text|json", help="How to print the result.")] = "text",
    trials: Annotated[int, typer.Option(metavar="N", min=1, help="The most trials for one operator.")] = 200,
    timeout: Annotated[
        int | None,
        typer.Option(metavar="SECONDS", min=1, help="For one trial; by default 20, plus twice the whole model's time."),
    ] = None,
) -> None:
    """Ask the compiler what change would offload a refused operator."""
    from opmap.probing import session
    from opmap.probing.text import to_text
    from opmap.running.job import BuildError

    choose_format(chosen, None, ("text", "json"))
    status = _StatusLine()
    try:
        found = session.probe(
            session.Request(model, target, options or (), operator or (), save, trials, timeout), status
        )
    except BuildError as error:
        warn(f"error: {error}")
        raise typer.Exit(1) from None
    finally:
        status.show("")
    deliver(to_text(found) if chosen == "text" else indented_json(found))

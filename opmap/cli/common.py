"""What the commands share: the application, progress, and delivering a result."""

import errno
import gc
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from opmap import render
from opmap.errors import OpmapError
from opmap.outputs import write_file
from opmap.render.results import choose_format
from opmap.render.view import WHOLE, View
from opmap.replacing import check_result
from opmap.reports.codec import to_json
from opmap.reports.model import Report
from opmap.wording import printable

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _as_text(option: typer.CallbackParam, value: str | None) -> str | None:
    """Python passes bytes that it cannot decode on as surrogates, which no report can hold."""
    if value and value != value.encode(errors="replace").decode():
        raise OpmapError(f"{option.opts[0]}: the name is not valid UTF-8")
    return value


OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write to a file; its extension picks the format."),
]
HostTargetOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", callback=_as_text, help="What the host is (hexagon, cuda), when the graph does not say."
    ),
]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        deliver(f"opmap {version('opmap')}\n")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Show where each operator of a model went, why, and what changed since the last build."""


def warn(message: str) -> None:
    with suppress(OSError):
        print("opmap:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def check_output(output: Path | None, inputs: Iterable[str], *, is_report: bool = False) -> None:
    """Refuse a file that may not be written, before the work starts."""
    if output and not _is_stdout(output):
        check_result(output, inputs, is_report=is_report)


def is_terminal(output: Path | None = None) -> bool:
    """Whether a result sent to `output` is shown on a terminal."""
    return _is_stdout(output) and sys.stdout is not None and sys.stdout.isatty()


def _is_stdout(output: Path | None) -> bool:
    return output is None or str(output) == "-"


def deliver(text: str | bytearray, output: Path | None = None) -> None:
    """Write a result to a file or to standard output: as UTF-8, except to a terminal that cannot show it."""
    data = (
        text.encode(sys.stdout.encoding if is_terminal(output) else "utf-8", "replace")
        if isinstance(text, str)
        else text
    )
    if output and not _is_stdout(output):
        write_file(output, data)
        return
    if sys.stdout is None:
        raise OpmapError("standard output is closed")
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError as error:
        discard_output()
        # A reader that has had enough is no error, and must not change a gate's exit status.
        is_closed = isinstance(error, BrokenPipeError) or (sys.platform == "win32" and error.errno == errno.EINVAL)
        if not is_closed:
            raise OpmapError(f"standard output: cannot be written: {error.strerror}") from error


def discard_output() -> None:
    """After a failed write, or Python flushes again on exit, and fails."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def deliver_report(report: Report, chosen: str | None = None, output: Path | None = None, view: View = WHOLE) -> None:
    name = choose_format(chosen, output, render.FORMATS)
    if name == "text" and is_terminal(output):
        name = "terminal"
    # JSON is the largest by far, and is made as bytes.
    deliver(to_json(report) if (name, view) == ("json", WHOLE) else render.render(report, name, view), output)


def abandon(value: object) -> None:
    """Leave a large result to the operating system: freeing it piece by piece would only delay the exit."""
    cycle: list[object] = [value]
    cycle.append(cycle)
    gc.freeze()

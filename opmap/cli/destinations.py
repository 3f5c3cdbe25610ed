"""Where the reports of `opmap compile` and `opmap run` go."""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import opmap
from opmap.cli.common import deliver, deliver_report, warn
from opmap.compilers import COMPILERS
from opmap.errors import OpmapError
from opmap.outputs import check_destination, make_folder
from opmap.reports.model import Report
from opmap.wording import printable

if TYPE_CHECKING:
    from opmap.compilers.session import Outcome

CONSOLE = Path("-")


def as_folder(given: str | None) -> Path | None:
    """The folder that an option names, if it exists or ends with a slash. It is made if need be."""
    if not given or given == str(CONSOLE) or not (given.endswith(("/", os.sep)) or Path(given).is_dir()):
        return None
    make_folder(Path(given))
    return Path(given)


@dataclass
class Destinations:
    console: bool
    files: list[Path]
    folder: Path | None  # it gets one MODEL.json a model

    @classmethod
    def of(cls, printed: bool, report: str | None, dump: str | None, inputs: list[str]) -> "Destinations":
        """Refuse a file that cannot be written before the build starts, not after it."""
        folder = as_folder(report)
        paths = dict.fromkeys(Path(path) for path in (None if folder else report, dump) if path)
        files = [path for path in paths if path != CONSOLE]
        if dump and Path(dump) != CONSOLE:
            with suppress(OSError):  # tvmc makes the folder too; the check reports a failure
                Path(dump).parent.mkdir(parents=True, exist_ok=True)
        for path in files:
            check_destination(path, inputs)
        return cls(printed or CONSOLE in paths, files, folder)

    def __bool__(self) -> bool:
        return self.console or bool(self.files or self.folder)

    def saved_names(self) -> set[str] | None:
        return {path.stem for path in self.folder.glob("*.json")} if self.folder else None

    def deliver(self, outcome: "Outcome") -> None:
        """The compiler's output, the listings and the files; then the messages, last so that they are seen."""
        if outcome.log and sys.stderr:
            with suppress(OSError):
                print("\n".join(map(printable, outcome.log.expandtabs().splitlines())), file=sys.stderr)
        try:
            if self.console:
                _list(outcome)
            else:
                outcome.messages[:0] = [f"warning: {text}" for report in outcome.reports for text in report.warnings]
            for path in self.files:
                _save(outcome, path)
            if self.folder:
                _save_each(outcome, self.folder)
        finally:
            if outcome.written and sys.stderr and sys.stderr.isatty():
                warn(f"wrote {', '.join(map(str, outcome.written))}")
            for message in dict.fromkeys(outcome.messages):
                warn(message)


def _list(outcome: "Outcome") -> None:
    total = len(outcome.reports)
    headings = outcome.names or [f"Partitioning {number + 1} of {total}" for number in range(total)]
    for number, (heading, report) in enumerate(zip(headings, outcome.reports, strict=True)):
        if outcome.names or total > 1:
            deliver("\n" * (number > 0) + f"{printable(heading)}\n")
        deliver_report(report)


def _save(outcome: "Outcome", path: Path) -> None:
    if (outcome.status or not outcome.reports) and path.is_file() and path.stat().st_size:
        cause = "failed" if outcome.status else "has no report"
        outcome.messages.append(f"warning: {path} is from an earlier build, and is kept as this one {cause}")
    elif outcome.reports:
        deliver_report(outcome.reports[-1], output=path)


def _save_each(outcome: "Outcome", folder: Path) -> None:
    """Even after a failure: make does not build a finished model again, so its report could never be renewed."""
    for name, report in zip(outcome.names, outcome.reports, strict=True):
        path = folder / f"{name}.json"
        if _is_runtimes(report) and _holds_a_compilers_report(path):
            outcome.messages.append(f"warning: {path} is kept: it is a compiler's, and {name} was only loaded")
        else:
            deliver_report(report, output=path)
            outcome.written.append(path)


def _is_runtimes(report: Report) -> bool:
    titles = tuple(compiler.title for compiler in COMPILERS if compiler.hook and compiler.hook.is_runtime)
    return bool(report.build and (report.build.compiler or "").startswith(titles))


def _holds_a_compilers_report(path: Path) -> bool:
    try:
        earlier = opmap.load(path)
    except OpmapError:
        return False
    return bool(earlier.build and earlier.build.compiler) and not _is_runtimes(earlier)

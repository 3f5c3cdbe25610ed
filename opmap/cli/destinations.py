"""Where the reports of `opmap compile` and `opmap run` go."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from opmap import render
from opmap.cli.common import deliver, deliver_report, warn
from opmap.errors import OpmapError
from opmap.outputs import as_folder, is_stream, set_aside
from opmap.render.results import choose_format
from opmap.replacing import check_result
from opmap.reports.codec import STALE
from opmap.wording import printable

if TYPE_CHECKING:
    from opmap.running.outcome import Outcome

CONSOLE = Path("-")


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
            _check(path, inputs)
        return cls(printed or CONSOLE in paths, files, folder)

    def __bool__(self) -> bool:
        return self.console or bool(self.files or self.folder)

    def deliver(self, outcome: "Outcome", *, by_model: bool = False, is_whole_build: bool = False) -> None:
        """Save the files first, in case the terminal has closed. Then print, with the messages last, to be seen.

        Where a report is saved, a model that has none gives the status 2, so that CI cannot pass without it.
        """
        try:
            headings = [each.model for each in outcome.made] if by_model else []
            for path in self.files:
                _save(outcome, path)
            if self.folder:
                headings = _save_each(outcome, self.folder, is_whole_build)
            if (self.files or self.folder) and not outcome.is_whole:
                _fail(outcome, "not every model of this build has a report, so a gate would miss one")
            if outcome.log and sys.stderr:
                with suppress(OSError):
                    print("\n".join(map(printable, outcome.log.expandtabs().splitlines())), file=sys.stderr)
            if self.console:
                _list(outcome, headings)
            else:
                outcome.warn(*[text for report in outcome.reports for text in report.warnings])
        finally:
            if outcome.written and sys.stderr and sys.stderr.isatty():
                warn(f"wrote {', '.join(map(str, outcome.written))}")
            for level, text in dict.fromkeys(outcome.messages):
                warn(f"{level}: {text}")


def _check(path: Path, inputs: Iterable[str] = ()) -> None:
    check_result(path, inputs, is_report=choose_format(None, path, render.FORMATS) == "json")


def _fail(outcome: "Outcome", cause: str) -> None:
    """The command's own failure says enough, and its status comes first."""
    if not outcome.status:
        outcome.fail(OpmapError(cause))


def _list(outcome: "Outcome", names: list[str]) -> None:
    total = len(outcome.made)
    headings = names or [f"Partitioning {number + 1} of {total}" for number in range(total)]
    try:
        for number, (heading, report) in enumerate(zip(headings, outcome.reports, strict=True)):
            if names or total > 1:
                deliver("\n" * (number > 0) + f"{printable(heading)}\n")
            deliver_report(report)
    except OpmapError:
        if not outcome.was_stopped:  # SIGHUP means that there is no terminal to print to
            raise


def _save(outcome: "Outcome", path: Path) -> None:
    _check(path)  # again, as the build may have written it
    has_earlier = not is_stream(path) and path.is_file() and path.stat().st_size > 0
    if has_earlier and outcome.status and not (outcome.was_stopped and outcome.made):
        outcome.warn(f"{path} is from an earlier build, and is kept as this one failed")
    elif outcome.made:
        deliver_report(outcome.reports[-1], output=path)
    else:
        earlier = f"; the earlier one is set aside as {set_aside(path, STALE)}" if has_earlier else ""
        _fail(outcome, f"{path}: there is no report to save{earlier}. For an incremental build, give --report FOLDER/")


def _save_each(outcome: "Outcome", folder: Path, is_whole_build: bool) -> list[str]:
    """Return the reports' names. They are saved even after a failure: make does not build a finished model again."""
    from opmap.running.folder import ReportFolder

    done = ReportFolder(folder).update(outcome.made)
    outcome.made = list(done.named.values())
    outcome.written += done.written
    outcome.warn(*done.warnings)
    for error in done.errors:
        outcome.fail(error)
    if is_whole_build and done.kept and done.named:
        outcome.warn(f"not compiled this time, and kept from before: {', '.join(done.kept)}")
    if not done.named and done.stale:
        _fail(outcome, f"{folder}: has no up-to-date report on {', '.join(done.stale)}")
    elif not done.named and not done.kept:
        _fail(outcome, f"{folder}: has no report")
    return list(done.named)

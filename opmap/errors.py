"""The errors that opmap raises on purpose."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opmap.reports.model import Report


class OpmapError(Exception):
    """Bad usage or input. The message is complete: it names the file, the place and the cause."""

    status = 2  # with which a command exits


class BuildError(OpmapError):
    """The compiler could not finish. `report` is there if it had partitioned the model, and `log` is its output."""

    def __init__(
        self, message: str, status: int = 1, log: str = "", report: "Report | None" = None, is_explained: bool = True
    ) -> None:
        super().__init__(message)
        self.status, self.log, self.report = status, log, report
        self.is_explained = is_explained  # if not, the message says only how the compiler ended, and the log says why


class BudgetError(OpmapError, AssertionError):
    """A report breaks budgets. `breaches` has a message for each, which names the operators."""

    status = 1

    def __init__(self, breaches: list[str]) -> None:
        super().__init__("\n".join(breaches))
        self.breaches = breaches


class OtherBuildError(OpmapError):
    """A side file is readable, but belongs to another model or build."""


class NoPlacementsError(OpmapError):
    """A side file is recognised, but does not say where operators went. The message says how to get one that does."""

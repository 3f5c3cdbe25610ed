"""How a build or a watched command ended."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from opmap.errors import BuildError, OpmapError
from opmap.inputs import read_text
from opmap.reports.model import Report
from opmap.running.naming import Partitioning


class Message(NamedTuple):
    level: Literal["note", "warning", "error"]
    text: str


@dataclass
class Outcome:
    """A failed build may still have reports."""

    status: int = 0
    made: list[Partitioning] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    error: OpmapError | None = None  # the first, which is among the messages too
    log: str = ""  # the compiler's output, if it is to be shown
    written: list[Path] = field(default_factory=list)
    is_whole: bool = True  # False if a model was built, or failed to be, and has no report
    was_stopped: bool = False  # by a signal, which is how many applications end, and no failure

    @property
    def reports(self) -> list[Report]:
        return [each.report for each in self.made]

    def sole_report(self) -> Report:
        """That of one model's build. Raises its error if it failed."""
        if self.error or not self.made:
            raise self.error or BuildError("the compiler left no partitioning to report on", log=self.log)
        return self.made[0].report

    def note(self, text: str) -> None:
        self.messages.append(Message("note", text))

    def warn(self, *texts: str) -> None:
        self.messages += [Message("warning", text) for text in texts]

    def warn_from(self, path: Path) -> None:
        """Of each line in a file that a child process may have left."""
        self.warn(*dict.fromkeys(read_text(path).splitlines()))

    def fail(self, error: OpmapError) -> None:
        """The first failure gives the status."""
        self.status, self.error = self.status or error.status, self.error or error
        self.messages.append(Message("error", str(error)))

    def add(self, other: "Outcome") -> None:
        """Take in the build of one more model."""
        self.status, self.error = self.status or other.status, self.error or other.error
        self.made += other.made
        self.messages += other.messages
        self.log += other.log
        self.written += other.written
        self.is_whole &= other.is_whole

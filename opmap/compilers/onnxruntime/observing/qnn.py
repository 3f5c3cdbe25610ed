"""Having the QNN provider give its reasons."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from ....capture.patching import replaced
from ....capture.streams import STDERR, copied_output, held_output
from .logs import VERBOSE, WARNING, default_entries_below

QNN = "QNNExecutionProvider"
TRACE = "qnn_op_trace.json"
ENABLE_TRACE, TRACE_FOLDER = f"ep.{QNN.lower()}.enable_framework_op_trace", f"ep.{QNN.lower()}.framework_op_trace_dir"


class DefaultLogger:
    """QNN's back end explains a refusal only in verbose entries of the process's default logger.

    The plug-in notes that logger's severity when it is registered, so it must be verbose then too.
    """

    def __init__(self, set_severity: Callable[[int], None]) -> None:
        self._set_severity, self.severity = set_severity, WARNING  # which cannot be read back

    @contextmanager
    def verbose(self, log: Path, is_brief: bool = False) -> Iterator[None]:
        """Only the file gets the added entries. Around a brief call, it is not kept."""
        with (held_output if is_brief else copied_output)(STDERR, log, default_entries_below(self.severity)):
            self._set_severity(VERBOSE)
            try:
                yield
            finally:
                self._set_severity(self.severity)

    @contextmanager
    def verbose_for(self, options: Any, log: Path) -> Iterator[None]:
        """Around building a session."""
        with self.verbose(log), self.not_inherited_by(options):
            yield

    def not_inherited_by(self, options: Any) -> AbstractContextManager[None]:
        """A session without a severity of its own takes the default logger's, and would stay verbose."""
        own = options.log_severity_level if options.log_severity_level >= 0 else self.severity
        return replaced(options, log_severity_level=own)

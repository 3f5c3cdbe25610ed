"""Showing progress on standard error."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from shutil import get_terminal_size

from opmap.progress import Progress
from opmap.wording import count, printable

_LOG_INTERVAL = 5.0  # the least seconds between two lines in a log


class StatusLine(Progress):
    """Progress on standard error. It has no thread, as a spinner has, since the trials are forked.

    A terminal gets one line that is rewritten. With `in_logs`, any other stream gets a new line every few seconds.
    """

    def __init__(self, delay: float = 0.3, in_logs: bool = False) -> None:
        self._delay, self._message, self._trials = delay, "", 0
        self._in_logs, self._next_line = in_logs, 0.0

    def waiting(self, message: str) -> AbstractContextManager[None]:
        self._next_line = 0  # nothing more is logged until this step ends
        self._log(printable(message))
        return progress(message, self._delay)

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
        elif text:
            self._log(text)

    def _log(self, text: str) -> None:
        if self._in_logs and sys.stderr and not sys.stderr.isatty() and time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _LOG_INTERVAL
            with suppress(OSError):
                print(f"opmap: {text}", file=sys.stderr, flush=True)


@contextmanager
def progress(message: str, delay: float = 1.0) -> Iterator[None]:
    """Show a spinner on a terminal's standard error, once the work has taken `delay` seconds."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield
        return
    done = threading.Event()

    def spin() -> None:
        if not done.wait(delay):
            from rich.console import Console
            from rich.live import Live
            from rich.spinner import Spinner
            from rich.text import Text

            spinner = Spinner("line", Text(printable(message)))
            with Live(spinner, console=Console(stderr=True), transient=True, redirect_stdout=False):
                done.wait()

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()

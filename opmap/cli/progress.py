"""Showing progress on standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from shutil import get_terminal_size

from opmap.progress import Progress
from opmap.wording import count, printable


class StatusLine(Progress):
    """Progress on a terminal's standard error. It has no thread, as a spinner has, since the trials are forked."""

    def __init__(self, delay: float = 0.3) -> None:
        self._delay, self._message, self._trials = delay, "", 0

    def waiting(self, message: str) -> AbstractContextManager[None]:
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

"""What the commands that run a compiler share: a temporary folder that never outlives them, children, and a result."""

import gc
import multiprocessing
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from multiprocessing.process import BaseProcess
from pathlib import Path

from opmap.errors import OpmapError
from opmap.inputs import read_text
from opmap.reports.model import Report
from opmap.running.naming import Partitioning

# Requests to end: Ctrl-C, `kill`, and a terminal that closes.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@dataclass
class Outcome:
    """How a build ended. A failed one may still have reports."""

    status: int
    made: list[Partitioning] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)  # for standard error, each starting `warning:` or `error:`
    log: str = ""  # the compiler's output, if it is to be shown
    written: list[Path] = field(default_factory=list)
    is_whole: bool = True  # False if a model was built, or failed to be, and has no report
    was_stopped: bool = False  # by a signal, which is how many applications end, and no failure

    @property
    def reports(self) -> list[Report]:
        return [each.report for each in self.made]

    def add(self, other: "Outcome") -> None:
        """Take in the build of one more model. The first failure gives the status."""
        self.status = self.status or other.status
        self.made += other.made
        self.messages += other.messages
        self.log += other.log
        self.written += other.written
        self.is_whole &= other.is_whole


@contextmanager
def workspace() -> Iterator[Path]:
    """A temporary folder. While it exists, a request to terminate unwinds the stack, as Ctrl-C does."""
    handled = [number for number in STOP_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]  # not under nohup

    def unwind(received: int, frame: object) -> None:
        for number in handled:  # `timeout` sends its signal twice, and the second would cut the clean-up short
            signal.signal(number, lambda *_: None)
        sys.exit(exit_status(-received))

    for number in handled:
        signal.signal(number, unwind)
    try:
        with tempfile.TemporaryDirectory(prefix="opmap-", ignore_cleanup_errors=True) as folder:
            yield Path(folder).resolve()
    except OSError as error:
        raise OpmapError(f"cannot work in the temporary folder: {error}") from error
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def new_process(target: Callable[..., None], *arguments: object) -> BaseProcess:
    """Forking saves starting Python and importing again. It is safe only on Linux, and while no other thread runs."""
    context = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")
    return context.Process(target=target, args=arguments)


def import_analysis() -> None:
    """With networkx, that takes as long as a small compiler's start. Call it while a child is at work anyway."""
    import_module("opmap.analysis")


@contextmanager
def signals_held() -> Iterator[None]:
    """Around starting a child: a request to end waits until we know its id, and until it has called `confine`."""
    _hold_signals(True)
    try:
        yield
    finally:
        _hold_signals(False)


def _hold_signals(held: bool) -> None:
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK if held else signal.SIG_UNBLOCK, STOP_SIGNALS)


def confine(log: Path, scratch: Path) -> None:
    """In a child process: drop our signal handlers, send output, even from C, to a log, and use a scratch folder."""
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    _hold_signals(False)
    gc.freeze()  # collecting the parent's objects would copy their pages
    gc.enable()
    descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    sys.stdout = sys.stderr = os.fdopen(descriptor, "w", buffering=1, encoding="utf-8", errors="replace")
    os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)


def exit_status(code: int) -> int:
    """A child's return code as a shell reports it."""
    return 128 - code if code < 0 else code


def ending(code: int) -> str:
    """How a child failed, to follow its name."""
    return f"was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"failed with status {code}"


def read_warnings(path: Path) -> list[str]:
    return [f"warning: {line}" for line in dict.fromkeys(read_text(path).splitlines())]

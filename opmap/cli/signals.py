"""opmap's only signal handlers. The Python API installs none, so that any thread can call it."""

import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue

# Those that cannot be caught, that concern only the process that gets them, and the shell's job control.
_NOT_FORWARDED = "KILL STOP CHLD SEGV BUS FPE ILL TRAP SYS PIPE XFSZ TSTP TTIN TTOU"


@contextmanager
def running_compilers() -> Iterator[None]:
    """A request to terminate unwinds the stack, as Ctrl-C does, so that no child or temporary file is left."""
    from opmap.running.children import trust_native_threads

    trust_native_threads()
    wanted = _named("TERM HUP")

    def unwind(received: int, frame: object) -> None:
        for number in wanted:  # `timeout` sends its signal twice, and the second would cut the clean-up short
            signal.signal(number, lambda *_: None)
        sys.exit(128 + received)

    with _handling(wanted, unwind):
        yield


@contextmanager
def catching() -> Iterator["SimpleQueue[int | None]"]:
    """Queue every signal, to be passed on to the user's command."""
    signals: SimpleQueue[int | None] = SimpleQueue()
    with _handling(signal.valid_signals() - _named(_NOT_FORWARDED), lambda received, frame: signals.put(received)):
        yield signals


@contextmanager
def _handling(numbers: Iterable[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    """A signal that is ignored, as SIGHUP is under nohup, stays so."""
    before = {each: signal.signal(each, handler) for each in numbers if signal.getsignal(each) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def _named(names: str) -> set[int]:
    """Those that this system has."""
    return {getattr(signal, f"SIG{name}") for name in names.split() if hasattr(signal, f"SIG{name}")}

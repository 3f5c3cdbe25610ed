"""Running the user's command so that every signal reaches it once, and it has as long as it needs to act on it.

The command shares our process group, as it must to keep the terminal. Ctrl-C and `kill -- -GROUP` therefore reach it
by themselves, and only a signal to opmap alone has to be passed on. A signal does not say which kind it is, so an
idle process in the group serves as a witness: if it has the signal too, the whole group has had it.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from queue import SimpleQueue

from opmap.errors import OpmapError
from opmap.locking import waiting

# Catches the signals that this process gets, while it is entered, and queues their numbers.
SignalSource = Callable[[], AbstractContextManager["SimpleQueue[int | None]"]]

_SETTLING_SECONDS = 0.1  # `timeout` signals its child first, and then the group

# It starts with all signals blocked. It is told the command's process id, and then asked whether it has had a signal.
# If its input ends, opmap has been killed outright, which is the one signal that it cannot pass on itself.
_WITNESS = """
import os, signal, sys
command = sys.stdin.readline()
for number in map(int, sys.stdin):
    print(int(number in signal.sigpending() and signal.sigwait([number]) == number), flush=True)
if command:
    os.kill(int(command), signal.SIGKILL)
"""


def run_command(
    command: Sequence[str], environment: dict[str, str], catching: SignalSource | None, meanwhile: Callable[[], object]
) -> tuple[int, set[int]]:
    """The command's return code, and the signals that opmap got while it ran."""
    with catching() if catching else nullcontext(SimpleQueue[int | None]()) as signals, _witness() as witness:
        try:
            # Inherited descriptors stay open, for make's job server and the shell's redirections.
            child = subprocess.Popen(_resolved(command), env=environment, close_fds=False)
        except OSError as error:
            raise OpmapError(f"{command[0]}: cannot be run: {error.strerror}") from error
        received: set[int] = set()
        forwarder = threading.Thread(target=_forward, args=(signals, child, witness, received))
        with _blocked():  # or the thread might take a signal, and leave the main thread asleep
            forwarder.start()
        try:
            meanwhile()
            with waiting():
                return child.wait(), received
        finally:
            signals.put(None)
            forwarder.join()


def _resolved(command: Sequence[str]) -> Sequence[str]:
    """Windows looks only for an .exe by itself, and not for a batch file as its shell does."""
    return [shutil.which(command[0]) or command[0], *command[1:]] if sys.platform == "win32" else command


@contextmanager
def _blocked() -> Iterator[None]:
    """Threads and processes that start in here have all signals blocked."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _witness() -> Iterator["subprocess.Popen[bytes] | None"]:
    """None on Windows, where a console's events always go to all of its processes."""
    if sys.platform == "win32":
        yield None
        return
    with _blocked():
        pipe, silent = subprocess.PIPE, subprocess.DEVNULL
        witness = subprocess.Popen([sys.executable, "-ISc", _WITNESS], 0, stdin=pipe, stdout=pipe, stderr=silent)
    with witness:
        try:
            yield witness
        finally:
            witness.kill()


def _forward(
    signals: "SimpleQueue[int | None]",
    child: "subprocess.Popen[bytes]",
    witness: "subprocess.Popen[bytes] | None",
    received: set[int],
) -> None:
    """Pass queued signals on until None is queued. Repeats that come together count once, as they do for a process."""
    _tell(witness, child.pid)
    is_early = not signals.empty()  # they may have come before the command existed
    while (first := signals.get()) is not None:
        time.sleep(_SETTLING_SECONDS)
        batch = dict.fromkeys([first, *(signals.get() for _ in range(signals.qsize()))])
        for number in filter(None, batch):
            received.add(number)
            with suppress(ProcessLookupError):
                if witness and (not _group_had(witness, number) or is_early or os.getpgid(child.pid) != os.getpgrp()):
                    child.send_signal(number)
        if None in batch:
            return
        is_early = False


def _group_had(witness: "subprocess.Popen[bytes]", number: int) -> bool:
    _tell(witness, number)
    return witness.stdout is not None and witness.stdout.readline() == b"1\n"


def _tell(witness: "subprocess.Popen[bytes] | None", number: int) -> None:
    if witness and witness.stdin:
        with suppress(BrokenPipeError):
            witness.stdin.write(b"%d\n" % number)

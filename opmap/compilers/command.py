"""Running the user's command so that it gets each request to end once, and as long as it needs to act on it.

The command shares our process group, as it must to keep the terminal. Ctrl-C and `kill -- -GROUP` therefore reach it
by themselves, and only a signal to opmap alone has to be passed on. A signal does not say which kind it is, so an
idle process in the group serves as a witness: if that dies of it, the whole group has had it.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from opmap.compilers.session import STOP_SIGNALS
from opmap.errors import OpmapError

_SECONDS_TO_NOTICE = 1  # for the witness to die, even on a busy machine


def run_command(
    command: Sequence[str], environment: dict[str, str], meanwhile: Callable[[], object]
) -> tuple[int, int | None]:
    """The command's return code, and the first signal that opmap got while it ran."""
    forwarder = _SignalForwarder()
    wanted = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, forwarder.receive) for number in wanted}
    try:
        child = forwarder.start(command, environment)
        meanwhile()
        return child.wait(), next(iter(forwarder.received), None)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        forwarder.witness.kill()
        forwarder.witness.communicate()


class _SignalForwarder:
    def __init__(self) -> None:
        self.witness = _start_witness()
        self.received: list[int] = []
        self._child: subprocess.Popen[bytes] | None = None
        self._deciding: set[int] = set()

    def start(self, command: Sequence[str], environment: dict[str, str]) -> "subprocess.Popen[bytes]":
        try:
            # Inherited descriptors stay open, for make's job server and the shell's redirections.
            child = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            raise OpmapError(f"{command[0]}: cannot be run: {error.strerror}") from error
        early, self._child = self.received[:1], child
        for number in early:
            child.send_signal(number)
        return child

    def receive(self, number: int, frame: object) -> None:
        self.received.append(number)
        if self._child is None or number in self._deciding:  # `timeout` signals its child, and then the group
            return
        self._deciding.add(number)
        with suppress(subprocess.TimeoutExpired):
            self.witness.wait(_SECONDS_TO_NOTICE)
        if group_had_it := self.witness.returncode is not None:
            self.witness.communicate()
            self.witness = _start_witness()
        with suppress(ProcessLookupError):
            if os.name == "posix" and not (group_had_it and os.getpgid(self._child.pid) == os.getpgrp()):
                self._child.send_signal(number)
        self._deciding.remove(number)


def _start_witness() -> "subprocess.Popen[bytes]":
    """It waits for input that never comes, and so also ends when we do."""
    silent = subprocess.DEVNULL
    return subprocess.Popen([sys.executable, "-ISc", "input()"], stdin=subprocess.PIPE, stdout=silent, stderr=silent)

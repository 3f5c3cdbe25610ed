"""Reading what native code writes to standard output or standard error, while the user still sees it."""

import os
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from .patching import ProcessLock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

STDOUT, STDERR = 1, 2
_SECONDS_TO_DRAIN = 2

# Threads share the descriptors, so they take turns. Otherwise one would save another's pipe, and restore that for good.
_redirecting = ProcessLock()

# A log entry's further lines are blank or indented. On Windows a log may be UTF-16. Importing `re` or `signal` would
# double the time that this takes.
_TEE = r"""
import _signal, sys
_signal.signal(_signal.SIGINT, _signal.SIG_IGN)
(last, *hidden), is_hidden = [header.encode() for header in sys.argv[2:]], False
with open(sys.argv[1], "r+b", buffering=0) as copy:
    for line in sys.stdin.buffer:
        text = line.replace(b"\0", b"")
        copy.write(text)
        continues = text.startswith((b"\t", b"  ")) or text.strip() in (b"", b"\x1b[m")
        is_hidden = (is_hidden and continues) or any(header in text for header in hidden)
        if not is_hidden:
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
        elif last and last in text:
            is_hidden = False
"""


@contextmanager
def copied_output(descriptor: int, copy: Path, hidden: "Sequence[str]" = (), last: str = "") -> "Iterator[None]":
    """Copy a stream to a file, and pass it on without the log entries that have any of the `hidden` headers.

    An entry ends early at a line that has `last`.

    A process does that, because native code may hold the interpreter's lock, and may crash. It is in a session of its
    own, so that a signal to the command's process group does not break the pipe.
    """
    import subprocess  # most loads have no log to read, and this is the slowest of the hooks' imports

    with _redirecting.held():
        copy.write_bytes(b"")  # here, or after Ctrl-C the process could make it in a folder that is being removed
        command = [sys.executable, "-ISc", _TEE, str(copy), last, *hidden]
        tee = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=descriptor, start_new_session=True)
        assert tee.stdin
        try:
            with tee.stdin, _redirected(descriptor, tee.stdin.fileno()):
                yield
        finally:
            with suppress(subprocess.TimeoutExpired):  # a process that another thread started may hold the pipe
                tee.wait(_SECONDS_TO_DRAIN)


@contextmanager
def held_output(descriptor: int, scratch: Path, hidden: "Sequence[str]") -> "Iterator[None]":
    """For a brief call: hold back a stream in a file, and start a process only if there is anything to pass on."""
    with _redirecting.held():
        held = scratch.open("wb")
        try:
            with held, _redirected(descriptor, held.fileno()):
                yield
        finally:
            text = scratch.read_bytes()
            with suppress(OSError):  # on Windows, a library may still have it open
                scratch.unlink()
            lines = text.replace(b"\0", b"").splitlines()
            if not all(any(header.encode() in line for header in hidden) for line in lines):
                with copied_output(descriptor, Path(os.devnull), hidden):
                    os.write(descriptor, text)


@contextmanager
def _redirected(descriptor: int, target: int) -> "Iterator[None]":
    original = os.dup(descriptor)
    try:
        os.dup2(target, descriptor)
        yield
    finally:
        os.dup2(original, descriptor)
        os.close(original)

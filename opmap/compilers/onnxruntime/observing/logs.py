"""Reading ONNX Runtime's log, which native code writes to standard error, without showing more than it would have."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SEVERITIES = "VIWEF"
ALL_ENTRIES = [f"[{letter}:onnxruntime:" for letter in _SEVERITIES]
_SECONDS_TO_DRAIN = 2

# An entry's further lines are blank or indented. On Windows the log is UTF-16. Importing `re` or `signal` would double
# the time that this takes.
_FILTER = r"""
import _signal, sys
_signal.signal(_signal.SIGINT, _signal.SIG_IGN)
hidden, is_hidden = [header.encode() for header in sys.argv[2:]], False
with open(sys.argv[1], "ab") as copy:
    for line in sys.stdin.buffer:
        text = line.replace(b"\0", b"")
        copy.write(text)
        continues = text.startswith((b"\t", b"  ")) or text.strip() in (b"", b"\x1b[m")
        is_hidden = (is_hidden and continues) or any(header in text for header in hidden)
        if not is_hidden:
            sys.stderr.buffer.write(line)
            sys.stderr.buffer.flush()
"""


def default_entries_below(severity: int) -> list[str]:
    """How the entries start that the process's default logger does not print at this severity."""
    return [f"{header}Default," for header in ALL_ENTRIES[:severity]]


@contextmanager
def copied_log(copy: Path, hidden: list[str]) -> Iterator[None]:
    """Copy standard error to a file, and pass it on without the lines of entries with any of the `hidden` headers.

    A process does that, because native code may hold the interpreter's lock, and may crash.
    """
    import subprocess  # most sessions have no log to read, and this is the slowest of the hook's imports

    standard_error = os.dup(2)
    child = subprocess.Popen(_filter(copy, hidden), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    assert child.stdin
    try:
        with child.stdin:
            os.dup2(child.stdin.fileno(), 2)
        yield
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
        with suppress(subprocess.TimeoutExpired):  # a process that another thread started may hold the pipe
            child.wait(_SECONDS_TO_DRAIN)


@contextmanager
def held_log(scratch: Path, hidden: list[str]) -> Iterator[None]:
    """For a brief call: hold back standard error in a file, and start the filter only if it has anything to pass on."""
    standard_error = os.dup(2)
    with scratch.open("wb") as held:
        os.dup2(held.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
        text = scratch.read_bytes()
        with suppress(OSError):  # on Windows, a library may still have it open
            scratch.unlink()
        if not all(any(header.encode() in line for header in hidden) for line in text.replace(b"\0", b"").splitlines()):
            import subprocess

            subprocess.run(_filter(Path(os.devnull), hidden), input=text, stdout=subprocess.DEVNULL, check=False)


def _filter(copy: Path, hidden: list[str]) -> list[str]:
    return [sys.executable, "-ISc", _FILTER, str(copy), *hidden]

"""Reading ONNX Runtime's log, which native code writes to standard error, without showing more than it would have."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

ALL_ENTRIES = r"\[[VIWEF]:onnxruntime:"
_SEVERITIES = "VIWEF"
_SECONDS_TO_DRAIN = 2

# An entry's further lines are blank or indented. On Windows the log is UTF-16.
_FILTER = r"""
import re, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
hidden, is_hidden = re.compile(sys.argv[1].encode()), False
with open(sys.argv[2], "ab") as copy:
    for line in sys.stdin.buffer:
        text = line.replace(b"\0", b"")
        copy.write(text)
        is_hidden = hidden.search(text) or (is_hidden and re.match(rb"\t|  |(\x1b\[m)?\s*$", text))
        if not is_hidden:
            sys.stderr.buffer.write(line)
            sys.stderr.buffer.flush()
"""


def default_entries_below(severity: int) -> str:
    """The entries of the process's default logger that it does not print at this severity."""
    return rf"\[[{_SEVERITIES[:severity]}]:onnxruntime:Default," if severity else "(?!)"


@contextmanager
def copied_log(copy: Path, hidden: str) -> Iterator[None]:
    """Copy standard error to a file, and pass it on without the lines that match `hidden`.

    A process does that, because native code may hold the interpreter's lock, and may crash.
    """
    command = [sys.executable, "-ISc", _FILTER, hidden, str(copy)]
    standard_error = os.dup(2)
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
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

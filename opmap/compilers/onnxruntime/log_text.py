"""Restoring the lines that ONNX Runtime logged, from a file that Windows or a browser has changed."""

import codecs
import re

from opmap.inputs import Input, decode

ENTRY = re.compile(r"\[[VIWEF]:onnxruntime")
_UTF16_NAME = ":onnxruntime".encode("utf-16-le")
_UTF16_LINE = re.compile(rb"(?:[^\0]\0){4}(?:..)*?(?:\n\0|(?=.?\Z))", re.DOTALL)
_DATE = re.compile(r"\d{4}-\d\d-\d\d ")
_WIDEST_CONSOLE = 400


def restore(given: Input) -> Input:
    """The log with one entry a line. Each entry keeps its line number."""
    if given.data.find(_UTF16_NAME) >= 0 or (b"\0" in given.data[:4096] and given.data.find(b":onnxruntime:") >= 0):
        # On Windows the runtime writes UTF-16, into the same file as the application's own 8-bit lines.
        lines = _UTF16_LINE.sub(_as_utf8, given.data[:].removeprefix(codecs.BOM_UTF16_LE))
        given = Input(given.name, lines.replace(b"\0", b""))
    elif given.encoding is None and given.data[:2] == codecs.BOM_UTF16_LE:
        # PowerShell takes that UTF-16 for 8-bit text, and so saves a NUL after each character.
        given = Input(given.name, decode(given.data).replace("\0", "").encode())
    text = _unwrap(given.text.replace("\0", "").replace("\xa0", " ").replace("\u202f", " "))
    return given if text == given.text else Input(given.name, text.encode())


def _as_utf8(line: re.Match[bytes]) -> bytes:
    return line[0].decode("utf-16-le", "replace").encode()


def _unwrap(text: str) -> str:
    """Join the entries that a console broke at its width: after a space, or anywhere if the line is full.

    The width is that of the longest entry. One break alone may be a long entry before a line of the application's.
    """
    lines = text.split("\n")
    width = max((len(line) for line in lines if ENTRY.search(line)), default=0)
    if not 0 < width <= _WIDEST_CONSOLE:
        return text
    joined, start, breaks = lines[:], None, 0
    for at, line in enumerate(lines):
        if _DATE.match(line) or ENTRY.search(line):
            start = at
        elif start is not None and _is_broken(lines[at - 1], line, width):
            joined[start], joined[at], breaks = joined[start] + line, "", breaks + 1
        else:
            start = at if line.startswith("\t") else None  # QNN indents the further lines of an entry
    return "\n".join(joined) if breaks > 1 else text


def _is_broken(line: str, following: str, width: int) -> bool:
    if not following or following.startswith("\t"):
        return False
    return len(line) == width or (line.endswith(" ") and len(line) + len(following.split(" ")[0]) >= width)

"""Files as people save them (compressed, re-encoded, coloured), turned into bytes and text."""

import gzip
import io
import json
import mmap
import os
import re
import sys
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from opmap import limits
from opmap.errors import OpmapError, OtherBuildError
from opmap.memory_maps import map_file
from opmap.wording import count

_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NO_TEXT = re.compile(r"[\x00-\x06]|\ufffd{8}")  # floats that were widened from 16 bits look like invalid UTF-32
_CHUNK = 2**24
_MAPPED_FROM = 2**22
_STEP = 2**20
# What shows that a dump has weights in base 64, what starts some, and what ends them.
_WEIGHTS = ((b"#[metadata]", b'"b64ndarrays": [', b"]"), (b"load_json(", b'"P6G0lvBAXt0', b'"'))

Data = bytes | mmap.mmap


@dataclass(frozen=True)
class Input:
    """The unpacked content of one file. `name` is what messages call it.

    A large file is mapped into memory, so that a reader pays only for the parts of `data` that it touches.
    """

    name: str
    data: Data
    module: int | None = None  # which module of a capture to read, from 1
    role: str = "input"  # `source` or `partitioned` for a graph, `log` or `profile` for a side file

    @cached_property
    def encoding(self) -> str | None:
        """None for a binary file, whose start has a NUL byte and decodes to control characters or invalid ones."""
        head = self.data[:4096]
        return None if b"\0" in head and _NO_TEXT.search(decode(head)) else json.detect_encoding(head)

    @cached_property
    def text(self) -> str:
        """The content with plain newlines and no colour codes; empty for a binary file."""
        if self.encoding is None:
            return ""
        data = _without_weights(self.data)
        self.check_size(len(data))
        text = decode(data)
        if self.role in ("log", "profile"):  # a browser or a mail program may have made the spaces non-breaking
            text = text.replace("\xa0", " ").replace("\u202f", " ")
        if "\r" in text:
            text = re.sub(r"\r+\n?", "\n", text) if "\r\r" in text else text.replace("\r\n", "\n").replace("\r", "\n")
        return _TERMINAL_CODE.sub("", text) if "\x1b" in text else text

    def check_size(self, parsed: int) -> None:
        """Refuse a file of which too many bytes would have to be parsed. Weights do not count."""
        if parsed > limits.FILE_BYTES:
            raise self.error(f"without its weights, still larger than the limit of {limits.FILE_BYTES >> 30} GiB")

    def error(self, cause: str, offset: int | None = None) -> OpmapError:
        """An error about this file, at an offset into `text` if the place is known."""
        if offset is None:
            return OpmapError(f"{self.name}: {cause}")
        line, column = self.text.count("\n", 0, offset) + 1, offset - self.text.rfind("\n", 0, offset)
        return OpmapError(f"{self.name}:{line}:{column}: {cause}")

    def other_build(self, cause: str) -> OtherBuildError:
        return OtherBuildError(f"{self.name}: {cause}")

    def several_modules(self, number: int, listed: list[str]) -> OpmapError:
        """The error for a capture of which no module, or no existing one, was chosen. `listed` describes them."""
        lacks = "" if self.module is None else f", so no module {self.module}"
        more = ["..."] if len(listed) < number else []
        cause = f"holds {count(number, 'module')}{lacks}; choose one with --{self.role}-module N"
        return self.error("\n  ".join([cause, *listed, *more]))


def decode(data: Data) -> str:
    """Text in UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. Invalid bytes become U+FFFD."""
    return str(data, json.detect_encoding(data[:4]), "replace")


def open_input(given: object, role: str = "input") -> Input:
    """Accept a path, `-` for standard input, text, bytes or a live model. `role` names what has no path."""
    if isinstance(given, Input):
        return given
    name = f"<{role}>"
    data: Data
    if isinstance(given, bytes | bytearray | memoryview):
        data = bytes(given)
    elif isinstance(given, str) and _is_content(given):
        data = given.encode(errors="replace")
    elif isinstance(given, str | os.PathLike):
        name, data = _read(os.fspath(given))
    else:
        data = _serialise(name, given)
    if data[:2] == b"\x1f\x8b":
        data = _gunzip(name, data)
    opened = Input(name, data, role=role)
    if not data or (len(data) < 4096 and opened.encoding and not opened.text.strip()):
        raise opened.error("the file is empty")
    return opened


def read_text(path: Path) -> str:
    """A file that a child process may have left."""
    return path.read_text("utf-8", "replace") if path.exists() else ""


def as_stream(data: Data) -> BinaryIO:
    """The content as a file, without a copy."""
    return io.BytesIO(data) if isinstance(data, bytes) else io.BufferedReader(_MappedFile(data))


class _MappedFile(io.RawIOBase):
    """Before Python 3.13, an mmap has too little of a file's interface for zipfile."""

    def __init__(self, data: mmap.mmap) -> None:
        self.data, self.place = data, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (place := offset + (0, self.place, len(self.data))[whence]) < 0:
            raise OSError("an offset lies before the start of the file")
        self.place = place
        return place

    def readinto(self, buffer: Any) -> int:
        chunk = self.data[self.place : self.place + len(buffer)]
        buffer[: len(chunk)] = chunk
        self.place += len(chunk)
        return len(chunk)


def _without_weights(data: Data) -> Data:
    """TVM's weights, in base 64, can be nearly all of a dump, and are never parsed. Later lines keep their numbers."""
    found = [marks for marks in _WEIGHTS if len(data) > _MAPPED_FROM and data.find(marks[0], 0, _CHUNK) >= 0]
    if not found:
        return data
    (_, opening, closing), kept, place = found[0], [], 0
    while (start := data.find(opening, place)) >= 0:
        kept.append(data[place : start + len(opening)])
        place, end = start + len(opening), -1
        while end < 0 and (chunk := data[place : place + _STEP]):
            end = chunk.find(closing)
            passed = chunk if end < 0 else chunk[:end]
            kept.append(b"\n" * (len(passed) - len(passed.replace(b"\n", b""))))  # many times as fast as `count`
            place += len(passed)
            if isinstance(data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
                data.madvise(mmap.MADV_DONTNEED)  # or the pages that were passed count as memory in use
    return b"".join([*kept, data[place:]])


def _serialise(name: str, model: Any) -> bytes:
    """A live model as its framework would save it. Types are told by their methods, so that none is imported."""
    if hasattr(model, "astext"):
        return str(model.astext(show_meta_data=False)).encode()
    if hasattr(model, "SerializeToString"):
        try:
            return bytes(model.SerializeToString())
        except Exception as error:  # the class depends on protobuf's release
            advice = "if it is larger than 2 GiB, save it with external data and give its path"
            raise OpmapError(f"{name}: cannot be serialised ({error}); {advice}") from error
    if hasattr(model, "graph_signature"):
        import torch

        try:
            torch.export.save(model, archive := io.BytesIO())
        except Exception as error:
            raise OpmapError(f"{name}: torch.export.save failed: {error}") from error
        return archive.getvalue()
    if hasattr(model, "script"):
        return str(model.script()).encode()
    accepted = "a path, text, bytes, an ONNX ModelProto, an ExportedProgram or a TVM module"
    raise OpmapError(f"{name}: expected {accepted}, not {type(model).__name__}")


def _is_content(given: str) -> bool:
    return not given or "\n" in given or given.lstrip().startswith(("def @", "fn (", "#[", '{"'))


def _read(path: str) -> tuple[str, Data]:
    name = "<standard input>" if path == "-" else path
    try:
        if path == "-":
            data = _take(sys.stdin.buffer, limits.FILE_BYTES) if sys.stdin else b""
        else:
            with Path(path).open("rb") as stream:
                if os.fstat(stream.fileno()).st_size > _MAPPED_FROM:
                    with suppress(OSError):  # some file systems cannot
                        return name, map_file(stream.fileno(), Path(path))
                data = _take(stream, limits.FILE_BYTES)
    except (OSError, ValueError) as error:
        raise OpmapError(f"{name}: cannot be read: {getattr(error, 'strerror', error)}") from error
    if data is None:
        raise OpmapError(f"{name}: larger than the limit of {limits.FILE_BYTES >> 30} GiB for a stream")
    return name, data


def _gunzip(name: str, packed: Data) -> bytes:
    try:
        data = _take(gzip.GzipFile(fileobj=as_stream(packed)), limits.UNPACKED_BYTES)
    except (OSError, EOFError, zlib.error) as error:
        raise OpmapError(f"{name}: the gzip data is truncated or damaged: {error}") from error
    if data is None:
        raise OpmapError(f"{name}: unpacks to more than the limit of {limits.UNPACKED_BYTES >> 30} GiB")
    return data


def _take(stream: io.BufferedIOBase | BinaryIO, limit: int) -> bytes | None:
    """The whole stream, or None if it is longer than `limit`."""
    chunks, size = [], 0
    while chunk := stream.read(_CHUNK):
        chunks.append(chunk)
        size += len(chunk)
        if size > limit:
            return None
    return b"".join(chunks)

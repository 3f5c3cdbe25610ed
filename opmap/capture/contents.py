"""Keeping a copy of each distinct file, at little cost when the same one comes again.

A copy is never a link to the user's file, which may be overwritten. A model's large weights, which no report reads, are
left as holes that read as zeros and take no space.
"""

import mmap
import os
import threading
import time
from _blake2 import blake2b  # hashlib's own, without loading OpenSSL, which is a quarter of a hook's cost
from collections import deque
from contextlib import contextmanager
from pathlib import Path
from stat import S_ISREG

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    Data = bytes | mmap.mmap
    Span = tuple[int, int]  # a start and an end, in bytes
    FindWeights = Callable[[Data], Iterable[Span]]  # it may raise anything for a damaged model

_SMALL, _LARGE = 2**16, 2**24  # bytes: a weight that is worth a hole, and a file that is too large to hold in memory
_RECENT = 4  # models, whose repeats are recognised without parsing or hashing them
# A file's times advance in ticks, and a second write within one leaves them as they were.
_TICK_SECONDS, _COARSE_TICK_SECONDS = 0.05, 2.0


def new_hasher(start: bytes) -> blake2b:
    """For the digest that names a file or a manifest."""
    return blake2b(start, digest_size=16)


class _Stored:
    """The parts of a model between its weights. Another model that has them all has its weights in the same places."""

    def __init__(self, data: "Data", spans: "list[Span]", digest: str) -> None:
        self.size, self.parts, self.digest = len(data), [(start, data[start:end]) for start, end in spans], digest

    def equals(self, data: bytes) -> bool:
        return len(data) == self.size and all(data.startswith(part, start) for start, part in self.parts)


class Contents:
    """A folder of files that are named by their digests. Any process may add to it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stored: set[str] = set()
        self._by_status: dict[tuple[int, ...], str] = {}
        self._recent: deque[_Stored] = deque(maxlen=_RECENT)

    def add_file(self, path: Path, find_weights: "FindWeights | None" = None) -> "str | None":
        """Store a regular file's content, and return its digest. A file that has not changed is not read again."""
        try:
            now, status = time.time(), path.stat()
        except (OSError, ValueError):
            return None
        if not S_ISREG(status.st_mode):  # reading a pipe would take the model from the compiler
            return None
        key = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if key in self._by_status:
            return self._by_status[key]
        with opened(path) as data:
            digest = self.add(data, find_weights)
        tick = _TICK_SECONDS if status.st_ctime_ns % 10**9 else _COARSE_TICK_SECONDS
        if status.st_ino and now - max(status.st_mtime, status.st_ctime) > tick:
            self._by_status[key] = digest
        return digest

    def add(self, data: "Data", find_weights: "FindWeights | None" = None) -> str:
        """Store some content, and return its digest."""
        for earlier in tuple(self._recent):
            if isinstance(data, bytes) and earlier.equals(data):
                return earlier.digest
        spans = kept_spans(data, find_weights)
        hasher = new_hasher(str(spans).encode())
        for start, end in spans:
            hasher.update(data[start:end])
        digest = hasher.hexdigest()
        if digest not in self._stored and not (self._folder / digest).exists():
            write(self._folder / digest, data, spans)
        self._stored.add(digest)
        if find_weights and sum(end - start for start, end in spans) <= _LARGE:
            self._recent.append(_Stored(data, spans, digest))
        return digest


@contextmanager
def opened(path: Path) -> "Iterator[Data]":
    """A file's content. A large one is mapped, so that its weights are not read."""
    with path.open("rb") as stream:
        if os.fstat(stream.fileno()).st_size <= _LARGE:
            yield stream.read()
        else:
            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
                yield data


def kept_spans(data: "Data", find_weights: "FindWeights | None") -> "list[Span]":
    """The parts between a model's large weights. The last one ends where the data does."""
    try:
        weights = sorted(set(find_weights(data))) if find_weights else []
    except Exception:  # a damaged model, or one in another format, is kept whole for its reader to judge
        weights = []
    spans, place = [], 0
    for start, end in weights:
        if place <= start and start + _SMALL < end <= len(data):
            spans.append((place, start))
            place = end
    return [*spans, (place, len(data))]


def write(path: Path, data: "Data", spans: "list[Span] | None" = None) -> None:
    """Replace a file in one step, so that a crash leaves no half of it. With `spans`, the rest is left as holes."""
    path.parent.mkdir(exist_ok=True)
    temporary = path.with_name(f"{os.getpid()}-{threading.get_ident()}.tmp")
    with temporary.open("wb") as stream:
        for start, end in spans or [(0, len(data))]:
            stream.seek(start)
            stream.write(data[start:end])
        stream.truncate(len(data))
    temporary.replace(path)

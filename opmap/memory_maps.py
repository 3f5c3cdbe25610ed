"""Mapping files into memory. Windows can neither delete nor replace a file while it is mapped."""

import mmap
import sys
import threading
from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary

_paths: WeakKeyDictionary[mmap.mmap, Path] = WeakKeyDictionary()
_lock = threading.Lock()


def map_file(descriptor: int, path: Path) -> mmap.mmap:
    """Map an open file for reading."""
    data = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    if sys.platform == "win32":
        with _lock:
            _paths[data] = path.resolve()
    return data


def unmap(path: Path) -> None:
    """Call this before a file or folder is deleted, moved or replaced. On Windows it closes our maps of those files."""
    with _lock:
        for data, file in list(_paths.items()):
            if file.is_relative_to(path.resolve()):
                with suppress(BufferError):  # an array still points into it
                    data.close()

"""The temporary folder of one command."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opmap.errors import OpmapError
from opmap.memory_maps import unmap


@contextmanager
def workspace() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="opmap-", ignore_cleanup_errors=True) as folder:
            try:
                yield Path(folder).resolve()
            finally:
                unmap(Path(folder))
    except OSError as error:
        raise OpmapError(f"cannot work in the temporary folder: {error}") from error

"""Writing files so that a failure loses nothing."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from opmap.errors import OpmapError


def check_destination(path: Path, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse a path that cannot be written, or that is one of the inputs under any name."""
    try:
        if path.is_dir():
            raise OpmapError(f"{path}: is a folder; name a file to write")
        if not path.resolve().parent.is_dir():
            raise OpmapError(f"{path}: cannot be written: the folder {path.parent} does not exist")
        if path.is_file() and any(_is_same(path, given) for given in inputs):
            raise OpmapError(f"{path}: is also an input, and would be overwritten; choose another name")
    except (OSError, RuntimeError) as error:
        raise _unwritable(path, error) from error


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OpmapError(f"{path}: cannot be made a folder: {error.strerror}") from error


def write_file(path: Path, data: bytes | bytearray | Path) -> None:
    """Replace a file in one step, through any symbolic link, keeping its permissions. A stream is only written to.

    A file that is given as `data` is moved, not read into memory.
    """
    try:
        if (stream := _descriptor(path)) is not None or (path.exists() and not path.is_file()):
            with os.fdopen(os.dup(stream), "wb") if stream is not None else path.open("ab") as opened:
                if isinstance(data, Path):
                    with data.open("rb") as source:
                        shutil.copyfileobj(source, opened)
                else:
                    opened.write(data)
            return
        final = path.resolve()
        temporary = final.with_name(f".opmap-{os.urandom(6).hex()}.tmp")
        try:
            if isinstance(data, Path):
                shutil.move(data, temporary)
            else:
                temporary.write_bytes(data)
            if final.exists():
                shutil.copymode(final, temporary)
            temporary.replace(final)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(path, error) from error


def _descriptor(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout or /dev/fd/3 stands for, also through symbolic links."""
    while not (path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve()):
        if not (path.is_symlink() and path.exists()):
            return None
        path = path.parent / path.readlink()
    return int(path.name)


def _is_same(path: Path, given: str | Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(0) if given == "-" else Path(given).stat())
    except OSError:
        return False


def _unwritable(path: Path, error: Exception) -> OpmapError:
    return OpmapError(f"{path}: cannot be written: {getattr(error, 'strerror', error)}")

"""Writing files so that a failure loses nothing. `replacing` says which files may be written."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from opmap.errors import OpmapError
from opmap.memory_maps import unmap


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OpmapError(f"{path}: cannot be made a folder: {error.strerror}") from error


def as_folder(given: str | None) -> Path | None:
    """The folder that an option names, if it exists or ends with a slash. It is made if need be."""
    if not given or given == "-" or not (given.endswith(("/", os.sep)) or Path(given).is_dir()):
        return None
    make_folder(Path(given))
    return Path(given)


def write_file(path: Path, data: bytes | bytearray | Path) -> None:
    """Replace a file in one step, through any symbolic link, keeping its permissions. A stream is only written to.

    A file that is given as `data` is moved, not read into memory.
    """
    try:
        if is_stream(path):
            stream = _descriptor(path)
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
                unmap(data)
                shutil.move(data, temporary)
            else:
                temporary.write_bytes(data)
            if final.exists():
                shutil.copymode(final, temporary)
            unmap(final)
            temporary.replace(final)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path, error) from error


def set_aside(path: Path, ending: str) -> Path:
    """Add an ending to a file's name, if the file exists, and return the new name."""
    return rename(path, path.with_name(path.name + ending))


def rename(path: Path, to: Path) -> Path:
    try:
        with suppress(FileNotFoundError):
            unmap(path)
            unmap(to)
            path.replace(to)
    except OSError as error:
        raise unwritable(to, error) from error
    return to


def is_stream(path: Path) -> bool:
    """Whether `path` is a device, a pipe or an open file, which is added to and never replaced."""
    return _descriptor(path) is not None or (path.exists() and not path.is_file())


def _descriptor(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout or /dev/fd/3 stands for, also through symbolic links."""
    while not (path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve()):
        if not (path.is_symlink() and path.exists()):
            return None
        path = path.parent / path.readlink()
    return int(path.name)


def unwritable(path: Path, error: Exception) -> OpmapError:
    return OpmapError(f"{path}: cannot be written: {getattr(error, 'strerror', error)}")

"""Reading what the hooks captured, in opmap's own Python."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from opmap.capture.startup.sitecustomize import PROCESS, STAMP, stamp
from opmap.compilers.session import read_text
from opmap.errors import OpmapError
from opmap.inputs import Input, open_input


@dataclass
class Captured:
    """One distinct build, which may have failed."""

    module: str  # whose hook saw it
    directory: str  # the process's working directory
    arguments: list[str]  # the process's
    folder: Path
    model: str | None = None  # its path as the command gave it, if it was a file


def read_captures(root: Path) -> list[Captured]:
    """In the order in which each was last built."""
    found = []
    for folder in sorted(root.glob("*@*")):
        if any(folder.iterdir()):
            process = folder.with_name(PROCESS.format(folder.name.split("-")[1]))
            directory, *arguments = os.fsdecode(process.read_bytes() if process.exists() else b"").split("\0")
            found.append(Captured(folder.name.partition("@")[2], directory, arguments, folder))
    return found


def kept(copy: Path, name: str) -> Input:
    """A file that a hook saved with `Captures.keep`, under the name that messages give it."""
    if not copy.exists() or read_text(copy.with_suffix(STAMP)) not in ("", stamp(copy)):
        raise OpmapError(f"{name}: was changed or deleted after it was loaded")
    return replace(open_input(copy), name=name)

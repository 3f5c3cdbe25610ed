"""The files of a cut model. The host's parts are named after the accelerator's."""

import re
from collections.abc import Collection
from pathlib import Path

from opmap.formats.parts import ACCELERATOR, AFTER, BEFORE, PART_MARK
from opmap.inputs import open_input
from opmap.replacing import remove_model


def part_path(output: Path, role: str) -> Path:
    return output if role == ACCELERATOR else output.with_name(f"{output.stem}.{role}{output.suffix}")


def host_paths(output: Path) -> list[Path]:
    return [part_path(output, role) for role in (BEFORE, AFTER)]


def remove_stale_parts(output: Path, written: Collection[Path], inputs: Collection[str]) -> list[str]:
    """An earlier run's part would seem to belong to the new `output`. Returns notes to show."""
    notes = []
    for path in host_paths(output):
        if path not in written and path.is_file():
            is_part = path.stat().st_size and re.search(PART_MARK.encode(), open_input(path).data)
            if is_part and remove_model(path, [*inputs, *written]):
                notes.append(f"Removed {path}, a part of an earlier run.")
            else:
                notes.append(f"{path} is no part of this model.")
    return notes

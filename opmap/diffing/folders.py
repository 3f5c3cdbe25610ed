"""Folders with one report a model, as `opmap run --report FOLDER/` writes them."""

from collections.abc import Callable
from pathlib import Path

from opmap.api import load
from opmap.diffing.model import Diff, FolderDiff
from opmap.errors import OpmapError

_SUFFIXES = (".json", ".json.gz")


def is_folder(given: object) -> bool:
    try:
        return isinstance(given, str | Path) and given not in ("", "-") and Path(given).is_dir()
    except OSError:  # a report's text, which is too long for a name
        return False


def reports_in(folder: str | Path) -> dict[str, Path]:
    """By the model's name. An empty folder is refused, as it would pass every gate."""
    try:
        paths = sorted(path for path in Path(folder).iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise OpmapError(f"{folder}: cannot be read: {error.strerror}") from error
    found = {path.name.removesuffix(end): path for path in paths for end in _SUFFIXES if path.name.endswith(end)}
    if not found:
        raise OpmapError(f"{folder}: holds no reports; make them with `opmap run --report FOLDER/ -- COMMAND`")
    return found


def diff_folders(old: str, new: str, diff: Callable[[Path, Path], Diff]) -> FolderDiff:
    before, after = reports_in(old), reports_in(new)
    models = {}
    for name in filter(before.__contains__, after):
        try:
            models[name] = diff(before[name], after[name])
        except OpmapError as error:
            raise OpmapError(f"{name}: {error}") from error
    added = {name: load(path) for name, path in after.items() if name not in before}
    return FolderDiff(models=models, added=added, deleted=[name for name in before if name not in after])

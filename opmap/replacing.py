"""The one rule for every file that opmap writes: it replaces only what it wrote.

An output never takes the place of an input, of a file that a model keeps its weights in, or of a file of another kind.
A file's kind is told by its content, since names say little: `labels.json` and `model.json` look alike.
"""

import filecmp
import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from opmap import formats
from opmap.errors import OpmapError
from opmap.inputs import Input, open_input
from opmap.memory_maps import unmap
from opmap.outputs import is_stream, unwritable, write_file

_HEAD_BYTES = 2**13
_REPORT_KEYS = re.compile(  # as opmap writes them, or sorted
    r'"schema_version":\s*\d+,\s*"(?:revision|format)"|\A\{\s*"(?:allocations|build)":.*"call_sites":', re.DOTALL
)
# How opmap's other results begin. tests/product/test_replacing.py has every command replace each of its formats.
_RESULT = re.compile(
    r"""[*\s]*(?:[\d,]+\ (?:(?:->|→)\ [\d,]+\ )?(?:operator|model|budget)|passed:\ every|FAILED\ )  # text, Markdown
    | Total\ number\ of\ operators  # as tvmc prints it
    | (?:[^\n]*\n){1,3}\ \ function\ \ \   # a trace
    | (?:[^\n]*\n){1,40}[|\ ]*offloaded[\ |]+[\d,]+\ \(  # builds side by side
    | function,id,op, | target,status,operators, | \w+,depth,operators,  # CSV
    | <!doctype\ html>.*<title>opmap:
    | \{\s*"schema_version":\s*\d+,\s*"(?:builds|added|compiler)"
    | \{\s*"compiler":\s*"[^"]*",\s*"target":\s*"[^"]*",\s*"probes"
    | [^\n]*\ %[^\n]*:\ (?:(?:refused|accepted)\ alone|alone,\ |not\ probed,\ as\ )  # probes as text
    | Nothing\ to\ probe: | Failed\ build:
    | \**(?:Wrote\ [^\n]*\ for\ |Nothing\ written:|Nothing\ to\ fix:)  # what `fix` did
    | \{\s*"[^"]*":\s*\{\s*"name":\ "opmap  # Model Explorer's overlay
    """,
    re.VERBOSE | re.DOTALL,
)


def check_result(path: Path, inputs: Iterable[str | Path] = (), *, is_report: bool = False) -> None:
    """Refuse `path` for a listing, page, diff or other result. Only a saved report may replace a saved report."""
    if not (old := _existing(path, inputs)):
        return
    head = replace(old, data=old.data[:_HEAD_BYTES]).text
    if _REPORT_KEYS.search(head):
        if not is_report:
            raise _refusal(path, "is a saved report, and this output is not")
    elif not _RESULT.match(head):
        raise _refusal(path, f"is {_describe(old)}, not a result of opmap's")


def check_model(path: Path, inputs: Iterable[str | Path] = ()) -> None:
    """What can be refused before a model is made. `write_models` checks the rest."""
    _existing(path, inputs)


def write_models(files: Mapping[Path, Path], inputs: Collection[str | Path], mark: bytes | None = None) -> None:
    """Move models and their side files to their destinations, which are the keys: all, or none if any is refused.

    `mark` is a pattern that their writer leaves in what it writes. It tells a compiled model from a source model.
    """
    protected = _with_weights(inputs)
    new_weights, old_weights = set[Path](), set[Path]()
    for path, new in sorted(files.items()):
        if path not in new_weights:  # weights can pass for text, which would be decoded whole
            new_weights.update(_weight_files(new, path.parent))
            old_weights.update(_weight_files(path, path.parent))
    for path, new in files.items():
        if not (old := _existing(path, protected)):
            continue
        if path not in new_weights:
            _check_same_kind(path, old, _open(new), mark)
        elif path not in old_weights and not filecmp.cmp(path, new, shallow=False):
            raise _refusal(path, "may hold another model's weights")
    for path, new in files.items():
        write_file(path, new)


def remove_model(path: Path, kept: Collection[str | Path]) -> bool:
    """Delete a model that opmap wrote, and the files of weights that are named after it, unless it is one of `kept`."""
    protected = _with_weights(kept)
    files = [path, *(file for file in _weight_files(path, path.parent) if file == path.with_name(f"{path.name}.data"))]
    try:
        if any(_is_same(file, given) for file in files for given in protected):
            return False
        for file in files:
            unmap(file)
            file.unlink(missing_ok=True)
    except OSError as error:
        raise OpmapError(f"{path}: cannot be removed: {error.strerror}") from error
    return True


def _with_weights(models: Collection[str | Path]) -> list[str | Path]:
    """Some models' paths, and the files in which they keep their weights."""
    return [*models, *(file for given in models for file in _weight_files(Path(given), Path(given).parent))]


def _check_same_kind(path: Path, old: Input, new: Input | None, mark: bytes | None) -> None:
    kind = _describe(old)
    if new is None or kind != _describe(new):
        raise _refusal(path, f"is {kind}, and this output is not")
    if mark and re.search(mark, new.data) and not re.search(mark, old.data):
        raise _refusal(path, f"is {kind} that this command did not make")


def _existing(path: Path, inputs: Iterable[str | Path]) -> Input | None:
    """The content that writing `path` would destroy, if any. Refuses an input, and a path that cannot be written."""
    try:
        if path.is_dir():
            raise OpmapError(f"{path}: is a folder; name a file to write")
        if not path.exists() and not path.resolve().parent.is_dir():  # Windows' NUL is in no folder
            raise OpmapError(f"{path}: cannot be written: the folder {path.parent} does not exist")
        if path.is_file() and any(_is_same(path, given) for given in inputs):
            raise OpmapError(f"{path}: is also an input, and would be overwritten; choose another name")
        return None if is_stream(path) else _open(path)
    except (OSError, RuntimeError) as error:
        raise unwritable(path, error) from error


def _open(path: Path) -> Input | None:
    """None for a file that is missing or blank."""
    if not path.is_file() or (path.stat().st_size < _HEAD_BYTES and not path.read_bytes().strip()):
        return None
    return open_input(path)


def _weight_files(model: Path, folder: Path) -> list[Path]:
    """The files that a model would take its weights from, if it stood in `folder`."""
    given = _open(model)
    return [folder / name for name in formats.weight_files(given)] if given else []


def _describe(given: Input) -> str:
    if found := formats.find_format(given):
        return f"a model ({found.title})"
    return "a text file" if given.encoding else "a binary file"


def _is_same(path: Path, given: str | Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(0) if given == "-" else Path(given).stat())
    except (OSError, ValueError):
        return False


def _refusal(path: Path, cause: str) -> OpmapError:
    return OpmapError(f"{path}: {cause}, so it is not replaced; choose another name, or delete it")

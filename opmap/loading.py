"""Opening saved reports and folders of them, and telling a report from a graph."""

from pathlib import Path

from opmap import formats
from opmap.errors import OpmapError
from opmap.inputs import Input, open_input
from opmap.reports.codec import STALE, from_json
from opmap.reports.model import Report

_SUFFIXES = (".json", ".json.gz")
_BEFORE_TEXT = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"  # white space and byte order marks, in any encoding


def load(path: object) -> Report:
    given = open_input(path, "report")
    if is_graph(given):
        formats.read(given)  # a damaged graph, or a kind of file that no pair helps, has a better message
        raise given.error(f"{not_a_report(given)}; make one with `opmap report`")
    return from_json(given)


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
    if stale := [path for path in paths if path.name.endswith(f".json{STALE}")]:
        raise OpmapError(
            f"{stale[0]}: is out of date, as its model changed and opmap did not see it built; "
            "build the model again under `opmap run`, or delete this file"
        )
    if hidden := [path for path in paths if path.name.endswith(_SUFFIXES) and path not in found.values()]:
        raise OpmapError(f"{hidden[0]}: the folder also has a compressed report of this name; delete the stale one")
    if not found:
        raise OpmapError(f"{folder}: holds no reports; make them with `opmap run --report FOLDER/ -- COMMAND`")
    return found


def is_graph(given: Input) -> bool:
    is_json = given.data[:64].lstrip(_BEFORE_TEXT).startswith(b"{")
    return not is_json and formats.find_format(given) is not None


def not_a_report(graph: Input) -> str:
    title = formats.recognise(graph).title
    return f"{'an' if title[0] in 'AEIOU' else 'a'} {title} graph, not a saved report"

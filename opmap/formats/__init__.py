"""Bytes in, graph out. Each format is recognised by its content, and its reader is imported only when needed."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from opmap.inputs import Input

if TYPE_CHECKING:
    from opmap.graph import Graph

_RELAY = re.compile(r'def\s+@|#\[version = "|^\s*(?:free_var %|fn\s*\(\s*[%)])', re.MULTILINE)
_REPORT = re.compile(r'(?:.*\n){0,20}?\s*\{\s*"schema_version"')
_RELAX = re.compile(r"@(?:I|tvm\.script)\.ir_module|@R\.function")


class Format(NamedTuple):
    name: str  # of its package, which has `read(Input) -> Graph`; also `Graph.format`
    title: str
    recognises: Callable[[Input], object]
    weight_files: Callable[[Input], list[str]] | None = None

    def read(self, given: Input) -> "Graph":
        graph: Graph = import_module(f"{__name__}.{self.name}").read(given)
        return graph.freeze()


def _holds(pattern: re.Pattern[str]) -> Callable[[Input], object]:
    """A saved report holds a program's text too."""
    return lambda given: not _REPORT.match(given.text, 0, 4096) and pattern.search(given.text)


def _onnx_weight_files(given: Input) -> list[str]:
    from opmap.formats.onnx import weights

    return weights.weight_files(given)


# The binary formats come first, so that their weights are never decoded as text.
FORMATS = (
    Format("tflite", "TFLite", lambda given: given.data[4:8] == b"TFL3"),
    Format("pt2", "torch.export", lambda given: given.data[:4] == b"PK\3\4" or given.data[4:6] == b"ET"),
    Format("onnx", "ONNX", lambda given: given.data[0] == 0x08, _onnx_weight_files),
    Format("relay", "Relay", _holds(_RELAY)),
    Format("relax", "Relax", _holds(_RELAX)),
)


def find_format(given: Input) -> Format | None:
    return next((candidate for candidate in FORMATS if candidate.recognises(given)), None)


def recognise(given: Input) -> Format:
    if found := find_format(given):
        return found
    titles = ", ".join(candidate.title for candidate in FORMATS)
    if given.encoding is None:
        raise given.error(f"a binary file in none of the formats that opmap reads ({titles})")
    if re.search("^full_codegen:", given.text, re.MULTILINE):
        raise given.error("this lists XLA's lowerings; give an exported model (.pt2) first, and this file second")
    if _REPORT.match(given.text, 0, 4096):
        raise given.error("this is a saved report, not a graph; give it alone to render it, or use `opmap diff`")
    raise given.error(
        f"holds no graph in a format that opmap reads ({titles}): "
        "a Relay dump has `def @main(`, and Relax TVMScript has `@R.function`. "
        "A log goes after --log, and a profile after --profile"
    )


def weight_files(given: Input) -> list[str]:
    """The files that a model keeps its weights in, by their paths from its folder."""
    found = find_format(given)
    return found.weight_files(given) if found and found.weight_files else []


def read(given: Input) -> "Graph":
    return recognise(given).read(given)

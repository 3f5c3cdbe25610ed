"""The toolkit's verbose log. Its Python half lists the rewrites, and its native half the layers and the memory."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from opmap.compilers.rknn.table import HEADER, INPUT, Layer, first_shape, read_tables
from opmap.inputs import Input

FOLDING = "fold_constant"

_SIGNATURE = re.compile(r"rknn-toolkit2 version|librknnc version|[DIWE] RKNN: \[|fuse_ops results:")
_VERSION = re.compile(r"(?:rknn-toolkit2|librknnc) version: (\d[\w.]*)")
_LOADING, _CROPPING = re.compile("rknn-toolkit2 version: 2"), "need to crop the model"
_START = re.compile(r"base_optimize \.\.\.")
_REWRITE = re.compile(r"(?<!\w)(\w+):? remove nodes? = \[(.*?)(\](?:, add node = \[(.*)\])?)?[ \t]*$", re.M)
_NAME = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")  # as Python prints a string
_MEMORY = re.compile(r"Total (Internal|Weight) Memory Size:? (\d{1,15}(?:\.\d+)?(?:e\+\d\d)?)(KB)?")
_POOLS = {"Internal": "internal", "Weight": "weights"}
_TENSOR = re.compile(r"(?<!\S)(\d{1,9}) +\w+ +(\S+) +\w+ +\w+ +\(([\d,]*)\) +\([\d,]*\) +\|")


class Rewrite(NamedTuple):
    """One application of a rule. A node that the rule changes or moves is on both sides."""

    rule: str
    removed: list[str]
    added: list[str]


class TensorUse(NamedTuple):
    """A row of the table of feature tensors: a tensor that a layer reads or keeps its temporary values in."""

    layer: int
    name: str
    shape: tuple[int, ...]


@dataclass(eq=False)
class Log:
    """One build."""

    file: Input  # which has its table
    layers: list[Layer]
    text: str = ""
    version: str | None = None
    rewrites: list[Rewrite] | None = None  # None if the Python half is missing
    tensors: list[TensorUse] = field(default_factory=list)
    memory: dict[str, int] = field(default_factory=dict)
    is_whole_model: bool = False  # whether the log shows that `load_onnx` chose no other inputs or outputs

    @property
    def input_shapes(self) -> list[tuple[int, ...] | None]:
        return [first_shape(layer.writes) for layer in self.layers if layer.kind == INPUT]


def recognises(given: Input) -> bool:
    return bool(_SIGNATURE.search(given.text) or HEADER.search(given.text))


def read_logs(files: list[Input]) -> list[Log]:
    """The builds that got as far as their table, in order.

    The halves go to different streams. Where they were saved apart, the builds of one file pair up with the other's.
    """
    logs = [log for given in files for log in _read_file(given)]
    apart = [half for given in files if not HEADER.search(given.text) for half in _python_halves(given)]
    if len(apart) == len(lacking := [log for log in logs if log.rewrites is None]):
        for log, rewrites in zip(lacking, apart, strict=True):
            log.rewrites = rewrites
    return logs


def which_build(build: Log, builds: list[Log]) -> str:
    """The note for a report on one of several."""
    shapes = ", ".join(str(list(shape or ())) for shape in build.input_shapes)
    return f"The log has {len(builds)} builds of this model. This is number {builds.index(build) + 1}, for {shapes}."


def _python_halves(given: Input) -> list[list[Rewrite]]:
    starts = [found.start() for found in _START.finditer(given.text)]
    return [_read_rewrites(given, *span) for span in zip(starts, [*starts[1:], len(given.text)], strict=False)]


def _read_file(given: Input) -> list[Log]:
    text, tables = given.text, list(read_tables(given))
    logs, previous = list[Log](), 0
    for table, following in zip(tables, [*[table.start for table in tables[1:]], len(text)], strict=False):
        start = max([found.start() for found in _START.finditer(text, previous, table.start)], default=None)
        end = found.start() if (found := _START.search(text, table.end, following)) else following
        log = Log(given, table.layers, text[previous if start is None else start : end])
        log.version = found[1] if (found := _VERSION.search(text, previous, table.start)) else None
        log.rewrites = None if start is None else _read_rewrites(given, start, table.start)
        if logs and start is None and not log.version:  # a further shape of `dynamic_input`
            log.version, log.rewrites = logs[-1].version, logs[-1].rewrites
        log.is_whole_model = bool(_LOADING.search(text, previous, table.start)) and _CROPPING not in text
        log.tensors = [_tensor_use(row) for row in _TENSOR.finditer(text, table.end, end)]
        for pool, size, unit in _MEMORY.findall(text, table.end, end):
            log.memory[_POOLS[pool]] = round(float(size) * (1024 if unit else 1))
        previous = table.end
        if not any(layer.microseconds for layer in table.layers):  # or else it is the runtime's
            logs.append(log)
    return logs


def _read_rewrites(given: Input, start: int, end: int) -> list[Rewrite]:
    rewrites = []
    for line in _REWRITE.finditer(given.text, start, end):
        if not line[3]:
            raise given.error(f"the list of nodes that {line[1]} rewrote is cut short", line.start())
        rewrites.append(Rewrite(line[1], _names(line[2]), _names(line[4] or "")))
    return rewrites


def _names(listed: str) -> list[str]:
    names = [single or double for single, double in _NAME.findall(listed)]
    return [re.sub(r"\\(.)", r"\1", name) if "\\" in name else name for name in names]


def _tensor_use(row: re.Match[str]) -> TensorUse:
    shape = tuple(int(size[:18]) for size in row[3].split(",") if size)
    return TensorUse(int(row[1]), row[2], shape)

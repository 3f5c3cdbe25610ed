"""The TFLite file that Vela writes: its `ethos-u` operators, their command streams, and the core that made them."""

import re
from dataclasses import dataclass, field
from enum import Enum
from struct import unpack_from
from typing import cast

from opmap.formats.statements import Statement
from opmap.formats.tflite import Reader
from opmap.formats.tflite.flatbuffer import Table
from opmap.graph import Graph

CODE = "ethos-u"  # of the custom operator, and the target's name
OPERATIONS = "operations"  # a region's attribute: how many kernels, and copies of anything but constants, it runs
VERSION = re.compile(r"Vela (\d[\w.+]{0,40})")  # in the description, if the Python core wrote it, but not up to 3.0

_OWN_INPUTS = 4  # the command stream, the weights and two scratch tensors
# What precedes the commands, in each of the two formats. The group is the NPU's configuration word.
_HEADERS = (
    re.compile(rb"COP1\x01.{3}(.{4}).{4}(?:\x05\0\0\0)*\x02.{3}", re.DOTALL),
    re.compile(rb"COP2.{24}VEUM.{8}(.{4}).{20}", re.DOTALL),
)
_PRODUCTS = {0: "u55", 1: "u65", 2: "u85"}  # in that word's top four bits; the lowest four are log2 of its MAC units
_KERNELS = range(0x002, 0x008)  # convolutions, pooling, elementwise operations and resizing
_DMA_START, _DMA_SOURCE = 0x010, 0x130
_HAS_PAYLOAD = 0x4000
_HAS_RANK = 9  # a tensor's field, which the first releases of Regor lack; those were for the U85 only
_PYTHON_STREAM = re.compile(r"_split_\d+_command_stream$")


class Core(Enum):
    """Only the last may pass a tensor between two regions without declaring it."""

    PYTHON = 1
    EARLY_REGOR = 2
    REGOR = 3


@dataclass
class Facts:
    """What a compiled file tells of its build."""

    core: Core | None = None
    target: str | None = None
    scratch: set[int] = field(default_factory=set)  # the sizes of the scratch tensors, in bytes
    weights: int = 0  # the bytes of the regions' constants, which share one tensor in each subgraph
    streams: list[int] = field(default_factory=list)  # the bytes of each region's command stream
    kernels: list[set[int]] = field(default_factory=list)  # for each region, where in its stream one starts, in bytes


def facts_of(compiled: Graph) -> Facts:
    return cast(Facts, compiled.graph.setdefault("vela", Facts()))


class OutputReader(Reader):
    def tensor_names(self) -> list[str]:
        names, facts = super().tensor_names(), facts_of(self.graph)
        is_signed = VERSION.match(self.graph.description)
        if is_signed or any(map(_PYTHON_STREAM.search, names)):
            facts.core = Core.PYTHON
        # Vela 3.0 renames what a region hands to the host.
        return [name.removesuffix("_cpu") for name in names] if facts.core is Core.PYTHON and not is_signed else names

    def statement(self, operator: Table) -> Statement:
        statement, facts = super().statement(operator), facts_of(self.graph)
        if statement.op == CODE:
            facts.core = facts.core or Core.REGOR
            own = [self.tensors[cast(int, key)] for key in statement.inputs[:_OWN_INPUTS] if key is not None]
            facts.scratch.update(size for tensor in own[2:] for size in self.file.vector(tensor, 0, most=1))
            statement.inputs = statement.inputs[_OWN_INPUTS:]
            stream = self.content(own[0]) if own else b""
            facts.streams.append(len(stream))
            facts.weights = max([facts.weights, *[self._data(tensor)[1] for tensor in own[1:2]]])
            if header := next(filter(None, (pattern.match(stream) for pattern in _HEADERS)), None):
                kernels, copies = _operations(stream, header.end())
                statement.attrs = {OPERATIONS: str(len(kernels) + copies)}
                facts.kernels.append(kernels)
                self._identify(header[1], own[0], facts)
        return statement

    def _identify(self, configuration: bytes, stream: Table, facts: Facts) -> None:
        product = _PRODUCTS.get(configuration[3] >> 4)
        if product == "u85" and not stream[1][_HAS_RANK]:
            facts.core = Core.EARLY_REGOR
        if product and (facts.core is not Core.PYTHON or VERSION.match(self.graph.description)):  # 3.0 leaves it 0
            facts.target = f"ethos-{product}-{2 ** (configuration[0] & 15)}"


def _operations(stream: bytes, start: int) -> tuple[set[int], int]:
    """The offsets of the kernels, and the number of copies of anything but constants."""
    kernels, copies, source = set(), 0, 0
    words = enumerate(unpack_from(f"<{(len(stream) - start) // 4}I", stream, start))
    for place, word in words:
        code = word & 0xFFFF
        if code & _HAS_PAYLOAD:
            next(words, None)
        elif code == _DMA_SOURCE:
            source = word >> 16 & 7
        elif code in _KERNELS:
            kernels.add(4 * place)
        elif code == _DMA_START and source:
            copies += 1
    return kernels, copies

"""The TFLite file that Vela writes: its `ethos-u` operators, their command streams, and the core that made them."""

import re
from enum import Enum
from struct import unpack_from
from typing import cast

from opmap.formats.statements import Statement
from opmap.formats.tflite import Reader
from opmap.formats.tflite.flatbuffer import Table

CODE = "ethos-u"  # of the custom operator, and the target's name
OPERATIONS = "operations"  # a region's attribute: how many kernels, and copies of anything but constants, it runs

# The first two declare every tensor that passes between regions.
Core = Enum("Core", "PYTHON EARLY_REGOR REGOR REGOR_U85")

_OWN_INPUTS = 4  # the command stream, the weights and two scratch tensors
# The NPU's configuration, whose top four bits give the product; padding; and the number of words that follow.
_HEADER = re.compile(rb"COP1\x01.{6}(.).{4}(?:\x05\0\0\0)*\x02.{3}", re.DOTALL)
_U85 = 2
_KERNELS = range(0x002, 0x008)  # convolutions, pooling, elementwise operations and resizing
_DMA_START, _DMA_SOURCE = 0x010, 0x130
_HAS_PAYLOAD = 0x4000
_HAS_RANK = 9  # a tensor's field, which the first releases of Regor lack; those were for the U85 only


class OutputReader(Reader):
    """Leaves the core among the graph's attributes, as `core`."""

    def statement(self, operator: Table) -> Statement:
        statement, facts = super().statement(operator), self.graph.graph
        if statement.op == CODE:
            facts["core"] = Core.PYTHON if re.match(r"Vela \d", self.description) else Core.REGOR
            if statement.inputs and statement.inputs[0] is not None:
                tensor = self.tensors[cast(int, statement.inputs[0])]
                if header := _HEADER.match(stream := self.content(tensor)):
                    statement.attrs = {OPERATIONS: str(_count_operations(stream, header.end()))}
                    if header[1][0] >> 4 == _U85:
                        facts["core"] = Core.REGOR_U85 if tensor[1][_HAS_RANK] else Core.EARLY_REGOR
            statement.inputs = statement.inputs[_OWN_INPUTS:]
        return statement


def _count_operations(stream: bytes, start: int) -> int:
    operations = source = 0
    words = iter(unpack_from(f"<{(len(stream) - start) // 4}I", stream, start))
    for word in words:
        code = word & 0xFFFF
        if code & _HAS_PAYLOAD:
            next(words, None)
        elif code == _DMA_SOURCE:
            source = word >> 16 & 7
        elif code in _KERNELS or (code == _DMA_START and source):
            operations += 1
    return operations

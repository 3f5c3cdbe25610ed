"""What an Ethos-U command stream tells of its region."""

import re
from struct import unpack_from
from typing import NamedTuple

# The NPU's configuration, whose top four bits give the product; padding; and the number of words that follow.
_HEADER = re.compile(rb"COP1\x01.{6}(.).{4}(?:\x05\0\0\0)*\x02.{3}", re.DOTALL)
_U85 = 2
_KERNELS = range(0x002, 0x008)  # convolutions, pooling, elementwise operations and resizing
_DMA_START, _DMA_SOURCE = 0x010, 0x130
_HAS_PAYLOAD = 0x4000


class Commands(NamedTuple):
    is_u85: bool
    operations: int  # kernels, and copies of anything but constants


def read_commands(stream: bytes) -> Commands | None:
    """None for a stream in another format."""
    if not (header := _HEADER.match(stream)):
        return None
    operations = source = 0
    words = iter(unpack_from(f"<{(len(stream) - header.end()) // 4}I", stream, header.end()))
    for word in words:
        code = word & 0xFFFF
        if code & _HAS_PAYLOAD:
            next(words, None)
        elif code == _DMA_SOURCE:
            source = word >> 16 & 7
        elif code in _KERNELS or (code == _DMA_START and source):
            operations += 1
    return Commands(header[1][0] >> 4 == _U85, operations)

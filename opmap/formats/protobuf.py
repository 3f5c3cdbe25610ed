"""The wire format of protocol buffers, for passing over fields without reading them."""

from collections.abc import Iterator

from opmap.inputs import Data

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type
_LONGEST_VARINT = 10


class WireError(ValueError):
    """The bytes are not a whole message."""


def fields(data: Data, start: int, end: int) -> Iterator[tuple[int, int | None, int, int]]:
    """Each field of the message in `data[start:end]`: its number, its value, and where its content starts and ends.

    The value is unsigned, and None for a string, a nested message or a packed list, whose content is not touched.
    """
    while start < end:
        tag, start = _varint(data, start, end)
        number, wire_type = tag >> 3, tag & 7
        value: int | None = None
        if wire_type == _LENGTH_DELIMITED:
            size, start = _varint(data, start, end)
            stop = start + size
        elif wire_type == _VARINT:
            value, stop = _varint(data, start, end)
        elif wire_type in _FIXED_BYTES:
            stop = start + _FIXED_BYTES[wire_type]
            value = int.from_bytes(data[start:stop], "little")
        else:
            raise WireError(f"an unknown type of field before byte {start:,}")
        if not number or stop > end:
            raise WireError(f"the field at byte {start:,} {'is cut short' if number else 'has no number'}")
        yield number, value, start, stop
        start = stop


def packed(data: Data, start: int, end: int) -> Iterator[int]:
    """The unsigned numbers of a packed list."""
    while start < end:
        value, start = _varint(data, start, end)
        yield value


def header(number: int, size: int) -> bytes:
    """What precedes the content of a length-delimited field."""
    return pack([number << 3 | _LENGTH_DELIMITED, size])


def pack(values: list[int]) -> bytes:
    """Unsigned numbers as a packed list."""
    encoded = bytearray()
    for value in values:
        while value >> 7:
            encoded.append(value & 0x7F | 0x80)
            value >>= 7
        encoded.append(value)
    return bytes(encoded)


def _varint(data: Data, start: int, end: int) -> tuple[int, int]:
    """The number, and the place after it."""
    value = shift = 0
    for place in range(start, min(end, start + _LONGEST_VARINT)):
        byte = data[place]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, place + 1
        shift += 7
    raise WireError(f"the number at byte {start:,} does not end")

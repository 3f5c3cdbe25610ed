"""Where a TFLite model's weights lie, so that the hook need not copy them. Standard library only."""

from __future__ import annotations

from collections.abc import Iterator
from struct import unpack_from
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...capture.contents import Data, Span

_BUFFERS = 4  # the field of the table Model
_DATA, _OFFSET, _SIZE = 0, 1, 2  # the fields of the table Buffer. The last two are for data after the flatbuffer.


def find_weights(model: Data) -> Iterator[Span]:
    field = _field(model, _follow(model, 0), _BUFFERS) if model[4:8] == b"TFL3" else None
    if not field:
        return
    buffers = _follow(model, field)
    for index in range(_read(model, "<I", buffers)):
        buffer = _follow(model, buffers + 4 + 4 * index)
        data, offset, size = (_field(model, buffer, number) for number in (_DATA, _OFFSET, _SIZE))
        if data:
            start = _follow(model, data) + 4
            yield start, start + _read(model, "<I", start - 4)
        elif offset and size:
            start = _read(model, "<Q", offset)
            yield start, start + _read(model, "<Q", size)


def _field(model: Data, table: int, number: int) -> int | None:
    """The position of a table's field, if it is set."""
    vtable, entry = table - _read(model, "<i", table), 4 + 2 * number
    offset = _read(model, "<H", vtable + entry) if entry < _read(model, "<H", vtable) else 0
    return table + offset if offset else None


def _follow(model: Data, place: int) -> int:
    return place + _read(model, "<I", place)


def _read(model: Data, layout: str, place: int) -> int:
    return int(unpack_from(layout, model, place)[0])

"""Where an ONNX model's weights lie, so that a hook need not copy them."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .contents import Data, Span

_WEIGHTS = (7, 5, 9)  # the way to them through onnx.proto's fields: graph, initializer, raw_data
_LARGE = 2**16
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type


def find_weights(model: "Data") -> "Iterator[Span]":
    return _spans(model, 0, len(model), _WEIGHTS)


def _spans(model: "Data", place: int, end: int, way: "tuple[int, ...]") -> "Iterator[Span]":
    while place < end:
        tag, place = _varint(model, place)
        if tag & 7 == 0:
            place = _varint(model, place)[1]
        elif tag & 7 == 2:
            size, start = _varint(model, place)
            place = start + size
            if tag >> 3 == way[0] and size > _LARGE and place <= end:
                yield from _spans(model, start, place, way[1:]) if way[1:] else [(start, place)]
        else:
            place += _FIXED_BYTES[tag & 7]


def _varint(model: "Data", place: int) -> "tuple[int, int]":
    value = shift = 0
    while model[place] & 0x80:
        value, shift, place = value | (model[place] & 0x7F) << shift, shift + 7, place + 1
    return value | model[place] << shift, place + 1

"""An ONNX file without its weights, which are passed over unread, so that protobuf parses only the graph."""

from opmap import limits
from opmap.formats.protobuf import WireError, fields, header
from opmap.inputs import Data, Input

SMALL_BYTES = 1024  # a field up to this size is kept whatever it holds, so that shapes, axes and scales stay readable

_SKIPPED = "skipped"
# For each message of onnx.proto that can hold weights, the fields that lead to them, by number.
_MESSAGES = {
    "model": {7: "graph", 20: _SKIPPED, 25: "function"},  # 20 is for training only
    "graph": {1: "node", 5: "tensor", 15: "sparse tensor"},
    "function": {7: "node", 11: "attribute"},
    "node": {5: "attribute"},
    # 4 is a string, in which an EPContext node may embed its compiled code and weights.
    "attribute": {4: _SKIPPED, 5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse tensor"},
    "sparse tensor": {1: "tensor", 2: "tensor"},
    "tensor": dict.fromkeys((4, 5, 6, 7, 9, 10, 11), _SKIPPED),  # its data, in each encoding
}

_Piece = bytes | range  # new bytes, or a span of the file


def without_weights(given: Input) -> bytes:
    """The model, with each large tensor left with its name, type and shape. Raises WireError for a damaged file."""
    data = given.data
    pieces = _pieces(data, "model", 0, len(data), 0)
    given.check_size(sum(map(len, pieces)))
    return b"".join([data[piece.start : piece.stop] if isinstance(piece, range) else piece for piece in pieces])


def _pieces(data: Data, message: str, start: int, end: int, depth: int) -> list[_Piece]:
    if depth > limits.NESTING:
        raise WireError(f"more than {limits.NESTING} messages are nested at byte {start:,}")
    pieces: list[_Piece] = []
    inner_messages = _MESSAGES[message]
    kept_from = field_start = start
    for number, _, content, stop in fields(data, start, end):
        if stop - content > SMALL_BYTES and (inner := inner_messages.get(number)):
            pieces.append(range(kept_from, field_start))
            kept_from = stop
            if inner != _SKIPPED:
                kept = _pieces(data, inner, content, stop, depth + 1)
                pieces += [header(number, sum(map(len, kept))), *kept]
        field_start = stop
    pieces.append(range(kept_from, end))
    return pieces

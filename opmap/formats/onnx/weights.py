"""An ONNX file without its weights, which are passed over unread, so that protobuf parses only the graph."""

import mmap
import os
import re

from opmap import limits
from opmap.formats.protobuf import WireError, fields, header
from opmap.inputs import Input

_SMALL_BYTES = 1024  # a field up to this size is always kept, so that shapes, axes and scales stay readable

_LOCATION = re.compile(rb"\x0a\x08location(?=\x12)")  # the key, as protobuf encodes it, before a file's name
_SKIPPED = "skipped"
_RELEASE_EVERY = 32  # weights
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


def without_weights(given: Input) -> bytes:
    """The model, with each large tensor left with its name, type and shape. Raises WireError for a damaged file."""
    return _Copier(given).message("model", 0, len(given.data), 0)


def weight_files(given: Input) -> list[str]:
    """The files that tensors with external data name. A file that is no whole model has none."""
    try:
        graph = without_weights(given)
        entries = [next(fields(graph, found.end(), len(graph))) for found in _LOCATION.finditer(graph)]
    except WireError:
        return []
    return list(dict.fromkeys(os.fsdecode(graph[start:end]) for _, _, start, end in entries))


class _Copier:
    def __init__(self, given: Input) -> None:
        self.given, self.data = given, given.data
        self.copied = self.skipped = 0  # bytes, and fields

    def message(self, kind: str, start: int, end: int, depth: int) -> bytes:
        if depth > limits.NESTING:
            raise WireError(f"more than {limits.NESTING} messages are nested at byte {start:,}")
        pieces, inner_kinds = [], _MESSAGES[kind]
        kept_from = field_start = start
        for number, _, content, stop in fields(self.data, start, end):
            if stop - content > _SMALL_BYTES and (inner := inner_kinds.get(number)):
                pieces.append(self._copy(kept_from, field_start))
                kept_from = stop
                if inner == _SKIPPED:
                    self._skip()
                else:
                    kept = self.message(inner, content, stop, depth + 1)
                    pieces += [header(number, len(kept)), kept]
            field_start = stop
        return b"".join([*pieces, self._copy(kept_from, end)])

    def _copy(self, start: int, end: int) -> bytes:
        self.copied += end - start
        self.given.check_size(self.copied)
        return self.data[start:end]

    def _skip(self) -> None:
        """The system maps some pages around each weight's name, and they count as memory in use until released."""
        self.skipped += 1
        if self.skipped % _RELEASE_EVERY == 0 and isinstance(self.data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            self.data.madvise(mmap.MADV_DONTNEED)

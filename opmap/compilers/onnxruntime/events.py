"""The events of ONNX Runtime's profile, which is a Chrome trace."""

import re

import msgspec

from opmap.inputs import Data, Input

KERNEL_TIME = "_kernel_time"  # after a node's name

_START = re.compile(r'\s*\[\s*\{[^{}]*(?:\{[^{}]*\}[^{}]*)?"(?:cat|ph)"\s*:')
_HEAD_BYTES = 2**16
# A node's name as the runtime lays it out: an event's own, or that of the node which launched a GPU's kernel.
_NAME = re.compile(rf'(?<="name" :").*?(?=","args" : \{{)|(?<="parent_name" : ").*?{KERNEL_TIME}(?=")')
_CONTROL_CHARACTER = re.compile(r"[\b\f\n\r\t]")


class Arguments(msgspec.Struct, gc=False):
    op_name: str = ""
    provider: str = ""
    node_index: str | int = ""
    parent_name: str = ""
    input_type_shape: msgspec.Raw = msgspec.Raw(b"[]")
    output_type_shape: msgspec.Raw = msgspec.Raw(b"[]")


class Event(msgspec.Struct, gc=False, eq=False):
    """Times are in microseconds."""

    cat: str = ""
    name: str = ""
    tid: int = 0
    ts: float = 0
    dur: float = 0
    args: Arguments = msgspec.field(default_factory=Arguments)

    @property
    def end(self) -> float:
        return self.ts + self.dur

    @property
    def is_node(self) -> bool:
        """Whether it is one execution of a node, as the host timed it."""
        return self.name.endswith(KERNEL_TIME)

    @property
    def is_unnamed(self) -> bool:
        """The runtime calls a node without a name after its type and index."""
        return self.name == f"{self.args.op_name}_{self.args.node_index}{KERNEL_TIME}"


def recognises(given: Input) -> bool:
    return bool(given.encoding and _START.match(given.data[:_HEAD_BYTES].decode(given.encoding, "ignore")))


def decode(given: Input) -> list[Event]:
    """Up to release 1.30 the runtime does not escape names, so that a quote or a backslash in one breaks the JSON."""
    events = _parse(given.data) or _parse(given.text)  # the bytes first, so that a large file is not copied
    if events and not any(map(_CONTROL_CHARACTER.search, {event.name for event in events})):  # as in `dir\new`
        return events
    escaped = _NAME.sub(lambda name: msgspec.json.encode(name[0]).decode()[1:-1], given.text)
    try:
        return msgspec.json.decode(escaped, type=list[Event])
    except (msgspec.DecodeError, RecursionError) as error:
        raise given.error(f"ONNX Runtime's profile is truncated or damaged: {error}") from None


def _parse(content: Data | str) -> list[Event] | None:
    try:
        return msgspec.json.decode(content, type=list[Event])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


def shapes(tensors: msgspec.Raw) -> list[tuple[int, ...]]:
    """From a list such as `[{"float": [1, 8]}]`. Empty if it has another form."""
    try:
        found = msgspec.json.decode(tensors, type=list[dict[str, tuple[int, ...]]])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return []
    return [shape for tensor in found for shape in tensor.values()]

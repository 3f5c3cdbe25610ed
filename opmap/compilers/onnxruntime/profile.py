"""Reading ONNX Runtime's profile, a Chrome trace with an event for each kernel in each run."""

import re
from collections import defaultdict
from typing import NamedTuple

import msgspec

from opmap.compilers.onnxruntime.hook import CPU
from opmap.compilers.onnxruntime.kernels import Kernel, listed
from opmap.inputs import Input

_START = re.compile(r'\s*\[\s*\{[^{}]*(?:\{[^{}]*\}[^{}]*)?"(?:cat|ph)"\s*:')
_HEAD_BYTES = 2**16
_KERNEL_TIME, _RUN = "_kernel_time", "model_run"
_LONGEST = 10**15  # microseconds


class _Arguments(msgspec.Struct, gc=False):
    op_name: str = ""
    provider: str = CPU
    node_index: str | int = ""
    output_type_shape: msgspec.Raw = msgspec.Raw(b"[]")


class _Event(msgspec.Struct, gc=False):
    name: str = ""
    tid: int = 0
    ts: float = 0
    dur: float = 0
    args: _Arguments | None = None


class Timed(NamedTuple):
    kernel: Kernel
    microseconds: float  # the mean for one run
    shape: tuple[int, ...] | None  # of its first result, in the last run


class Profile(NamedTuple):
    kernels: list[Timed]  # in the order in which they first ended
    runs: int
    is_warm: bool  # whether a warm-up was left out


def recognises(given: Input) -> bool:
    return bool(given.encoding and _START.match(given.data[:_HEAD_BYTES].decode(given.encoding, "ignore")))


def read(given: Input) -> Profile:
    events = _decode(given)
    runs = [event for event in events if event.name == _RUN]
    if not runs:
        raise given.error("holds no inference; end profiling after the session has run")
    warm_up_ends = min(run.ts + run.dur for run in runs)
    warm = [run for run in runs if run.ts >= warm_up_ends]
    # A profile that reached its limit of events ends within a run.
    start, end = min(run.ts for run in warm or runs), max(run.ts + run.dur for run in runs)
    totals = defaultdict[tuple[str, str | int], float](float)
    last: dict[tuple[str, str | int], _Arguments] = {}
    ended = defaultdict[int, list[_Event]](list)  # by thread, the kernels that no later one has enclosed
    for event in events:
        if event.args and event.name.endswith(_KERNEL_TIME):
            key, own, earlier = (event.name, event.args.node_index), event.dur, ended[event.tid]
            while earlier and earlier[-1].ts >= event.ts:  # If, Loop and Scan end after the kernels of their bodies
                own -= earlier.pop().dur
            earlier.append(event)
            totals[key] += max(own, 0) if start <= event.ts <= end else 0
            last[key] = event.args
    if not last:
        raise given.error("has no kernel's time")
    if not all(0 <= total < _LONGEST for total in totals.values()):
        raise given.error("the profile is damaged: a kernel's time is out of range")
    number = len(warm or runs)
    return Profile([_timed(key[0], last[key], total / number) for key, total in totals.items()], number, bool(warm))


def _decode(given: Input) -> list[_Event]:
    """From the bytes, where they are plain UTF-8, which spares a large file being copied."""
    try:
        try:
            return msgspec.json.decode(given.data, type=list[_Event])
        except (msgspec.DecodeError, UnicodeDecodeError):
            return msgspec.json.decode(given.text, type=list[_Event])
    except (msgspec.DecodeError, RecursionError) as error:
        raise given.error(f"ONNX Runtime's profile is truncated or damaged: {error}") from None


def _timed(event: str, arguments: _Arguments, microseconds: float) -> Timed:
    name, index = event.removesuffix(_KERNEL_TIME), str(arguments.node_index)
    kernel = listed(name, arguments.op_name, arguments.provider)
    if name == f"{arguments.op_name}_{index}" and index.isdecimal() and len(index) < 10:  # as it calls an unnamed one
        kernel = kernel._replace(position=int(index))
    try:
        results = msgspec.json.decode(arguments.output_type_shape, type=list[dict[str, tuple[int, ...]]])
    except (msgspec.DecodeError, UnicodeDecodeError):
        results = []
    return Timed(kernel, microseconds, next(iter(results[0].values()), None) if results else None)

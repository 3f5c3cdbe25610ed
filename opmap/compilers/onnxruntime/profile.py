"""Reading ONNX Runtime's profile, a Chrome trace with an event for each kernel in each run."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from itertools import chain, pairwise
from operator import attrgetter
from typing import NamedTuple

import msgspec

from opmap.compilers.onnxruntime.hook import CPU
from opmap.compilers.onnxruntime.kernels import Kernel, listed
from opmap.errors import OpmapError
from opmap.inputs import Input

_START = re.compile(r'\s*\[\s*\{[^{}]*(?:\{[^{}]*\}[^{}]*)?"(?:cat|ph)"\s*:')
_HEAD_BYTES = 2**16
_KERNEL_TIME, _RUN = "_kernel_time", "model_run"
_LONGEST = 10**15  # microseconds
_JITTER = 100  # microseconds; the runs of a tiny model differ by more than their own length
_FEWEST_RUNS = 3  # among which one can stand out
_START_TIME, _DURATION = attrgetter("ts"), attrgetter("dur")


class NoRunError(OpmapError):
    """The session was built, but did not run while it was profiled."""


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
    outliers: int  # the runs that were left out besides


def recognises(given: Input) -> bool:
    return bool(given.encoding and _START.match(given.data[:_HEAD_BYTES].decode(given.encoding, "ignore")))


def read(given: Input) -> Profile:
    events = _decode(given)
    runs = [event for event in events if event.name == _RUN]
    if not runs:
        raise NoRunError(f"{given.name}: holds no inference; end profiling after the session has run")
    warm_up_ends = min(run.ts + run.dur for run in runs)
    warm = [run for run in runs if run.ts >= warm_up_ends]
    counted = sorted(warm or runs, key=_START_TIME)
    kernels = [event for event in events if event.args and event.name.endswith(_KERNEL_TIME)]
    if not kernels:
        raise given.error("has no kernel's time")
    _subtract_bodies(kernels)
    outliers = _outliers(counted, kernels)
    for event in chain.from_iterable(outliers):
        event.dur = 0
    # A profile that reached its limit of events ends within a run.
    start, end = counted[0].ts, max(run.ts + run.dur for run in runs)
    totals = defaultdict[tuple[str, str | int], float](float)
    last: dict[tuple[str, str | int], _Arguments] = {}
    for event in kernels:
        assert event.args
        key = event.name, event.args.node_index
        totals[key] += event.dur if start <= event.ts <= end else 0
        last[key] = event.args
    if not all(0 <= total < _LONGEST for total in totals.values()):
        raise given.error("the profile is damaged: a kernel's time is out of range")
    number = len(counted) - len(outliers)
    timed = [_timed(key[0], last[key], total / number) for key, total in totals.items()]
    return Profile(timed, number, bool(warm), len(outliers))


def _subtract_bodies(kernels: list[_Event]) -> None:
    """Leave each event its own time. If, Loop and Scan end after the kernels of their bodies."""
    ended = defaultdict[int, list[tuple[float, float]]](list)  # by thread, the spans that no later one has enclosed
    for event in kernels:
        earlier, span = ended[event.tid], (event.ts, event.dur)
        while earlier and earlier[-1][0] >= event.ts:
            event.dur -= earlier.pop()[1]
        earlier.append(span)
        if event.dur < 0:
            event.dur = 0


def _outliers(runs: list[_Event], kernels: list[_Event]) -> list[list[_Event]]:
    """The kernels of each run that was interrupted: it did the median run's work in over twice the time.

    A run with larger tensors, another branch or more iterations is no outlier. Concurrent runs are not told apart.
    """
    if len(runs) < _FEWEST_RUNS or any(first.ts + first.dur > second.ts for first, second in pairwise(runs)):
        return []
    ordered = sorted(kernels, key=_START_TIME)
    edges = [bisect_left(ordered, run.ts, key=_START_TIME) for run in runs]
    edges.append(bisect_right(ordered, runs[-1].ts + runs[-1].dur, key=_START_TIME))
    by_run = [ordered[first:last] for first, last in pairwise(edges)]
    times = [sum(map(_DURATION, events)) for events in by_run]
    median = sorted(times)[len(times) // 2]
    slow = [events for events, time in zip(by_run, times, strict=True) if time > 2 * median + _JITTER]
    usual = _work(by_run[times.index(median)]) if slow else None
    return [events for events in slow if _work(events) == usual]


def _work(kernels: list[_Event]) -> Counter[tuple[str, bytes]]:
    return Counter((event.name, bytes(event.args.output_type_shape)) for event in kernels if event.args)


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

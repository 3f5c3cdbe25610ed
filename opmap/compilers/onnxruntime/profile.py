"""Reading ONNX Runtime's profile into the mean time of an inference, and of each kernel in it.

The mean leaves out the first run, and any that did the median run's work in over twice its time.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

from opmap.compilers.onnxruntime.device_times import device_times, queues
from opmap.compilers.onnxruntime.events import KERNEL_TIME, Event, decode, recognises, shapes
from opmap.compilers.onnxruntime.kernels import Kernel, listed
from opmap.errors import OpmapError
from opmap.inputs import Input
from opmap.wording import count, shorten

__all__ = ["NoRunError", "Profile", "Timed", "read", "recognises"]

_RUN = "model_run"
_NODE_EVENTS = (KERNEL_TIME, "_fence_before", "_fence_after")  # older releases have the fences
_OTHER_CATEGORIES = ("Session", "Kernel", "Api", "")  # a viewer's own events have none
_LONGEST = 10**15  # microseconds
_JITTER = 100  # microseconds; the runs of a tiny model differ by more than their own length
_FEWEST_RUNS = 3  # among which one can stand out
_START_TIME = attrgetter("ts")

_Runs = dict[Event, list[Event]]  # the events of the nodes, by that of their inference


class NoRunError(OpmapError):
    """The session was built, but did not run while it was profiled."""


class Timed(NamedTuple):
    """Times are means for one inference."""

    kernel: Kernel
    host_time: float  # without its body's, if it has one
    device_time: float | None
    executions: list[Event]  # in the runs that count
    inputs: list[tuple[int, ...]]  # shapes, in its last execution
    outputs: list[tuple[int, ...]]

    @property
    def has_steady_shapes(self) -> bool:
        found = {(bytes(each.args.input_type_shape), bytes(each.args.output_type_shape)) for each in self.executions}
        return len(found) <= 1


class Profile(NamedTuple):
    kernels: list[Timed]  # in the order in which they first ended
    microseconds: float  # of an inference
    runs: int
    is_replayed: bool  # whether the runs that count replay a captured graph, and so execute no node
    may_overlap: bool  # whether kernels can have run at the same time
    notes: list[str]
    warnings: list[str]


def read(given: Input) -> Profile:
    events = decode(given)
    if not all(0 <= event.dur < _LONGEST for event in events):
        raise given.error("the profile is damaged: an event's time is out of range")
    if not (inferences := [event for event in events if event.name == _RUN]):
        raise NoRunError(f"{given.name}: holds no inference; end profiling after the session has run")
    if not (nodes := sorted(filter(attrgetter("is_node"), events), key=attrgetter("end"))):
        raise given.error("has no kernel's time")
    if lacking := next((node for node in nodes if not (node.args.provider and node.args.op_name)), None):
        raise given.error(f"the profile is damaged: '{shorten(lacking.name)}' lacks its provider or its op_name")
    runs, notes = _counted_runs(_by_run(inferences, nodes))
    on_device, strays = device_times(events)
    counted = {node for executed in runs.values() for node in executed}
    executions = defaultdict[tuple[str, str | int], list[Event]](list)
    for node in nodes:
        executions[node.name, node.args.node_index].append(node)
    _subtract_bodies(nodes)
    timed = [_timed(each, counted, on_device, len(runs)) for each in executions.values()]
    is_parallel = any(len({node.tid for node in executed}) > 1 for executed in runs.values())
    unread = [event for event in events if event.cat not in _OTHER_CATEGORIES and not event.name.endswith(_NODE_EVENTS)]
    warnings = [
        f"{given.name}: {count(len(found), 'event')} {problem}, such as '{shorten(found[0].name)}'"
        for found, problem in ((unread, "could not be read"), (strays, "of the GPU could not be matched to a node"))
        if found
    ]
    microseconds = fmean(run.dur for run in runs)
    return Profile(timed, microseconds, len(runs), not counted, is_parallel or bool(on_device), notes, warnings)


def _by_run(inferences: list[Event], nodes: list[Event]) -> _Runs:
    """Concurrent inferences are told apart by their threads. A worker's node is in the latest one to have started.

    Nodes outside every inference are left out: a profile that reached its limit of events ends within one.
    """
    ordered = sorted(inferences, key=_START_TIME)
    runs: _Runs = {run: [] for run in ordered}
    by_thread = defaultdict[int, list[Event]](list)
    for run in ordered:
        by_thread[run.tid].append(run)
    for node in nodes:
        candidates = by_thread.get(node.tid, ordered)
        started = bisect_right(candidates, node.ts, key=_START_TIME)
        if started and node.ts <= candidates[started - 1].end:
            runs[candidates[started - 1]].append(node)
    return runs


def _counted_runs(runs: _Runs) -> tuple[_Runs, list[str]]:
    """Leave out the warm-up, the runs that capture a GPU's graph, and interrupted ones. Also returns notes on that."""
    notes = []
    warm_up_ends = min(run.end for run in runs)
    if warm := {run: nodes for run, nodes in runs.items() if run.ts >= warm_up_ends}:
        runs = warm
    else:
        notes.append("The profile has no run after the first, so its times include the warm-up.")
    if any(map(queues, {node.args.provider for nodes in runs.values() for node in nodes})):
        runs = {run: nodes for run, nodes in runs.items() if not nodes} or runs
    if interrupted := _interrupted(runs):
        notes.append(
            f"The times leave out {count(len(interrupted), 'run')} that took over twice the median run's time."
        )
    return {run: nodes for run, nodes in runs.items() if run not in interrupted}, notes


def _interrupted(runs: _Runs) -> set[Event]:
    """The runs that did the median run's work in over twice its time.

    A run with larger tensors, another branch or more iterations does other work.
    """
    if len(runs) < _FEWEST_RUNS:
        return set()

    def work(run: Event) -> Counter[tuple[str, bytes]]:
        return Counter((node.name, bytes(node.args.output_type_shape)) for node in runs[run])

    median = sorted(runs, key=attrgetter("dur"))[len(runs) // 2]
    usual = work(median)
    return {run for run in runs if run.dur > 2 * median.dur + _JITTER and work(run) == usual}


def _subtract_bodies(nodes: list[Event]) -> None:
    """Leave each execution its own time. If, Loop and Scan enclose their bodies, and `nodes` is sorted by end."""
    ended = defaultdict[int, list[tuple[float, float]]](list)  # by thread, the spans that no later one has enclosed
    for node in nodes:
        earlier, span = ended[node.tid], (node.ts, node.dur)
        while earlier and earlier[-1][0] >= node.ts:
            node.dur = max(0, node.dur - earlier.pop()[1])
        earlier.append(span)


def _timed(executions: list[Event], counted: set[Event], on_device: dict[Event, float], runs: int) -> Timed:
    chosen = [node for node in executions if node in counted]
    last = (chosen or executions)[-1]
    arguments, index = last.args, str(last.args.node_index)
    kernel = listed(last.name.removesuffix(KERNEL_TIME), arguments.op_name, arguments.provider)
    if last.is_unnamed and index.isdecimal() and len(index) < 10:
        kernel = kernel._replace(position=int(index))
    device = [on_device[node] for node in chosen if node in on_device] if on_device else []
    return Timed(
        kernel,
        sum(node.dur for node in chosen) / runs,
        sum(device) / runs if device else None,
        chosen,
        shapes(arguments.input_type_shape),
        shapes(arguments.output_type_shape),
    )

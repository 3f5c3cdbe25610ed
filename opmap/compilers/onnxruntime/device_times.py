"""A GPU's own times in a profile, each given to the execution of the node that launched it.

A GPU provider returns from a node once its work is queued, so the node's own event does not time that work.

CUDA and ROCm record the GPU's times only if built with `--enable_cuda_profiling` or `--enable_rocm_profiling`; WebGPU's
plug-in records none. DirectML's host times count, with a note, only where they are over 75% of the inference.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

from opmap.compilers.onnxruntime.events import KERNEL_TIME, Event

_QUEUEING = re.compile(r"CANN|CUDA|Dml|Js|ROCM|WebGpu", re.IGNORECASE)
_START_TIME = attrgetter("ts")

_Launch = tuple[Event, Event | None]  # the device's event, and its node's if that can be told


def queues(provider: str) -> bool:
    return bool(_QUEUEING.match(provider))


def device_times(events: list[Event]) -> tuple[dict[Event, float], list[Event]]:
    """The device's time by the event of a node, and the device's events whose node cannot be told."""
    times, strays = defaultdict[Event, float](float), []
    categories = {event.cat for event in events}
    for category, launches in (("Kernel", _cuda_launches), ("Api", _webgpu_launches)):
        for event, node in launches(events) if category in categories else ():
            if node is None:
                strays.append(event)
            else:
                times[node] += event.dur
    return dict(times), strays


def _cuda_launches(events: list[Event]) -> Iterator[_Launch]:
    """CUDA and ROCm write a kernel's event after its node's, and mostly name that as its parent.

    Where the device's events all come last, the parent is the latest execution of that node to have started before.
    Kernels that the session launches itself, such as the copies of the inputs, belong to no node.
    """
    executions = defaultdict[str, list[Event]](list)
    for event in sorted(filter(attrgetter("is_node"), events), key=_START_TIME):
        executions[event.name].append(event)
    first = next(at for at, event in enumerate(events) if event.cat == "Kernel")
    is_interleaved, previous = any(event.is_node for event in events[first:]), Event()
    for event in events:
        if event.cat not in ("Kernel", "Api"):
            previous = event
        elif event.cat == "Kernel" and (parent := event.args.parent_name or previous.name).endswith(KERNEL_TIME):
            if is_interleaved and parent == previous.name:
                yield event, previous if event.args.op_name in ("", previous.args.op_name) else None
            else:
                started = bisect_right(executions[parent], event.ts, key=_START_TIME) if event.args.parent_name else 0
                yield event, executions[parent][started - 1] if started else None
        elif event.cat == "Kernel" and not event.args.parent_name and not is_interleaved:
            yield event, None


def _webgpu_launches(events: list[Event]) -> Iterator[_Launch]:
    """WebGPU names a shader's event `NODE&TYPE&SHADER`. It has a clock of its own, so only the order tells the run."""
    nodes = [event for event in events if event.is_node and event.args.provider.lower().startswith("webgpu")]
    shaders = [event for event in events if event.cat == "Api"] if nodes else []  # ROCm's are calls on the host
    bursts = defaultdict[str, list[list[Event]]](list)
    for key, burst in groupby(shaders, lambda event: event.name.rpartition("&")[0]):
        bursts[key].append(list(burst))
    executions = defaultdict[str, list[Event]](list)
    for node in sorted(nodes, key=_START_TIME):
        key = f"{node.name.removesuffix(KERNEL_TIME)}&{node.args.op_name}"
        executions[f"&{node.args.op_name}" if node.is_unnamed and key not in bursts else key].append(node)
    for key, found in bursts.items():
        if parts := _by_execution(found, executions[key]):
            yield from ((event, node) for part, node in zip(parts, executions[key], strict=True) for event in part)
        else:
            yield from ((event, None) for burst in found for event in burst)


def _by_execution(bursts: list[list[Event]], nodes: list[Event]) -> list[list[Event]] | None:
    """Split the shaders of one name among its executions. Those that follow each other directly are in one burst."""
    if len(bursts) == len(nodes):
        return bursts
    shaders = [event for burst in bursts for event in burst]
    if not nodes or len(shaders) % len(nodes):
        return None
    each = len(shaders) // len(nodes)
    parts = [shaders[start : start + each] for start in range(0, len(shaders), each)]
    return parts if each == 1 or len({tuple(event.name for event in part) for part in parts}) == 1 else None

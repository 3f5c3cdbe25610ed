"""Adds to the Python core's debug database what Regor's has: each tensor's place, and each operator's time."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...capture.patching import replaced

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ...capture.captures import Captures

_TENSORS = "memory,usage,start_time,end_time,start_address,size,name"
_NO_OPERATORS = ("Const", "Placeholder", "SubgraphInput")


class MemoryPlan:
    def __init__(self, database: Any) -> None:
        self._database = database
        self._tensors: dict[str, list[str]] = {}  # by memory; the scheduler's last attempt counts
        self._schedule: list[str] = []

    def recording(self, driver: Any, captures: Captures) -> AbstractContextManager[None]:
        """Around a build."""
        allocate = driver.tensor_allocation.allocate

        def allocate_and_save(graph: Any, arch: Any, area: Any, kinds: Any, *positional: Any, **named: Any) -> Any:
            ranges, size = allocate(graph, arch, area, kinds, *positional, **named)
            with captures.guard():
                if any(kind.name.startswith("Scratch") for kind in kinds):
                    self._tensors[area.name] = [_row(area, *item) for item in ranges.ranges.items()]
                    self._schedule = [f"{time},{self._source(op)}" for time, op in _times(ranges.processed_subgraphs)]
            return ranges, size

        return replaced(driver.tensor_allocation, allocate=allocate_and_save)

    def add_to(self, path: Path) -> None:
        tensors = [_TENSORS, *[row for rows in self._tensors.values() for row in rows]]
        tables = {"tensors": tensors, "schedule": ["time_index,source_id", *self._schedule]}
        texts = ["<table name='{}'><![CDATA[{}]]></table>\n".format(name, "\n".join(tables[name])) for name in tables]
        start, end, _ = path.read_bytes().rpartition(b"</debug>")
        path.write_bytes(start + "".join(texts).encode(errors="replace") + end)

    def _source(self, op: Any) -> Any:
        return self._database._sourceUID.get(op, self._database._optimisedUID.get(op, (-1, -1))[1])


def _row(area: Any, tensor: Any, live: Any) -> str:
    usage = "OpBuffering" if tensor.purpose.name in ("Weights", "FSBias") else "OpLocal"
    name, place = tensor.name.replace("\n", " "), f"{int(tensor.address):#x},{int(live.size):#x}"
    return f'{area.name},{usage},{live.start_time},{live.end_time},{place},"{name}"'


def _times(subgraphs: Any) -> Iterator[tuple[int, Any]]:
    """The operators of the host's subgraphs, and of the NPU's that those call. A call has no time of its own."""
    for host in subgraphs:
        for step in host.cascaded_passes:
            for op in step.passes[0].ops:
                if (called := op.attrs.get("subgraph")) is None and op.type.name not in _NO_OPERATORS:
                    yield step.time, op
                for scheduled in getattr(called, "sched_ops", ()):
                    time = called.schedule.cost_map[scheduled].time_index
                    yield from ((time, member) for member in scheduled.parent_ps.ops)

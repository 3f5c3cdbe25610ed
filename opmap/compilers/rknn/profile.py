"""The table of layers with their times, from `eval_perf` or from a runtime with `RKNN_LOG_LEVEL=4`."""

import re
from statistics import fmean

from opmap.compilers.rknn.layers import LayerGraph
from opmap.compilers.rknn.table import HEADER, Layer, Table, read_tables
from opmap.graph import HOST
from opmap.inputs import Input
from opmap.mapping import Mapping, Measurement
from opmap.mapping.measurements import record_times
from opmap.wording import cite, duration

_TOTAL = re.compile(r"Total Operator Elapsed(?: Per Frame)? Time\(us\): *(\d{1,18})")
_WHOLE = re.compile(r"^Total Time\(us\): *\d+\s+FPS: ", re.M)  # all that `eval_perf` prints without `perf_debug`


def recognises(given: Input) -> bool:
    return bool(HEADER.search(given.text) or _WHOLE.search(given.text))


def timed_tables(given: Input) -> list[Table]:
    """One for each inference."""
    return [table for table in read_tables(given) if any(layer.microseconds for layer in table.layers)]


def read_profile(given: Input, mapping: Mapping) -> None:
    if not (tables := timed_tables(given)):
        raise given.error("has no layer's time; call init_runtime(perf_debug=True) before eval_perf()")
    if not isinstance(graph := mapping.partitioned, LayerGraph):
        raise given.other_build("is a profile of an RKNN model, but the other files are of another compiler")
    built = [_identity(layer) for layer in graph.layers.values()]
    for table in tables:
        _check_total(given, table)
        if [_identity(layer) for layer in table.layers if not layer.is_boundary] != built:
            raise given.other_build(f"lists other layers than {graph.origin}; give the profile of this build")
    runs = tables[1:] or tables  # the first of several is the warm-up
    nodes, kernels = iter(graph.layers), []
    for rows in zip(*[table.layers for table in runs], strict=False):
        layer, time = rows[0], fmean(row.microseconds or 0 for row in rows)
        if layer.is_boundary:
            kernels.append(Measurement(f"{layer.kind} {layer.name}", HOST, time, ()))
            continue
        node = next(nodes)
        served = graph.serves.get(node)
        name = f"{layer.kind} inserted for {served.op} {cite(served.id)}" if served else layer.name
        members = tuple(operator for operator in graph.members[node] if operator in mapping.matches)
        kernels.append(Measurement(name, node.placement.target, time, members))
    record_times(mapping, given.name, kernels, len(runs), sum(kernel.microseconds or 0 for kernel in kernels))


def _identity(layer: Layer) -> tuple[str, str, str]:
    return layer.op, layer.name, layer.device


def _check_total(given: Input, table: Table) -> None:
    following = HEADER.search(given.text, table.end)
    total = _TOTAL.search(given.text, table.end, following.start() if following else len(given.text))
    summed = sum(layer.microseconds or 0 for layer in table.layers)
    if total and abs(summed - int(total[1])) > len(table.layers):  # each may have been rounded
        cause = f"the layers add up to {duration(summed)}, but their total is given as {duration(int(total[1]))}"
        raise given.error(cause, total.start())

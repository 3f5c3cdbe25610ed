"""The memory that a gate holds a build to: the compiler's figures, and the host's weights, which those leave out."""

from collections.abc import Iterator

from msgspec.structs import replace

from opmap.diffing.costs import comparable, growth_beyond
from opmap.diffing.model import Cost
from opmap.reports.model import Report
from opmap.reports.sizes import tensor_bytes


def weights_pool(report: Report) -> str | None:
    """The pool that holds the model's file: the slowest one in use. Unknown if nothing is offloaded."""
    pools = [pool for pool in ("flash", "dram", "sram") if pool in report.memory]
    return pools[0] if pools and report.regions else None


def host_weights(report: Report) -> int:
    """The bytes of the constants that the host's operators read."""
    read = {index for operator in report.operators if operator.status == "host" for index in operator.inputs}
    return sum(tensor_bytes(report.tensors[at]) or 0 for at in read if report.tensors[at].kind == "constant")


def memory_growth(old: Report, new: Report, costs: list[Cost], most: float) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each pool that grew by more than `most` per cent, with a sentence and the new report's operators behind it."""
    old_pool, new_pool = weights_pool(old) or weights_pool(new), weights_pool(new) or weights_pool(old)
    for cost in comparable(costs, "--max-memory-growth", "memory"):
        before, after = host_weights(old) * (cost.name == old_pool), host_weights(new) * (cost.name == new_pool)
        name = f"{cost.name} with the host's weights" if before or after else cost.name
        whole = replace(cost, name=name, old=(cost.old or 0) + before, new=(cost.new or 0) + after)
        yield from growth_beyond(whole, most)

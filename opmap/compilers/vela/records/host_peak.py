"""The peak of SRAM without Vela's allocation, where the compiled file alone proves it."""

from collections import Counter
from itertools import accumulate

from opmap.compilers.vela.lowering import VIEWS
from opmap.compilers.vela.records.memory import aligned_size
from opmap.formats.vela_records import Summary
from opmap.graph import ON_HOST, Node
from opmap.graph.analyses import producer
from opmap.mapping import Arena, Buffer, Mapping


def add_host_peak(mapping: Mapping, summary: Summary) -> None:
    """If the tensors that are alive at a host operator fill all the SRAM, nothing can need more."""
    total, compiled = summary.memory.get("sram"), mapping.partitioned
    is_cache = summary.arena_pool != "sram" or summary.options.get("memory-mode", "").startswith("Dedicated")
    if not total or is_cache or len(compiled.outputs) > 1:
        return
    lives, changes = _lives(mapping), Counter[int]()
    for value, (first, last) in lives.items():
        changes[first] += aligned_size(value)
        changes[last + 1] -= aligned_size(value)
    used = list(accumulate(changes[line] for line in range(len(compiled.lines))))
    on_host = [(match.counterparts, node) for node, match in mapping.matches.items() if match.placements == (ON_HOST,)]
    peaks = {its[0].line: node for its, node in on_host if len(its) == 1 and used[its[0].line] == total}
    if lines := [line for line, node in peaks.items() if node.op not in VIEWS]:  # a view may share its buffer
        line, sources = min(lines), {theirs: (ours,) for ours, theirs in mapping.twins.items()}
        alive = [value for value, (first, last) in lives.items() if first <= line <= last]
        addresses = accumulate(map(aligned_size, alive), initial=0)
        buffers = [
            Buffer(0, 0, address, aligned_size(value), "tensor", sources.get(value, ()))
            for value, address in zip(alive, addresses, strict=False)
        ]
        mapping.record.arenas["sram"] = Arena(buffers, {0: [peaks[line]]}, mapping.record.memory["sram"] - total)


def _lives(mapping: Mapping) -> dict[Node, tuple[int, int]]:
    """The lines of the compiled file that write each value, and that last read it.

    A tensor that several regions write is left out, which can only make a sum too small.
    """
    compiled, outputs, lives = mapping.partitioned, set(mapping.partitioned.all_outputs), {}
    for value in compiled:
        users = compiled.users(value)
        if value.tensor and value.kind not in ("constant", "structure") and all(user.line >= 0 for user in users):
            first = max(producer(value).line, 0)
            lives[value] = first, len(compiled.lines) if value in outputs else max([first, *[u.line for u in users]])
    return lives

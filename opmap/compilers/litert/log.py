"""What LiteRT logs as it applies delegates: how many nodes each took, and why it refused others. It names no node."""

import re
from collections import Counter
from typing import NamedTuple

from opmap.compilers.litert import PLACEMENT_RECORD, refusals
from opmap.compilers.litert.delegates import GPU, GPUS, is_flex, target_name
from opmap.compilers.litert.hook import DEFAULT
from opmap.compilers.litert.nodes import other_model, subgraphs
from opmap.errors import NoPlacementsError
from opmap.graph import HOST, Graph
from opmap.inputs import Input
from opmap.mapping import Mapping
from opmap.wording import count

_OWN = re.compile(r"(?:Initialized|Created) TensorFlow Lite|Inference timings in us|Creating LiteRT environment")
_REPLACING = re.compile(r"Replacing (\d{1,9}) (?:out of (\d{1,9}) )?node\(s\) with delegate \((.{1,80}?)\)")
_APPLIED = re.compile(r"Explicitly applied (\w{1,40}) delegate")
_ASKED = re.compile(r"(?i)Use (?:gpu|nnapi|hexagon|coreml|xnnpack): \[1|(?<!Flex)(?<!GraphWith)delegate(?! for select)")


class Share(NamedTuple):
    """The nodes of one subgraph that a delegate took."""

    target: str
    taken: int
    total: int | None  # in the execution plan, where each region of an earlier delegate is one node

    def describe(self) -> str:
        of_total = f" of {self.total:,}" if self.total else ""
        return f"{self.taken:,}{of_total} on {'the GPU' if self.target == GPU else self.target}"


def recognises(given: Input) -> bool:
    return bool(_OWN.search(given.text) or _shares(given.text) or refusals.read(given.text))


def has_counts(given: Input) -> bool:
    """Whether it counts the nodes of a delegate that the user chose."""
    return any(share.target != DEFAULT for share in _shares(given.text))


def names_delegate(text: str) -> bool:
    """Whether a run asked for one. Flex is none, and every profile has a row for the step that would apply one."""
    return bool(_ASKED.search(text))


def last_benchmark(text: str) -> int:
    """Where the output of a log's last run of benchmark_model starts, not counting one that printed no profile."""
    table = text.rfind("Run Order")
    return max(text.rfind("STARTING!", 0, table if table >= 0 else None), 0)


def delegates(text: str) -> set[str]:
    """The targets of the delegates that were applied."""
    named = {share.target for share in _shares(text)} | set(map(target_name, _APPLIED.findall(text)))
    return named - {HOST, "external"}


def cannot_place(given: Input) -> NoPlacementsError:
    counted = [share.describe() for share in dict.fromkeys(_shares(given.text))]
    cause = f"only counts nodes ({', '.join(counted[:3])})" if counted else "names no nodes"
    return NoPlacementsError(f"{given.name}: LiteRT's log {cause}; to tell which went where, give {PLACEMENT_RECORD}")


def apply(mapping: Mapping, given: Input) -> None:
    """Check the log's counts against the model and the placements, and add its reasons."""
    text, graph = given.text[last_benchmark(given.text) :], mapping.partitioned
    share = _first_share(given, graph, _shares(text))
    if mapping.source is graph:
        if share and len(graph.outputs) == 1:
            _check_share(mapping, given, share)
        refusals.explain(mapping, given, text)


def _shares(text: str) -> list[Share]:
    """In the log's order. The GPU delegate's own count serves where the log is not verbose."""
    shares = [
        Share(target_name(delegate), int(taken), int(total) if total else None)
        for taken, total, delegate in _REPLACING.findall(text)
    ]
    if GPUS.isdisjoint(share.target for share in shares):
        shares[:0] = [Share(GPU, *each.counts) for each in refusals.read(text) if each.counts]
    return [share for share in shares if share.target != HOST]


def _first_share(given: Input, graph: Graph, shares: list[Share]) -> Share | None:
    """That of the first delegate, which was offered the whole model. An application may also load other models."""
    totals, sizes = [share.total for share in shares if share.total], list(map(len, subgraphs(graph).values()))
    # Flex operators and composites may be replaced before a delegate counts.
    if not totals or any(is_flex(node) or node.op == "STABLEHLO_COMPOSITE" for node in graph.operators):
        return None
    if fitting := [share for share in shares if share.total in sizes]:
        return fitting[-1]
    raise other_model(given, graph, f"it counts {count(totals[0], 'node')}, and the model has {sizes[0]:,}")


def _check_share(mapping: Mapping, given: Input, share: Share) -> None:
    """A profile does not show which delegate holds a DEQUANTIZE of weights, so those may be anywhere."""
    targets = GPUS if share.target in GPUS else {share.target}
    placed = Counter(
        match.placements[0].target in targets for node, match in mapping.matches.items() if node.op != "DEQUANTIZE"
    )
    least, most = placed[True], len(mapping.source.operators) - placed[False]
    if least <= share.taken <= most:
        return
    cause = f"its log has {count(share.taken, 'node')} on {share.target}"
    if least:
        raise given.other_build(f"is of another run or model: {cause}, but the placements have {least:,}")
    mapping.record.warnings.append(
        f"{given.name}: {cause}, but none ran there; the delegate failed, or this is another run"
    )

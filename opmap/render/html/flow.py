"""The dataflow picture's content: blocks in execution order, the parts that they open to, and the edges between parts.

A part is a composite's call or a bare operator. A block is a region, or a run of parts that are in none.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from msgspec import Struct

from opmap.graph import Placement
from opmap.render.html.build import placements
from opmap.render.html.page import Targets
from opmap.reports.model import Report
from opmap.reports.sizes import tensor_bytes
from opmap.wording import cite, count, ranges

_MOST_SOURCES = 64  # keeps a long chain of removed operators linear


class Block(Struct, omit_defaults=True, gc=False):
    parts: list[list[int]]  # the operators of each
    groups: list[int | None]  # of each part
    ids: str
    target: int
    region: str | None = None


class Flow(Struct):
    """Parts are numbered through all blocks, from 1. Part 0 is the model's inputs, and the last part its outputs."""

    inputs: str
    outputs: str
    blocks: list[Block]
    edges: list[tuple[int, int, int, int | None]]  # the producer, the consumer, the tensor and its bytes


@dataclass(eq=False, slots=True)
class _Part:
    place: Placement
    operators: list[int] = field(default_factory=list)


_Edge = tuple[_Part | None, _Part | None, int]  # None is the model's inputs or outputs


def flow(report: Report, targets: Targets) -> Flow:
    homes = _homes(report)
    edges = list(dict.fromkeys(_edges(report, homes)))
    parts = _in_order(list({part: None for found in homes for part in found.values()}), edges)
    blocks = []
    for (target, region, _), found in groupby(
        parts, lambda part: (part.place.target, part.place.region, report.operators[part.operators[0]].function)
    ):
        run = list(found)
        ids = _ids(report, sorted({index for part in run for index in part.operators}))
        members, groups = [part.operators for part in run], [part.place.group for part in run]
        blocks.append(Block(members, groups, ids, targets.number[target], region))
    number: dict[_Part | None, int] = {part: place for place, part in enumerate(parts, 1)}
    names = list({tensor.name: None for tensor in report.tensors if tensor.kind == "input"})
    return Flow(
        f"input {names[0]}" if len(names) == 1 and names[0] else count(len(names), "input"),
        "output" if len(report.outputs) == 1 else count(len(report.outputs), "output"),
        blocks,
        [
            (
                number.get(producer, 0),
                number.get(consumer, len(parts) + 1),
                tensor,
                tensor_bytes(report.tensors[tensor]),
            )
            for producer, consumer, tensor in edges
        ],
    )


def _ids(report: Report, indices: list[int]) -> str:
    """Neighbours make one range, even where a tuple's number lies between theirs."""
    ids = [cite(report.operators[index].id) for index in indices]
    return f"{ids[0]}-{ids[-1]}" if 1 < len(ids) == indices[-1] - indices[0] + 1 else ranges(ids, most=2)


def _homes(report: Report) -> list[dict[str | None, _Part]]:
    """For each operator, its part in each region that holds it, the main one first. A removed operator has none."""
    parts: dict[tuple[Placement, int | None], _Part] = {}
    homes: list[dict[str | None, _Part]] = []
    for index, operator in enumerate(report.operators):
        homes.append({})
        unknown = [Placement("unknown", None, None, None)] if operator.status == "unknown" else []
        for place in placements(report, operator) or unknown:
            if place.region not in homes[-1]:
                part = parts.setdefault((place, index if place.group is None else None), _Part(place))
                part.operators.append(index)
                homes[-1][place.region] = part
    return homes


def _nearest_copy(copies: dict[str | None, _Part], consumer: _Part | None) -> _Part:
    """Return the copy of an operator in the consumer's own region, or else its first."""
    return copies.get(consumer.place.region if consumer else None) or next(iter(copies.values()))


def _edges(report: Report, homes: list[dict[str | None, _Part]]) -> Iterator[_Edge]:
    """Constants make no edges. Data passes through a removed operator, and a copy feeds its own region."""
    behind: dict[int, list[int | None]] = {}

    def sources(tensors: Sequence[int]) -> Iterator[tuple[int | None, int]]:
        for index in tensors:
            tensor = report.tensors[index]
            if tensor.kind == "input":
                yield None, index
            for producer in tensor.producers:
                yield from ((source, index) for source in ([producer] if homes[producer] else behind.get(producer, ())))

    def into(consumer: _Part | None, tensors: Sequence[int]) -> Iterator[_Edge]:
        for source, tensor in sources(tensors):
            producer = None if source is None else _nearest_copy(homes[source], consumer)
            if producer is None or producer is not consumer:
                yield producer, consumer, tensor

    for index, operator in enumerate(report.operators):
        if not homes[index]:
            behind[index] = list({source: None for source, _ in sources(operator.inputs)})[:_MOST_SOURCES]
        for part in homes[index].values():
            yield from into(part, operator.inputs)
    yield from into(None, report.outputs)


def _in_order(parts: list[_Part], edges: list[_Edge]) -> list[_Part]:
    """Producers first, each region's parts together, and otherwise in source order.

    A region whose function is called more than once can lie on a cycle. Its parts then stay in source order.
    """
    parts.sort(key=lambda part: part.operators[-1])
    firsts: dict[object, int] = {}
    node = {part: firsts.setdefault(part.place.region or part, place) for place, part in enumerate(parts)}
    links = [(node[a], node[b]) for a, b, _ in edges if a and b and node[a] != node[b]]
    if all(a < b for a, b in links):
        return sorted(parts, key=node.__getitem__)
    import networkx as nx

    graph: nx.DiGraph[int] = nx.DiGraph(links)
    graph.add_nodes_from(node.values())
    acyclic = nx.condensation(graph, sorted(nx.strongly_connected_components(graph), key=min))
    rank = {component: place for place, component in enumerate(nx.lexicographical_topological_sort(acyclic))}
    return sorted(parts, key=lambda part: rank[acyclic.graph["mapping"][node[part]]])

"""ONNX Runtime's own record of which provider took which nodes. It names them as they are after optimisation."""

import re
from collections import Counter

from msgspec import Struct

from opmap.compilers.onnxruntime.by_name import ListedGraph, match_names
from opmap.compilers.onnxruntime.fusions import HELPERS
from opmap.compilers.onnxruntime.hook import CPU
from opmap.compilers.onnxruntime.kernels import (
    Kernel,
    Listing,
    compiles,
    in_region,
    on_provider,
    original_name,
    trailing_number,
)
from opmap.compilers.onnxruntime.optimiser import COPIED
from opmap.compilers.onnxruntime.placing import note_unlisted
from opmap.graph import Graph, Node
from opmap.mapping import Mapping, Match
from opmap.wording import count

_TOKEN = re.compile(r"_token_\d+$")


class Member(Struct):
    name: str
    op_type: str


class Subgraph(Struct):
    """As `get_provider_graph_assignment_info()` gives it."""

    ep_name: str
    nodes: list[Member]


def listing(record: list[Subgraph], is_optimised: bool = True) -> Listing:
    """A provider with kernels of its own takes single nodes; a larger subgraph is a region."""
    numbers: Counter[str] = Counter()
    found = Listing(is_optimised=is_optimised, is_assignment=True)
    for subgraph in record:
        provider = subgraph.ep_name
        placement = on_provider(provider)
        if provider != CPU and (len(subgraph.nodes) > 1 or compiles(provider)):
            placement = in_region(provider, numbers[provider])
            numbers[provider] += 1
        found.kernels += [Kernel(member.name, member.op_type, placement) for member in subgraph.nodes]
    return found


def difference(graph: Graph, record: list[Subgraph]) -> str | None:
    """Why a record cannot be that of a compiled model."""
    subgraphs = Counter(subgraph.ep_name for subgraph in record)
    for target, regions in Counter(node.placement.target for node in graph.nodes if node.kind == "opaque").items():
        if subgraphs[target] != regions:
            return f"it has {count(subgraphs[target], 'subgraph')} for {count(regions, 'region')} of {target}"
    if others := sorted(subgraphs.keys() - {CPU} - {node.placement.target for node in graph.nodes}):
        return f"that has no region of {others[0]}"
    return None


def track(mapping: Mapping, record: list[Subgraph]) -> None:
    """Confirm or complete the mapping for each source operator whose name the record has."""
    source, matches = mapping.source, mapping.matches
    named: dict[tuple[str, str], list[Node]] = {}
    for node in source.operators:
        if node.name:
            named.setdefault((node.op, node.name), []).append(node)
    held: dict[Node, dict[Node | None, None]] = {}
    for subgraph, region in zip(record, _regions(mapping.partitioned, record), strict=True):
        for member in subgraph.nodes:
            if len(nodes := named.get(_key(member, source), [])) == 1:
                held.setdefault(nodes[0], {})[region] = None
    for node, units in held.items():
        match, regions = matches.get(node), [unit for unit in units if unit]
        if node.op in COPIED and (not match or not set(regions) <= set(match.counterparts)):
            continue  # the record has lost the names of some copies
        if regions and node.op not in COPIED:
            matches[node] = Match.onto("tracked", *regions)
        elif match and match.placements:
            match.evidence = "tracked"
    _refute(mapping, record)


def _refute(mapping: Mapping, record: list[Subgraph]) -> None:
    """A region hides its nodes, so only the record shows that the source has been edited since it was compiled."""
    by_name, matches = match_names(mapping.source, listing(record)), mapping.matches
    assert isinstance(by_name.partitioned, ListedGraph)

    def is_hidden(node: Node) -> bool:
        return node not in matches or any(place.region for place in matches[node].placements)

    reported = mapping.refuted()
    for mismatch in by_name.mismatches:
        if reported.isdisjoint(mismatch.operators) and all(map(is_hidden, mismatch.operators)):
            mapping.mismatches.append(mismatch)
    for node, found in by_name.matches.items():  # it also shows what the optimiser removed inside a region
        if node.name and not found.placements and is_hidden(node) and node not in reported:
            matches[node] = found
    unlisted = list(filter(is_hidden, by_name.partitioned.unlisted))
    for node in unlisted:
        matches.pop(node, None)
    note_unlisted(mapping, unlisted)


def _regions(graph: Graph, record: list[Subgraph]) -> list[Node | None]:
    """The EPContext node of each subgraph. A provider numbers them at the end of their names."""
    regions: dict[str, list[Node]] = {}
    for node in graph.nodes:
        if node.kind == "opaque":
            regions.setdefault(node.placement.target, []).append(node)
    for nodes in regions.values():
        nodes.sort(key=lambda node: (trailing_number(node.placement.region or ""), int(node.id)), reverse=True)
    return [regions[subgraph.ep_name].pop() if subgraph.ep_name in regions else None for subgraph in record]


def _key(member: Member, graph: Graph) -> tuple[str, str]:
    """A node keeps its name in a copy, and gets a token after it when its layout changes.

    The optimiser names a node of its own after its type, with a token if the model has that name already.
    """
    name = original_name(member.name)
    if member.op_type in HELPERS and name.startswith(f"{member.op_type}_token_"):
        return member.op_type, name
    return member.op_type, name if member.op_type in graph.rules.insertable else _TOKEN.sub("", name)

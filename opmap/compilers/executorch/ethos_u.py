"""Vela's figures for the Ethos-U delegates of a program, in the source program's operators."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from opmap.compilers.executorch.matching import ETHOS_U
from opmap.formats.pt2.metadata import ancestry
from opmap.formats.pt2.schema import NodeSource
from opmap.formats.vela_records import Database, LayerRow, Summary, add_figures, add_summary, read_summaries
from opmap.graph import Node
from opmap.inputs import Input
from opmap.mapping import Mapping
from opmap.reports.model import Weights
from opmap.wording import size


class Delegate(msgspec.Struct):
    """One run of Vela, as the hook saw it."""

    vela: str  # its version
    nodes: dict[str, list[NodeSource]]  # what each node was made from, after the back end's passes and in order
    results: list[str]  # of each TOSA operator; a node's last operator has the node's name
    database: str
    summary: str


def add_vela_figures(mapping: Mapping, captured: list[bytes], arena: int | None) -> None:
    """Nothing is added unless each region has its delegate, since a part of the total would mislead.

    `arena` is the bytes that ExecuTorch planned beside the delegates' own memory, if it got that far.
    """
    parts = [part for part in mapping.partitioned.operators if part.placement.target == ETHOS_U]
    # What the back end's passes make of an edge operator inherits that operator's own record of where it came from.
    parents = Counter(key for part in parts for key in part.origins[1:2])
    part_of = {key: part for part in parts for key in part.origins[1:2] if parents[key] == 1}
    regions: dict[str | None, list[tuple[Delegate, dict[str, Node]]]] = {part.placement.region: [] for part in parts}
    for text in captured:
        delegate = msgspec.json.decode(text, type=Delegate)
        found = {
            name: next(filter(None, map(part_of.get, ancestry(made))), None) for name, made in delegate.nodes.items()
        }
        origins = {name: part for name, part in found.items() if part}
        if len(held := {part.placement.region for part in origins.values()}) == 1:
            regions[held.pop()].append((delegate, origins))
    if not regions or any(len(delegates) != 1 for delegates in regions.values()):
        if captured and regions:
            mapping.record.warnings.append(
                "Vela's figures are left out: its runs could not be paired with the delegates"
            )
        return
    owners = {part: node for node, match in mapping.matches.items() for part in match.counterparts}
    summaries, layers = [], []
    for region, ((delegate, origins),) in regions.items():
        summaries += read_summaries(Input("Vela's summary", delegate.summary.encode()))
        mapping.record.region_cycles[region or ""] = summaries[-1].cycles or 0
        layers += [(owners[part], layer) for part, layer in _layers(delegate, origins) if part in owners]
    model = mapping.record.build.model
    add_summary(mapping, summary := _together(summaries))
    if arena is None:
        pools = ", ".join(f"{pool} {size(used)}" for pool, used in mapping.record.memory.items())
        mapping.record.notes.append(
            f"Memory is unknown until to_executorch plans the arena. The delegates need {pools}."
        )
        mapping.record.memory = {}
    else:
        mapping.record.memory[summary.arena_pool] = mapping.record.memory.get(summary.arena_pool, 0) + arena
    mapping.record.build.model, mapping.record.build.compiler = (
        model,
        f"{mapping.record.build.compiler} with Vela {delegate.vela}",
    )
    add_figures(mapping, layers)


def _layers(delegate: Delegate, origins: dict[str, Node]) -> Iterator[tuple[Node, LayerRow]]:
    """Each of Vela's layers with the edge operator that it was made from, if the back end's passes recorded one."""
    nodes, following = [""] * len(delegate.results), ""
    for index in reversed(range(len(nodes))):
        following = nodes[index] = delegate.results[index] if delegate.results[index] in delegate.nodes else following
    database = Database(Input("Vela's debug database", delegate.database.encode()))
    for key, layer in database.layers:
        source = database.sources.get(database.parts[key].source) if key in database.parts else None
        if source and source.number is not None and 0 <= source.number < len(nodes) and nodes[source.number] in origins:
            yield origins[nodes[source.number]], layer


def _together(summaries: list[Summary]) -> Summary:
    """Delegates run one after another, so they share their working memory. Their weights, in flash, add up."""
    memory = Counter[str]()
    for summary in summaries:
        for pool, used in summary.memory.items():
            memory[pool] = max(memory[pool], used) if pool == "sram" else memory[pool] + used
    weights = [summary.weights for summary in summaries if summary.weights]
    original, encoded = sum(each.original for each in weights), sum(each.encoded for each in weights)
    return summaries[0]._replace(
        cycles=sum(summary.cycles or 0 for summary in summaries),
        memory=dict(memory),
        traffic=tuple(moved for summary in summaries for moved in summary.traffic),
        weights=Weights(original, encoded) if weights else None,
    )

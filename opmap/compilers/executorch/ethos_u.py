"""Vela's figures for the Ethos-U delegates of a program, in the source program's operators."""

from collections import Counter

import msgspec

from opmap.compilers.executorch.matching import ETHOS_U
from opmap.formats.pt2.metadata import ancestry
from opmap.formats.pt2.schema import NodeSource
from opmap.formats.vela_records import Database, LayerRow, Summary, add_figures, add_summary, read_summaries
from opmap.formats.vela_records.summary import ALIGNMENT
from opmap.graph import Node
from opmap.graph.analyses import grouped
from opmap.inputs import Input
from opmap.mapping import Arena, Buffer, Mapping
from opmap.reports.model import PartKind, Weights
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
    summaries, layers, runs = [], [], []
    for region, ((delegate, origins),) in regions.items():
        summaries += read_summaries(Input("Vela's summary", delegate.summary.encode()))
        mapping.record.region_cycles[region or ""] = summaries[-1].cycles or 0
        runs.append(run := _Run(delegate, {name: owners[part] for name, part in origins.items() if part in owners}))
        layers += run.layers()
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
        _add_sram(mapping, runs, summary.memory.get("sram", 0), arena * (summary.arena_pool == "sram"))
    mapping.record.build.model, mapping.record.build.compiler = (
        model,
        f"{mapping.record.build.compiler} with Vela {delegate.vela}",
    )
    add_figures(mapping, layers)


class _Run:
    """A delegate's debug database, in source operators, as far as the back end's passes recorded their origins."""

    def __init__(self, delegate: Delegate, operators: dict[str, Node]) -> None:
        """`operators` has the source operator of each of the delegate's nodes."""
        self.database = Database(Input("Vela's debug database", delegate.database.encode()))
        self.writers: dict[str, Node | None] = {}  # of each TOSA tensor
        following = ""
        for result in reversed(delegate.results):
            following = result if result in delegate.nodes else following
            self.writers[result] = operators.get(following)
        results = dict[int | None, str](enumerate(delegate.results))
        sources = {key: results.get(row.number, "") for key, row in self.database.sources.items()}
        self.operators = {key: self.writers.get(sources.get(op.source, "")) for key, op in self.database.parts.items()}

    def layers(self) -> list[tuple[Node, LayerRow]]:
        return [(operator, layer) for key, layer in self.database.layers if (operator := self.operators.get(key))]

    def schedule(self) -> dict[int, list[Node]]:
        times = grouped(self.database.schedule(), lambda row: row[0])
        found = {time: [self.operators.get(part) for _, part, _ in rows] for time, rows in times.items()}
        return {time: list(dict.fromkeys(filter(None, operators))) for time, operators in found.items()}


def _add_sram(mapping: Mapping, runs: list[_Run], scratch: int, host: int) -> None:
    """The delegates' plans, one after another. `scratch` is the most that one needs, by Vela's summaries.

    A buffer holds no source value, since those are floating point where the delegate's are quantised.
    """
    buffers, schedule, start = list[Buffer](), dict[int, list[Node]](), 0
    for run in runs:
        times = run.schedule()
        places = {k: rows for plan in run.database.plans() if plan.pool == "sram" for k, rows in plan.buffers().items()}
        for (first, last, address, length), rows in places.items():
            is_weights = any(row.is_weights for row in rows)
            writers = [] if is_weights else [writer for row in rows if (writer := run.writers.get(row.name))]
            # Weights may be fetched while the operator before runs.
            owner = next(iter(writers or times.get(last - last % 2 if is_weights else first, [])), None)
            kind: PartKind = "weight buffer" if is_weights else "tensor"
            buffers.append(Buffer(start + first, start + last, address, length, kind, owner=owner))
        schedule |= {start + time: operators for time, operators in times.items()}
        start += 2 + max([0, *times, *[last for _, last, _, _ in places]])
    if buffers and 0 <= scratch - max(buffer.address + buffer.size for buffer in buffers) < ALIGNMENT:
        weights = mapping.record.memory["sram"] - scratch - host
        mapping.record.arenas["sram"] = Arena(buffers, schedule, weights, host)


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

"""Placing operators by Vela's debug database, which leads from each command back to its source operator."""

from collections import Counter

from opmap.compilers.vela.operators import KNOWN, tflite_name
from opmap.compilers.vela.output import CODE, Core, facts_of
from opmap.compilers.vela.records.naming import name_layers
from opmap.compilers.vela.records.reasons import visit_order
from opmap.errors import OpmapError
from opmap.formats.vela_records import Database
from opmap.formats.vela_records.database import SourceRow
from opmap.graph import HOST, Graph, Node
from opmap.graph.analyses import grouped, producer
from opmap.mapping import DEAD, Mapping, Match, Mismatch
from opmap.matching.sequences import common_pairs

_NO_OPERATORS = ("Const", "Placeholder", "SubgraphInput")  # for which Vela 3.0 has rows too
_WORD = 4  # bytes

_Label = tuple[str | None, int | None]  # an operator's kind and depth, each None if it cannot be compared


class Tracker:
    """Checks a database against both graphs, and knows the operator and the region of each of its parts."""

    def __init__(self, mapping: Mapping, database: Database) -> None:
        self.mapping, self.database, compiled = mapping, database, mapping.partitioned
        self._regions = sorted([node for node in compiled if node.placement.target == CODE], key=lambda node: node.line)
        if len(database.streams) != len(self._regions):
            raise self._other_build(f"it has {len(database.streams)} command streams for {len(self._regions)} regions")
        streams = dict(zip(database.streams, self._regions, strict=True))
        self._mismatches: list[Mismatch] = []
        self._sources = self._pair_sources()
        # Regor's first releases credit some copies to an unrelated operator.
        is_early = facts_of(compiled).core is Core.EARLY_REGOR
        self.operators = {
            key: self._sources.get(part.source)
            for key, part in database.parts.items()
            if not (is_early and part.op == "MemoryCopy")
        }
        self.regions = {part: streams[stream] for stream, part in database.commands}
        self._runs = [(part, streams[stream]) for stream, part in database.commands]
        self._follow_layers()

    def place(self) -> None:
        matches, held = self.mapping.matches, dict[Node, dict[Node, None]]()
        for part, region in self._runs:
            if operator := self.operators.get(part):
                held.setdefault(operator, {})[region] = None
        on_host = {node for node in self._sources.values() if node in matches and _is_on_host(matches[node])}
        for operator in [node for node in held if node in on_host]:
            # Vela 4.2 can offload the fused activation of an operator that it leaves on the host.
            if operator.attrs.get("fused_activation_function", "NONE") == "NONE":
                raise self._other_build(f"it has commands for operator {operator.id}, which is on the host")
            del held[operator]
        for operator in on_host:
            matches[operator].evidence = "tracked"
        # The database settles what a region holds, even where a later Vela offloads more than we know of.
        self.mapping.mismatches = [
            *[found for found in self.mapping.mismatches if not any(node in held for node in found.operators)],
            *self._mismatches,
        ]
        matches.update({operator: Match.onto("tracked", *regions) for operator, regions in held.items()})
        for operator in [node for found in self._mismatches for node in found.operators]:
            matches.pop(operator, None)
        self._place_the_rest()

    def check_commands(self) -> None:
        """Another configuration may give the same regions, but it seldom puts each command in the same place."""
        database, facts = self.database, facts_of(self.mapping.partitioned)
        # What the offsets mean has not been established for Vela 3.0, nor for all of Regor's first releases.
        if not facts.target or facts.core is Core.EARLY_REGOR or len(facts.kernels) != len(database.streams):
            return
        kernels = dict(zip(database.streams, facts.kernels, strict=True))
        shifts = (0, _WORD) if facts.core is Core.PYTHON else (0,)  # Vela 3 records where a command ends
        if not any(all(at - shift in kernels[stream] for stream, at in database.offsets) for shift in shifts):
            raise self._other_build("its commands are at other offsets")

    def schedule(self) -> dict[int, list[Node]]:
        """The operators that run at each time of Vela's memory plan."""
        found: dict[int, dict[Node | None, None]] = {}
        for time, part, source in self.database.schedule():
            found.setdefault(time, {})[self.operators.get(part) or self._sources.get(source)] = None
        return {time: list(filter(None, operators)) for time, operators in found.items()}

    def _follow_layers(self) -> None:
        """Names tell the source of parts that Regor has lost track of. A fused part runs with the one before it."""
        layers = self.database.layers
        known = [self.operators.get(part) for part, _ in layers]
        named = name_layers(self.mapping, [layer for _, layer in layers], known)
        region = None
        for (part, _), operator in zip(layers, named, strict=True):
            self.operators[part] = operator
            if part in self.database.fused and region:
                self.regions[part] = region
                self._runs.append((part, region))
            region = self.regions.get(part)

    def _place_the_rest(self) -> None:
        """An operator that left no command, and cannot be on the host, is counted with the one before it."""
        mapping, number = self.mapping, {region: index for index, region in enumerate(self._regions)}
        has_orphans = not all(self.operators.get(part) for part, _ in self._runs)
        refuted = mapping.refuted()
        spare = Counter(node.op for node in mapping.partitioned.operators)
        spare.subtract(node.op for node, match in mapping.matches.items() if _is_on_host(match))
        for operator in mapping.source.operators:
            match = mapping.matches.get(operator)
            is_open = all(not place.region for place in match.placements) if match else spare[operator.op] <= 0
            if not is_open or operator in refuted or (match and (_is_on_host(match) or not match.placements)):
                continue
            if has_orphans and operator.op not in mapping.source.rules.removable:
                continue  # they may be its commands
            before = [mapping.matches.get(producer(operand)) for operand in operator.operands]
            if near := [node for match in before if match for node in match.counterparts if node in number]:
                mapping.matches[operator] = Match.onto("inferred", max(near, key=number.__getitem__))
            else:
                mapping.matches[operator] = Match("tracked", note="needs no command")

    def _pair_sources(self) -> dict[int, Node]:
        """The operator of each row of the source table. One that has no row was not there when Vela ran."""
        source, matches = self.mapping.source, self.mapping.matches
        rows = {key: row for key, row in self.database.sources.items() if row.number != -1}
        rows = {key: row for key, row in rows.items() if row.op not in _NO_OPERATORS}
        live = [node for node in source.operators if node not in matches or matches[node].note != DEAD]
        is_numbered = all(row.number is not None for row in rows.values())
        if is_numbered and (pairs := _by_number(source, rows)) is not None:
            lacking = set(live).difference(pairs.values())
        else:
            if facts_of(self.mapping.partitioned).core is Core.PYTHON:
                rank = visit_order(source)
                live.sort(key=lambda node: rank.get(node, -1))
            keys, theirs, ours = list(rows), list(map(_row_label, rows.values())), [_label(source, n) for n in live]
            pairs = {keys[row]: live[index] for row, index in common_pairs(theirs, ours)}
            deficit, surplus = Counter(ours) - Counter(theirs), Counter(theirs) - Counter(ours)
            if 2 * max(deficit.total(), surplus.total() * is_numbered) > max(len(ours), len(theirs)):
                raise self._other_build(f"its operators are not those of {source.origin}")
            paired = set(pairs.values())
            lacking = {node for node, label in zip(live, ours, strict=True) if label in deficit and node not in paired}
            if is_numbered and surplus and not lacking:
                kind = next(iter(surplus))[0] or "operator"
                self._mismatches.append(Mismatch(f"Vela's database has one more {kind} than the source"))
        if lacking:
            operators = tuple(node for node in source.operators if node in lacking)
            self._mismatches.append(Mismatch("Vela's database has no such operator", operators))
        return pairs

    def _other_build(self, cause: str) -> OpmapError:
        origin = self.mapping.partitioned.origin
        return self.database.given.other_build(f"is the debug database of another build than {origin}: {cause}")


def _by_number(source: Graph, rows: dict[int, SourceRow]) -> dict[int, Node] | None:
    """None if a row does not fit. Rows give no subgraph, which changes once all its operators have had a row."""
    functions = grouped(source.operators, lambda node: node.function)
    waiting = [{node.id: node for node in nodes} for nodes in reversed(functions.values())]
    pairs = {}
    for key, row in rows.items():
        while waiting and str(row.number) not in waiting[-1]:
            waiting.pop()
        if not waiting:
            return None
        pairs[key] = waiting[-1].pop(str(row.number))
        labels = zip(_label(source, pairs[key]), _row_label(row), strict=True)
        if any(None not in pair and pair[0] != pair[1] for pair in labels):
            return None
    return pairs


def _label(source: Graph, operator: Node) -> _Label:
    type_ = source.results(operator)[0].type
    depth = type_.shape[-1] if type_ and type_.shape else None
    return operator.op if operator.op in KNOWN else None, depth if depth and depth > 1 else None


def _row_label(row: SourceRow) -> _Label:
    return tflite_name(row.op), row.depth if row.depth > 1 else None


def _is_on_host(match: Match) -> bool:
    return any(placement.target == HOST for placement in match.placements)

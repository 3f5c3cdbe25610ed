"""QNN fills each region with all that is ready, and only then runs the host operators that waited for it.

An operator's region then follows from the host operators before it. This settles what the boundaries leave open where
the compiler has renamed a value, as it does when it changes the layout.
"""

from collections import Counter
from collections.abc import Container

from opmap.compilers.onnxruntime.optimiser import COPIED
from opmap.graph import Node
from opmap.graph.analyses import producer
from opmap.mapping import Mapping, Match
from opmap.matching.boundary.anchors import Anchors
from opmap.matching.boundary.claims import Rewrites


def fill_greedily(mapping: Mapping, anchors: Anchors, rewrites: Rewrites, on_host: Container[Node]) -> None:
    """Place the operators that have no match yet, unless the rule contradicts those that have."""
    matches = mapping.matches
    regions = [node for node in mapping.partitioned if node.kind == "opaque"]
    if {region.placement.target for region in regions} != {"QNNExecutionProvider"}:
        return
    seen = _compiled_stages(mapping, regions)
    stages = _stages(mapping, anchors, rewrites, on_host, seen)
    gaps = _lookalikes(mapping, anchors, rewrites, stages, seen)
    if gaps is None:
        return
    for node in reversed(mapping.source.operators):
        if node not in stages or node in on_host or node.op in COPIED:
            continue
        may_wait = _may_wait_for_user(node, anchors, stages, on_host)
        held = [unit for unit in matches[node].counterparts if unit.kind == "opaque"] if node in matches else []
        if stages[node] >= len(regions) or (held and held != [regions[stages[node]]] and not may_wait):
            return
        if node not in matches and not may_wait:
            gaps[node] = Match.onto("inferred", regions[stages[node]])
    matches.update(gaps)


def _compiled_stages(mapping: Mapping, regions: list[Node]) -> dict[Node, int]:
    """Number the regions, and give each host operator the number of the first region that can have its result."""
    stages = {region: number for number, region in enumerate(regions)}
    for node in mapping.partitioned.operators:
        origins = [other for other in map(producer, node.operands) if other in stages]
        stages[node] = max([stages[other] + (other.kind == "opaque") for other in origins], default=0)
    return stages


def _may_wait_for_user(node: Node, anchors: Anchors, stages: dict[Node, int], on_host: Container[Node]) -> bool:
    """Whether an operator may have been fused with a user elsewhere, and so have waited for its other operands."""
    rules = anchors.source.rules
    users = [other for value in anchors.results(node) for other in anchors.source.users(value)]
    fused = rules.folds_into_consumer.get(node.op, frozenset())
    return any(
        other.op in fused or fused & rules.folds_into_producer.get(other.op, frozenset())
        for other in users
        if (other.op in fused if other in on_host else stages.get(other) != stages[node])
    )


def _lookalikes(
    mapping: Mapping, anchors: Anchors, rewrites: Rewrites, stages: dict[Node, int], seen: dict[Node, int]
) -> dict[Node, Match] | None:
    """Confirm that the operators taken for host ones are so, by where they would run. None if they are not."""
    paired = {rewrites.number(node) for node in anchors.hosts}
    found = {}
    for sources, counterparts in anchors.lookalikes:
        if sources[0].op in COPIED:
            continue
        numbers = Counter(map(rewrites.number, sources))
        merged = {rewrites.number(node): node for node in sources if rewrites.number(node) not in paired}
        wanted = Counter(seen[node] for node in counterparts)
        if not any(Counter(map(stages.get, nodes)) == wanted for nodes in (sources, merged.values())):
            return None
        for number, node in merged.items():
            if numbers[number] == 1 and node not in mapping.matches:
                found[node] = Match("inferred", (counterparts[0].placement,))
    return found


def _stages(
    mapping: Mapping, anchors: Anchors, rewrites: Rewrites, on_host: Container[Node], seen: dict[Node, int]
) -> dict[Node, int]:
    """For each source operator that runs, the first region that can have its result. `seen` is the file's own."""
    twins = {rewrites.number(node): node for node in anchors.hosts}
    stages = {node: min(seen[other] for other in counterparts) for node, counterparts in anchors.hosts.items()}
    # A copy on the host tells nothing of the copies in regions, unless a region reads it.
    read = {anchors.origins.get(operand) for unit in seen if unit.kind == "opaque" for operand in unit.operands}
    copied = {node for node in mapping.source.operators if node.op in COPIED} - read
    passed: dict[Node, list[Node]] = {}  # by an operator that is gone, from those that run
    for node in mapping.source.operators:
        origins = [other for operand in node.operands for other in passed.get(producer(operand), [producer(operand)])]
        origins = [other for other in origins if other in stages]
        match = mapping.matches.get(node)
        if (
            (node in stages and node not in copied)
            or node in rewrites.folded
            or (node in rewrites.of_shapes and not (match and match.placements))
        ):
            continue
        if node in rewrites.identities or (match and not match.placements):
            passed[node] = [twins[rewrites.number(node)]] if rewrites.number(node) in twins else origins[:1]
        elif node in copied:
            passed[node] = origins[:1]
        elif node in on_host:
            stages[node] = max([stages[other] + (other not in on_host) for other in origins], default=0)
        else:
            stages[node] = max([stages[other] for other in origins], default=0)
    return stages


def recount_copies(mapping: Mapping, anchors: Anchors, rewrites: Rewrites) -> None:
    """Place the operators that the runtime copies for each user. A copy goes with its user, or with its producer."""
    matches, copies = mapping.matches, _Copies(mapping, anchors, rewrites)
    for node in mapping.source.operators:
        if node.op not in COPIED or not node.operands or (node in matches and not matches[node].placements):
            continue
        if not (units := copies.units(node)):
            matches.pop(node, None)
        elif node not in matches or len(units) > len(matches[node].counterparts):
            matches[node] = Match.onto("inferred", *units)


class _Copies:
    """Finds the regions that hold the copies of a DequantizeLinear, from what each region reads."""

    def __init__(self, mapping: Mapping, anchors: Anchors, rewrites: Rewrites) -> None:
        self._source, self._matches, self._constant = mapping.source, mapping.matches, rewrites.constant
        # Each region with each of its operands, as a source value or else as a name.
        self._given = {
            (region, anchors.values.get(operand) or operand.tensor)
            for region in mapping.partitioned
            if region.kind == "opaque"
            for operand in region.operands
        }

    def units(self, node: Node) -> list[Node]:
        """Return the regions and host operators that hold a copy, or none if the place of any copy is unknown."""
        matches, users = self._matches, self._source.users(node)
        if not all(user in matches for user in users):
            return []
        units = dict.fromkeys(matches[node].counterparts if node in matches else ())
        are_users_alike = len({user.op for user in users}) == 1
        for user in users:
            for region in self._regions(user):
                if region in units or self._reads_result(region, node):
                    continue
                if not (holders := self._holders(node, user, region, are_users_alike)):
                    return []
                units.update(dict.fromkeys(holders))
        return list(units)

    def _reads_result(self, region: Node, node: Node) -> bool:
        """Whether a region takes the operator's result from outside, and so needs no copy of it."""
        data = node.operands[0]
        has_data = (region, data) in self._given and len(self._source.users(data)) == 1
        return (region, node) in self._given and not has_data

    def _holders(self, node: Node, user: Node, region: Node, are_users_alike: bool) -> list[Node]:
        """Return the regions that hold the copy for a user in `region`, or none if that cannot be told."""
        data = node.operands[0]
        earlier = self._regions(producer(data))
        if node in self._constant or region in earlier or (region, data) in self._given:
            return [region]
        # Only an operator whose data all comes from such copies can form one unit with them.
        if earlier and not all(value.op == node.op or value in self._constant for value in user.operands):
            return earlier
        # A value in another layout is named after its producer. Copies for unlike users may have been remade.
        return [region] if are_users_alike and (region, producer(data).name) in self._given else []

    def _regions(self, node: Node) -> list[Node]:
        match = self._matches.get(node)
        return [unit for unit in match.counterparts if unit.kind == "opaque"] if match else []

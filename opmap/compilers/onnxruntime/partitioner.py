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
    rules, matches = mapping.source.rules, mapping.matches
    regions = [node for node in mapping.partitioned if node.kind == "opaque"]
    if {region.placement.target for region in regions} != {"QNNExecutionProvider"}:
        return
    seen = {region: number for number, region in enumerate(regions)}
    for node in mapping.partitioned.operators:
        origins = [producer(operand) for operand in node.operands]
        seen[node] = max([seen[other] + (other.kind == "opaque") for other in origins if other in seen], default=0)
    stages = _stages(mapping, anchors, rewrites, on_host, seen)
    gaps = _lookalikes(mapping, anchors, rewrites, stages, seen)
    if gaps is None:
        return
    for node in reversed(mapping.source.operators):
        if node not in stages or node in on_host or node.op in COPIED:
            continue
        users = [other for value in anchors.results(node) for other in mapping.source.users(value)]
        # Fused with its user, it would have waited for that one's other operands.
        fused = rules.folds_into_consumer.get(node.op, frozenset())
        may_wait = any(
            other.op in fused or fused & rules.folds_into_producer.get(other.op, frozenset())
            for other in users
            if (other.op in fused if other in on_host else stages.get(other) != stages[node])
        )
        held = [unit for unit in matches[node].counterparts if unit.kind == "opaque"] if node in matches else []
        if stages[node] >= len(regions) or (held and held != [regions[stages[node]]] and not may_wait):
            return
        if node not in matches and not may_wait:
            gaps[node] = Match.onto("inferred", regions[stages[node]])
    matches.update(gaps)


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
    """An operator that is copied for each user goes with that user, or else stays with its own producer."""
    matches = mapping.matches

    def regions(node: Node) -> list[Node]:
        return [unit for unit in matches[node].counterparts if unit.kind == "opaque"] if node in matches else []

    given = {
        (region, anchors.values.get(operand) or operand.tensor)
        for region in mapping.partitioned
        if region.kind == "opaque"
        for operand in region.operands
    }
    for node in mapping.source.operators:
        if node.op not in COPIED or not node.operands:
            continue
        if node in matches and not matches[node].placements:
            continue
        data, users = node.operands[0], mapping.source.users(node)
        units = dict.fromkeys(matches[node].counterparts if node in matches else ())
        is_sure = all(user in matches for user in users)
        # A value in another layout is named after its producer. Copies for unlike users may have been remade.
        is_alike = len({user.op for user in users}) == 1
        for user in users:
            # Only an operator whose data all comes from such copies can form one unit with them.
            takes_copies = all(value.op == node.op or value in rewrites.constant for value in user.operands)
            for region in regions(user):
                has_data = (region, data) in given and len(mapping.source.users(data)) == 1
                if region in units or ((region, node) in given and not has_data):
                    continue
                if node in rewrites.constant or region in regions(producer(data)) or (region, data) in given:
                    units[region] = None
                elif regions(producer(data)) and not takes_copies:
                    units.update(dict.fromkeys(regions(producer(data))))
                elif is_alike and (region, producer(data).name) in given:
                    units[region] = None
                else:
                    is_sure = False
        if not (is_sure and units):
            matches.pop(node, None)
        elif node not in matches or len(units) > len(matches[node].counterparts):
            matches[node] = Match.onto("inferred", *units)

"""Noticing that the source was edited after it was compiled."""

from collections.abc import Callable

from opmap.graph import HOST, Node
from opmap.graph.analyses import producer
from opmap.graph.rules import Rules
from opmap.mapping import Mapping, Mismatch
from opmap.matching.boundary.anchors import Anchors
from opmap.matching.boundary.leftovers import may_be_folded
from opmap.matching.pairing import different_models
from opmap.wording import count


def check_names(anchors: Anchors) -> None:
    """Refuse graphs that differ in their interface or host operators, unless most of their names agree."""
    source, partitioned = anchors.source, anchors.partitioned
    if extra := [function for function in partitioned.outputs if function not in source.outputs]:
        raise different_models(source, partitioned, f"only the second has a graph {extra[0]}")
    shared = [node.tensor in anchors.named for node in partitioned if node.tensor and node.kind != "constant"]
    if 2 * sum(shared) > len(shared):
        return
    for noun in ("inputs", "outputs"):
        ours, theirs = ({n.tensor for n in next(iter(getattr(g, noun).values()))} for g in (source, partitioned))
        if ours and not ours & theirs:
            raise different_models(source, partitioned, f"their {noun} have other names or another quantisation")


def check_host(mapping: Mapping, anchors: Anchors) -> None:
    """The partitioned graph shows its host operators whole, so each is compared with the source's."""
    rules = mapping.source.rules
    for operator, counterparts in anchors.hosts.items():
        if cause := _difference(operator, counterparts[0], rules):
            _refute(mapping, cause, operator)
    explained = {node for match in mapping.matches.values() for node in match.counterparts}
    extra = [node for node in anchors.unmatched if node.op not in rules.insertable and node not in explained]
    if not rules.insertable:
        for node in anchors.unmatched:
            origins = [producer(anchors.values[value]) for value in anchors.results(node) if value in anchors.values]
            if origins and origins[0].kind == "operator" and origins[0] not in anchors.hosts:
                _refute(mapping, f"the compiled model has {node.op} on the host in its place", origins[0])
            else:
                _refute(mapping, f"only the compiled model has {node.op} {node.id} on the host")
    elif named := [node for node in extra if node.name]:  # the compiler may have made them by a rule that we lack
        mapping.record.notes.append(
            f"The second file has {count(len(named), 'host operator')} that the first does not account for "
            f"({named[0].name}). Check that both come from one build."
        )


def check_members(mapping: Mapping, impossible: Callable[[Node], str | None]) -> None:
    """Refute each offloaded operator for which `impossible` says why the target can never run it."""
    offloaded = [node for node, match in mapping.matches.items() if any(p.target != HOST for p in match.placements)]
    if causes := {node: cause for node in offloaded if (cause := impossible(node))}:
        constant = may_be_folded(mapping.source)
        for node in [node for node in mapping.source.operators if node in causes and node not in constant]:
            _refute(mapping, f"the compiled model does not have it on the host, yet {causes[node]}", node)


def _refute(mapping: Mapping, cause: str, *operators: Node) -> None:
    mapping.mismatches.append(Mismatch(cause, operators))
    for operator in operators:
        mapping.matches.pop(operator, None)


def _difference(ours: Node, theirs: Node, rules: Rules) -> str | None:
    """A compiler that inserts operators also changes layouts and precisions, but then renames or retypes a tensor."""
    pairs = list(zip((ours, *ours.operands), (theirs, *theirs.operands), strict=False))
    if len(ours.operands) != len(theirs.operands):
        pairs = pairs[:1]
    if rules.insertable and (
        ours.op in rules.insertable
        or len(ours.operands) != len(theirs.operands)
        or any((first.tensor, first.type) != (second.tensor, second.type) for first, second in pairs)
    ):
        return None
    facts = [(name, ours.attrs[name], theirs.attrs.get(name)) for name in ours.attrs if name not in rules.volatile]
    for index, (first, second) in enumerate(pairs):
        what = f"operand {index - 1}" if index else "the result"
        if first.kind == second.kind == "constant":
            if ours.op not in rules.removable:  # whose sizes a compiler may spell out
                facts.append((what, first.op, second.op))
        elif first.type and second.type:
            facts.append((f"the type of {what}", first.type.dtype, second.type.dtype))
    # Not the shape, which may have become that of a reshape after it.
    if ours.type and theirs.type and ours.type.elements and theirs.type.elements:
        facts.append(("the size of the result", str(ours.type.elements), str(theirs.type.elements)))
    for what, before, after in facts:
        if before and after and before != after:
            return f"{what} is {before} in the source and {after} in the compiled model"
    return None

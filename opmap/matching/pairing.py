"""Telling that two graphs are not the two ends of one compilation."""

from collections import Counter

from opmap.errors import OpmapError
from opmap.graph import Graph, Node, TensorType
from opmap.mapping import Mapping
from opmap.matching.interface import pair_interfaces
from opmap.wording import count

NOT_PARTITIONED = "The second graph is not partitioned, so every operator runs on the host."
_FEWEST = 3  # operators of a kind, below which their share says nothing


def check_roles(source: Graph, partitioned: Graph) -> None:
    """Refuse swapped files, and a source whose own operators are hidden in regions."""
    hidden = next((node for node in source if node.kind == "opaque"), None)
    is_compiled = hidden or any(node.placement.region or node.placement.group is not None for node in source)
    if is_compiled and not partitioned.is_partitioned:
        raise OpmapError(
            f"{source.origin} is partitioned and {partitioned.origin} is not: "
            "the two files are swapped; give the source first"
        )
    if hidden:
        raise OpmapError(
            f"{source.origin}: is already compiled (it holds a region for {hidden.placement.target}); "
            "give the model that the compiler read as the source"
        )


def check_pair(source: Graph, partitioned: Graph, keeps_interface: bool = False) -> None:
    """Refuse swapped files, and models that take or give other tensors.

    Unless the compiler `keeps_interface`, it may bind inputs, add results, and change layouts and precisions.
    """
    check_roles(source, partitioned)
    interface = pair_interfaces(source, partitioned)
    if not interface.functions:
        names = (", ".join(list(graph.outputs)[:3]) for graph in (source, partitioned))
        raise different_models(source, partitioned, f"they share no function ({' against '.join(names)})")
    for first, second in list(interface.functions.items())[: 1 if keeps_interface else None]:
        for what, ours, theirs in (
            ("input", source.inputs[first], partitioned.inputs[second]),
            ("result", source.outputs[first], partitioned.outputs[second]),
        ):
            if keeps_interface and len(ours) != len(theirs):
                raise different_models(
                    source, partitioned, f"one has {count(len(ours), what)}, the other {len(theirs)}"
                )
            named = [(node, interface.inputs[node]) for node in ours if what == "input" and node in interface.inputs]
            in_order = list(zip(ours, theirs, strict=False))
            for before, after in in_order if keeps_interface else named or in_order[:1]:
                if before.type and after.type and _conflict(before.type, after.type, what, keeps_interface):
                    whose = "the" if keeps_interface else f"{first}'s"
                    types = f"{_shown(before.type)} in one and {_shown(after.type)} in the other"
                    raise different_models(source, partitioned, f"{whose} {what} is {types}")


def check_operators(mapping: Mapping) -> None:
    """Refuse graphs that matching could not account for, if they have little in common. Neither may hide operators."""
    source, rules = mapping.source, mapping.source.rules
    if len(mapping.matches) == len(source.operators) and not any(n.op in rules.landmarks for n in mapping.inserted):
        return
    results = [sum(map(len, graph.outputs.values())) for graph in (source, mapping.partitioned)]
    if not mapping.matches and results[0] != results[1]:
        raise different_models(
            source, mapping.partitioned, f"one has {count(results[0], 'result')}, the other {results[1]}"
        )
    kept = [node for node in source.operators if node not in mapping.matches or mapping.matches[node].placements]
    sides = [kept, mapping.partitioned.operators]
    if not _check_landmarks(mapping, sides):
        _check_all_operators(mapping, sides)


def _check_landmarks(mapping: Mapping, sides: list[list[Node]]) -> bool:
    """Refuse graphs that share too few convolutions, matrix products and pools. Return whether they share all."""
    source, rules = mapping.source, mapping.source.rules
    marks = [[node for node in nodes if node.op in rules.landmarks] for nodes in sides]
    is_sized = all(_weights(node) is not None for nodes in marks for node in nodes)
    first, second = (
        Counter((rules.aliases.get(node.op, node.op), is_sized and _weights(node)) for node in nodes) for nodes in marks
    )
    shared, whole = (first & second).total(), second.total()
    if whole >= _FEWEST and 2 * shared <= whole:
        cause = f"only {shared:,} of the second's {whole:,} convolutions, matrix products and pools are in both"
        raise different_models(source, mapping.partitioned, cause)
    return bool(first) and first == second


def _check_all_operators(mapping: Mapping, sides: list[list[Node]]) -> None:
    """Refuse graphs that share under half of the source's operators, not counting those that may be rewritten away."""
    source, rules = mapping.source, mapping.source.rules
    passing = {*rules.lowerings, *rules.folds_into_consumer, *rules.folds_into_producer}
    before, after = (Counter(rules.aliases.get(n.op, n.op) for n in nodes if n.op not in passing) for nodes in sides)
    shared, whole = (before & after).total(), before.total()
    if whole >= _FEWEST * (3 if shared else 1) and 2 * shared < whole:
        raise different_models(
            source, mapping.partitioned, f"only {shared:,} of the first's {whole:,} operators are in both"
        )


def add_notes(mapping: Mapping) -> None:
    source, partitioned = mapping.source, mapping.partitioned
    if not partitioned.is_partitioned:
        mapping.record.notes.append(NOT_PARTITIONED)
    if any(node.placement.region for node in source.operators):
        mapping.record.notes.append(
            "The first graph is already partitioned; numbers are its own, not the imported model's."
        )
    if added := [node.op for node in mapping.inserted if node.op in source.rules.landmarks]:
        mapping.record.notes.append(
            f"The second graph has {count(len(added), 'operator')} that compilers do not add ({added[0]}), "
            "and the first does not. Check that both come from one build."
        )
    elif 2 * len(mapping.matches) < len(source.operators):
        mapping.record.notes.append(
            "Most operators were not found in the second graph. Check that both come from one build."
        )


def _weights(node: Node) -> int | None:
    """The size of the second operand, which no change of layout, precision or scale alters."""
    if len(node.operands) < 2:
        return 0
    return node.operands[1].type.elements if node.operands[1].type else None


def _conflict(first: TensorType, second: TensorType, what: str, is_exact: bool) -> bool:
    if is_exact and first.shape and second.shape and len(first.shape) == len(second.shape):
        is_resized = any(a != b and None not in (a, b) for a, b in zip(first.shape, second.shape, strict=True))
    else:
        is_resized = None not in (first.elements, second.elements) and first.elements != second.elements
    # A pass may change the precision of a floating-point input, and the type of any result.
    may_retype = not is_exact and (what == "result" or ("float" in first.dtype and "float" in second.dtype))
    return is_resized or (first.dtype != second.dtype and not may_retype)


def _shown(type_: TensorType) -> str:
    return f"{type_.dtype}[{', '.join('?' if size is None else str(size) for size in type_.shape or ())}]"


def different_models(source: Graph, partitioned: Graph, cause: str) -> OpmapError:
    return OpmapError(f"{source.origin} and {partitioned.origin} are different models: {cause}")

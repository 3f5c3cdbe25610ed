"""A source of another element type than the compiled model. A pass that changes precision leaves casts behind."""

import re

from opmap.graph import Graph, Node
from opmap.graph.vocabulary import word
from opmap.mapping import Mapping, Mismatch
from opmap.matching.interface import pair_interfaces
from opmap.matching.verification.traces import drop_refuted

_CAST = re.compile(r"(?<![a-z])(?:cast|astype)")  # an operator, or a word in a kernel's name


def verify_element_types(mapping: Mapping) -> None:
    """Add a mismatch for the first value whose type differs, and make the operators at it unknown."""
    has_new_casts = _casts(mapping.partitioned) > _casts(mapping.source)
    found = _retyped_input(mapping, has_new_casts) or (None if has_new_casts else _retyped_result(mapping))
    if found:
        mapping.mismatches.append(found)
        drop_refuted(mapping)


def _casts(graph: Graph) -> int:
    return sum(
        len(_CAST.findall(node.kernel.label if node.kernel else node.op))
        for node in graph
        if node.kind in ("operator", "opaque")
    )


def _retyped_input(mapping: Mapping, has_new_casts: bool) -> Mismatch | None:
    """Relax's ToMixedPrecision can make inputs float16, but it adds casts, and the rest of the interface stays."""
    source, partitioned = mapping.source, mapping.partitioned
    interface = [*partitioned.all_outputs, *(node for nodes in partitioned.inputs.values() for node in nodes)]
    kept = set(map(_dtype, interface))
    for before, after in pair_interfaces(source, partitioned).inputs.items():
        ours, theirs = _dtype(before), _dtype(after)
        if ours and theirs and ours != theirs and not (has_new_casts and theirs == "float16" and ours in kept):
            readers = tuple(node for node in source.users(before) if node.kind == "operator")
            return Mismatch(f"the input {before.op} is {ours} in the source but {theirs} when compiled", readers)
    return None


def _retyped_result(mapping: Mapping) -> Mismatch | None:
    """Find a changed element type among the operators that no rewrite separates from the outputs."""
    for node in mapping.source.operators:
        match = mapping.matches.get(node)
        if match and match.evidence == "structure" and [each.op for each in match.counterparts] == [node.op]:
            ours, theirs = _dtype(node), _dtype(match.counterparts[0])
            if ours and theirs and ours != theirs:
                return Mismatch(f"the result is {ours} in the source but {theirs} when compiled", (node,))
    return None


def _dtype(node: Node) -> str:
    """Return a node's element type, or an empty text. A Relay dump without types still shows a quantisation's."""
    return node.type.dtype if node.type else word(node.attrs, "out_dtype")

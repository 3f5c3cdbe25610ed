"""Sequences whose elements are known, as those tensors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.onnx.fixing.builder import require
from opmap.formats.onnx.fixing.rule import Site, rule

_MAKERS = "SequenceConstruct SequenceEmpty SequenceInsert SplitToSequence"


@rule("sequence-element", "the element itself", "SequenceAt")
def element(site: Site, sequence: ir.Value, position: ir.Value) -> Any:
    elements, at = _elements(site, sequence), site.constant(position).item()
    require(-len(elements) <= at < len(elements))
    return elements[at]()


@rule("sequence-concat", "a Concat", "ConcatFromSequence")
def concat(site: Site, sequence: ir.Value) -> Any:
    op, axis, parts = site.op, site.argument("axis"), [make() for make in _elements(site, sequence)]
    require(parts)
    return op.concat([op.Unsqueeze(each, axes=[axis]) for each in parts] if site.argument("new_axis") else parts, axis)


def _elements(site: Site, sequence: ir.Value) -> list[Callable[[], Any]]:
    """A function that builds each element. The match grows to the nodes that made the sequence."""
    appended: list[Any] = []
    while (node := site.absorb(sequence, _MAKERS)).op_type == "SequenceInsert":
        require(not any(node.inputs[2:]))
        sequence, last = node.inputs[:2]
        appended.insert(0, last)
    first = _pieces(site, node) if node.op_type == "SplitToSequence" else []
    return [*first, *(partial(site.op.Identity, each) for each in (*(() if first else node.inputs), *appended))]


def _pieces(site: Site, node: ir.Node) -> list[Callable[[], Any]]:
    x, axis, given = node.inputs[0], site.argument("axis", node=node), site.argument("split", node=node)
    size = site.size(x, axis)
    starts = np.cumsum([0, *given]).tolist() if isinstance(given, list) else [*range(0, size, given or 1), size]

    def piece(part: range) -> Any:
        require(part)
        made = site.op.slice(x, axis, part)
        return made if given or site.argument("keepdims", node=node) else site.op.Squeeze(made, axes=[axis])

    return [partial(piece, part) for part in map(range, starts, starts[1:])]

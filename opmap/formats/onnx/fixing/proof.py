"""Proving one application of a rule: the nodes that it replaces are cut out, and run beside the replacement.

The inputs are random at several scales, and hold zeros, halves, extremes and fully masked rows.
"""

import hashlib
import math
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.onnx.fixing.applying import Application
from opmap.formats.onnx.fixing.execution import Part, RunError, Session, operands_of, standalone
from opmap.formats.onnx.fixing.facts import Facts
from opmap.formats.samples import Operand, compare, edge_cases
from opmap.graph.vocabulary import name_set
from opmap.reports.proofs import Proof

# Sums overflow at the ends of a float type, at points that depend on the order of the additions.
_SUMS = name_set("""AffineGrid Attention Col2Im Conv DFT Einsum Gemm GRU LSTM Loop MatMul Mean Norm Pool Prod ReduceL
    Resize RNN Rotary Scan Softmax Sum Upsample""")
_ATTENTION_MASK = 3
_KEEP_VALUES = ("Cast", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")


def prove(application: Application, known: dict[bytes, Proof] | None = None) -> Proof:
    """`known` keeps proofs, for copies of an application that are the same but for their names."""
    site, facts, new_nodes = application.site, application.site.facts, application.new_nodes
    old_results, new_results = zip(*application.pairs, strict=True)
    new_reads = _reads(new_nodes, new_results)
    old_nodes = _reaching_back(application, new_reads)
    old_reads = _reads(old_nodes, old_results)
    computed = {value for node in old_nodes for value in node.outputs}
    shared = [node for node in old_nodes if node is not site.node] if computed.intersection(new_reads) else []
    leaves = [value for value in dict.fromkeys([*old_reads, *new_reads]) if value not in computed]
    arrays = {value: facts.constant(value) for value in leaves}
    free = [value for value in leaves if arrays[value] is None]
    if any(not isinstance(value.type, ir.TensorType) or facts.shape(value) is None for value in free):
        return Proof(failure="the type or rank of an operand is unknown")
    types = {value: facts.type_proto(value) for value in free}

    def part(nodes: list[ir.Node], results: Any) -> Part:
        constants = {value: arrays[value] for value in _reads(nodes, results) if arrays[value] is not None}
        return standalone(facts.model, nodes, types, constants, results)

    def bounds(value: ir.Value) -> tuple[float, float] | None:
        """Indices reach both ends of their table. The original would refuse any that are drawn from the whole type."""
        low, high = site.bounds.get(value, (-math.inf, math.inf))
        rows = indexed_size(facts, value, old_nodes)
        return (max(low, -rows), min(high, rows - 1)) if rows else site.bounds.get(value)

    old, new = part(old_nodes, old_results), part([*shared, *new_nodes], new_results)
    has_sums = any(word in node.op_type for node in old_nodes for word in _SUMS)
    has_sums |= any(node.attributes.get_string("reduction") == "add" for node in old_nodes)
    masks = {node.inputs[_ATTENTION_MASK:][:1] for node in old_nodes if node.op_type == "Attention"}
    finds_nan = all(node.op_type in ("IsInf", "IsNaN") for node in old_nodes)
    operands = [
        Operand(site.dtype(each), site.shape(each) or (), bounds(each), not has_sums or (each,) in masks, finds_nan)
        for each in free
    ]
    digest = hashlib.sha256(repr(operands).encode())
    for model in (old, new):
        for data in (model.proto.SerializeToString(), *model.weights.values()):
            digest.update(data)
    known = {} if known is None else known
    if digest.digest() not in known:
        known[digest.digest()] = _run_both(old, new, operands)
    return known[digest.digest()]


def indexed_size(facts: Facts, value: ir.Value, among: Collection[ir.Node] | None = None) -> int | None:
    """The length of the shortest axis that an integer tensor's values index, if they index any."""
    sizes: list[int | str | None] = []
    waiting = [value] if value.dtype and value.dtype.is_integer() else []
    while waiting:
        for node, position in waiting.pop().uses():
            if node.graph is None or (among is not None and node not in among):
                continue
            if node.op_type in _KEEP_VALUES and position == 0:
                waiting += node.outputs
            elif node.op_type in ("Gather", "GatherElements") and position == 1 and (data := node.inputs[0]):
                axis = node.attributes.get_int("axis", 0)
                sizes += (facts.shape(data) or ())[axis:][:1]
    return min((size for size in sizes if isinstance(size, int)), default=None)


def _reads(nodes: Iterable[ir.Node], results: Iterable[ir.Value]) -> list[ir.Value]:
    """The values that some nodes and results take from outside."""
    inside = dict.fromkeys(nodes)
    values = [*(each for node in inside for each in operands_of(node)), *results]
    return list(dict.fromkeys(each for each in values if each is not None and each.producer() not in inside))


def _reaching_back(application: Application, new_reads: list[ir.Value]) -> list[ir.Node]:
    """The matched nodes, and those that lead to them from any earlier value that the replacement reads."""
    site = application.site
    near = {value for node in site.nodes for value in (*operands_of(node), *node.outputs)}
    earlier = {value for value in new_reads if value not in near and not site.facts.is_constant(value)}
    if not earlier:
        return site.nodes
    following: list[ir.Node] = []
    for node in site.facts.graph:
        if node is site.node:
            break
        if earlier.intersection(node.inputs):
            earlier.update(node.outputs)
            following.append(node)
    nodes = dict.fromkeys(site.nodes)
    for node in reversed(following):
        if any(user in nodes for user in node.successors()):
            nodes[node] = None
    return list(nodes)


def _run_both(old_model: Part, new_model: Part, operands: list[Operand]) -> Proof:
    try:
        old = Session(old_model)
    except RunError as error:
        return Proof(failure=f"the original does not run on the CPU: {error}")
    try:
        new = Session(new_model, may_emulate=old.is_emulated)
        return compare(_runs(old, new, operands))
    except RunError as error:
        return Proof(failure=f"the replacement does not run on the CPU: {error}")


def _runs(old: Session, new: Session, operands: list[Operand]) -> Iterator[Any]:
    for case in edge_cases(operands):
        try:
            expected = _run(old, case.inputs)
            nearby = _run(old, case.nearby) if case.nearby else None
        except RunError:
            continue  # such as an index that is out of range
        yield case.name, expected, _run(new, case.inputs), nearby


def _run(session: Session, arrays: list[Any]) -> list[Any]:
    """A sequence gives its length, and then its elements."""
    results = session.run({str(at): array for at, array in enumerate(arrays)})
    return [each for one in results for each in ([np.array(len(one)), *one] if isinstance(one, list) else [one])]

"""The `Editor` of `formats/editing.py`, for ONNX. An operator's anchor is the name of its first result.

Rules work on the main graph. An operator in a function has the anchor of the function's first call, and is reached by
expanding all the calls.
"""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import onnx_ir as ir

from opmap.formats.editing import NO_MATCH, Anchors, Applied, Rewrite, Sizes
from opmap.formats.onnx.fixing import applying, islands, proof, storage
from opmap.formats.onnx.fixing.comparison import compare
from opmap.formats.onnx.fixing.facts import Facts
from opmap.formats.onnx.fixing.rule import Rule
from opmap.formats.onnx.fixing.rules import RULES
from opmap.formats.onnx.fixing.storage import save
from opmap.formats.onnx.graph import MAIN
from opmap.graph.analyses import post_order
from opmap.reports.proofs import Proof

__all__ = ["apply", "compare", "propose", "save", "start"]

_RULES = {rule.name: rule for rule in RULES}
_PROOFS: dict[bytes, Proof] = {}  # a worker applies the same rewrite to several drafts


def start(model: Path, draft: Path) -> Anchors:
    return _anchors(storage.copy_as_draft(model, draft))


def propose(draft: Path, wanted: Collection[str], sizes: Sizes) -> list[Rewrite]:
    facts = Facts(draft, sizes)
    firsts = {call: calls[0] for calls in _calls(facts.model).values() if _anchor(calls[0]) in wanted for call in calls}
    nodes = {node for node in facts.graph if _anchor(node) in wanted or node in firsts}
    groups = [tuple(map(_anchor, island)) for island in islands.find(facts, nodes)]
    return [
        *(Rewrite(islands.NAME, islands.SUMMARY, group[-1], group, "") for group in groups),
        *(_describe(each, firsts.get(each.site.node)) for each in applying.find(facts, RULES, nodes)),
    ]


def apply(draft: Path, rewrites: Sequence[Rewrite], new: Path, sizes: Sizes) -> tuple[Anchors, list[Applied]]:
    facts = Facts(draft, sizes)
    nodes = {_anchor(node): node for node in facts.graph}
    # In the graph's order, so that a rewrite can read past the Reshape with which an earlier one ends.
    positions = {anchor: at for at, anchor in enumerate(nodes)}
    ordered = sorted(enumerate(rewrites), key=lambda pair: positions.get(pair[1].anchor, 0))
    results = {
        at: _lower(facts, [nodes.get(anchor) for anchor in each.operators])
        if each.rule == islands.NAME
        else _apply(facts, _RULES[each.rule], nodes.get(each.anchor))
        for at, each in ordered
    }
    storage.save_draft(facts.model, new)
    return _anchors(facts.model), [results[at] for at in sorted(results)]


def _apply(facts: Facts, rule: Rule, node: ir.Node | None) -> Applied:
    if node is None or node.graph is None or not (application := applying.match(facts, rule, node)):
        return Applied(NO_MATCH)
    found = proof.prove(application, _PROOFS)
    return Applied(found, () if found.failure else tuple(map(_anchor, applying.apply(application))))


def _lower(facts: Facts, island: list[ir.Node | None]) -> Applied:
    """Apply to each node the first rule that is proven for it. The proof that is returned is the weakest of them."""
    attempts = (_apply(facts, rule, node) for node in island for rule in islands.LOWERING)
    if not (done := [each for each in attempts if not each.proof.failure]):
        return Applied(NO_MATCH)
    proofs = [each.proof for each in done]
    weakest = Proof(min(p.inputs for p in proofs), max(p.error for p in proofs), max(p.tolerance for p in proofs))
    return Applied(weakest, tuple(anchor for each in done for anchor in each.made))


def _describe(application: applying.Application, first_call: ir.Node | None) -> Rewrite:
    rule, site = application.rule, application.site
    operands = [(each.dtype, len(site.shape(each) or ())) for each in site.node.inputs if each is not None]
    kind = f"{[node.op_type for node in site.nodes]} {operands}"
    nodes = dict.fromkeys([*site.nodes, first_call or site.node])
    return Rewrite(rule.name, rule.summary, _anchor(site.node), tuple(map(_anchor, nodes)), kind)


def _anchor(node: ir.Node) -> str:
    return next((each.name for each in node.outputs if each.name), "")


def _anchors(model: ir.Model) -> Anchors:
    inner = {(each.name, str(at)): calls[0] for each, calls in _calls(model).items() for at in range(len(each))}
    main = {(MAIN, str(position)): node for position, node in enumerate(model.graph)}
    return {place: _anchor(node) for place, node in (main | inner | main).items()}


def _calls(model: ir.Model) -> dict[ir.Function, list[ir.Node]]:
    """For each function, the nodes of the main graph that call it, be it through other functions."""

    def callees(nodes: Iterable[ir.Node]) -> list[ir.Function]:
        return [model.functions[key] for node in nodes if (key := node.op_identifier()) in model.functions]

    found: dict[ir.Function, list[ir.Node]] = {}
    for node in model.graph if model.functions else ():
        for function in post_order(callees([node]), callees):
            found.setdefault(function, []).append(node)
    return found

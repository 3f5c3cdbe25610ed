"""The `Editor` of `formats/editing.py`, for ONNX. An operator's anchor is the name of its first result."""

from collections.abc import Collection, Sequence
from pathlib import Path

import onnx_ir as ir

from opmap.formats.editing import NO_MATCH, Anchors, Applied, Rewrite, Sizes
from opmap.formats.onnx.fixing import applying, proof, storage
from opmap.formats.onnx.fixing.comparison import compare
from opmap.formats.onnx.fixing.facts import Facts
from opmap.formats.onnx.fixing.rule import Rule
from opmap.formats.onnx.fixing.rules import RULES
from opmap.formats.onnx.fixing.storage import save
from opmap.formats.onnx.graph import MAIN
from opmap.reports.proofs import Proof

__all__ = ["apply", "compare", "propose", "save", "start"]

_RULES = {rule.name: rule for rule in RULES}
_PROOFS: dict[bytes, Proof] = {}  # a worker applies the same rewrite to several drafts


def start(model: Path, draft: Path) -> Anchors:
    return _anchors(storage.copy_as_draft(model, draft).graph)


def propose(draft: Path, wanted: Collection[str], sizes: Sizes) -> list[Rewrite]:
    facts = Facts(draft, sizes)
    nodes = {node for node in facts.graph if _anchor(node) in wanted}
    return [_describe(application) for application in applying.find(facts, RULES, nodes)]


def apply(draft: Path, rewrites: Sequence[Rewrite], new: Path, sizes: Sizes) -> tuple[Anchors, list[Applied]]:
    facts = Facts(draft, sizes)
    nodes = {_anchor(node): node for node in facts.graph}
    results = [_apply(facts, _RULES[each.rule], nodes.get(each.anchor)) for each in rewrites]
    storage.save_draft(facts.model, new)
    return _anchors(facts.graph), results


def _apply(facts: Facts, rule: Rule, node: ir.Node | None) -> Applied:
    if node is None or node.graph is None or not (application := applying.match(facts, rule, node)):
        return Applied(NO_MATCH)
    found = proof.prove(application, _PROOFS)
    return Applied(found, () if found.failure else tuple(map(_anchor, applying.apply(application))))


def _describe(application: applying.Application) -> Rewrite:
    rule, site = application.rule, application.site
    operands = [(each.dtype, len(site.shape(each) or ())) for each in site.node.inputs if each is not None]
    kind = f"{[node.op_type for node in site.nodes]} {operands}"
    return Rewrite(rule.name, rule.summary, _anchor(site.node), tuple(map(_anchor, site.nodes)), kind)


def _anchor(node: ir.Node) -> str:
    return next((each.name for each in node.outputs if each.name), "")


def _anchors(graph: ir.Graph) -> Anchors:
    return {(MAIN, str(position)): _anchor(node) for position, node in enumerate(graph)}

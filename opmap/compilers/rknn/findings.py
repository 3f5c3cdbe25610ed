"""Layers that the toolkit inserted, and then left on the CPU."""

from collections.abc import Callable

from opmap.compilers.rknn.table import Layer
from opmap.graph import HOST, Node
from opmap.graph.analyses import grouped
from opmap.mapping import Mapping
from opmap.reports.model import Finding, Report
from opmap.reports.naming import has_functions, name_operators
from opmap.wording import count, shorten

_MOST_NAMED = 3


def finder(
    layers: dict[Node, Layer], serves: dict[Node, list[Node]], mapping: Mapping
) -> Callable[[Mapping, Report], list[Finding]]:
    """Note such layers on the operators that they serve, and return the function that makes their finding."""
    on_host = {node: served for node, served in serves.items() if node.placement.target == HOST}
    pairs = [(operator, node.op) for node, served in on_host.items() for operator in served]
    for operator, own in grouped(pairs, lambda pair: pair[0]).items():
        if found := mapping.matches.get(operator):
            kinds = ", ".join(f"{len(same)} {op}" for op, same in grouped(own, lambda pair: pair[1]).items())
            found.note = "; ".join(filter(None, (found.note, f"inserted for it on the host: {kinds}")))
    return lambda mapping, report: _find(layers, on_host, mapping, report)


def _find(layers: dict[Node, Layer], on_host: dict[Node, list[Node]], mapping: Mapping, report: Report) -> list[Finding]:
    """One finding for all. It is minor if they only reshape or cast the model's inputs and outputs."""
    if not on_host:
        return []
    index = {operator: at for at, operator in enumerate(mapping.source.operators)}
    offloaded = [node.line for node in layers if node.placement.region]
    inside = [node for node in on_host if offloaded and offloaded[0] < node.line < offloaded[-1]]
    kinds = sorted(grouped(on_host, lambda node: node.op).items(), key=lambda kind: kind[0] != "Transpose")
    clauses = []
    for op, nodes in kinds:
        served = sorted({index[operator] for node in nodes for operator in on_host[node]})
        reason = next((f' ("{shorten(node.refusal, 200)}")' for node in nodes if node.refusal), "")
        clauses.append(f"{len(nodes):,} {op}{_for(served, report)}{reason}")
    message = f"The toolkit inserted {count(len(on_host), 'layer')} on the host: {'; '.join(clauses)}."
    if inside:
        message += f" The NPU's work is interrupted by {len(inside):,}."
    causes = tuple(sorted({index[operator] for served in on_host.values() for operator in served}))
    is_minor = not inside and kinds[0][0] != "Transpose"
    return [Finding("inserted-on-host", message, (), causes, causes, minor=is_minor)]


def _for(served: list[int], report: Report) -> str:
    """` for MatMul %5, %9 and Softmax %7`."""
    by_op, qualified = grouped([report.operators[at] for at in served], lambda each: each.op), has_functions(report)
    named = [f"{op} {name_operators(same, _MOST_NAMED, qualified)}" for op, same in list(by_op.items())[:_MOST_NAMED]]
    return " for " + " and ".join(named + ["others"] * (len(by_op) > _MOST_NAMED)) if named else ""

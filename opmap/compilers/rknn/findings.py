"""Layers that the toolkit inserted, and then left on the CPU."""

from collections import Counter
from itertools import groupby

from opmap.compilers.rknn.layers import LayerGraph
from opmap.graph import HOST, Node
from opmap.graph.analyses import grouped
from opmap.mapping import Mapping
from opmap.reports.model import Finding, Report
from opmap.reports.naming import has_functions, name_operators
from opmap.wording import count, shorten

_MOST_NAMED = 3


def note_insertions(mapping: Mapping, graph: LayerGraph) -> None:
    """Mention them on the operators that they serve."""
    for operator, nodes in grouped(_on_host(graph), graph.serves.__getitem__).items():
        if operator and (found := mapping.matches.get(operator)):
            kinds = ", ".join(f"{number} {op}" for op, number in Counter(node.op for node in nodes).items())
            found.note = "; ".join(filter(None, (found.note, f"inserted for it on the host: {kinds}")))


def find_insertions(mapping: Mapping, report: Report) -> list[Finding]:
    """One finding for all. It is minor if they only reshape or cast, and the host is at work there anyway."""
    graph = mapping.partitioned
    assert isinstance(graph, LayerGraph)
    if not (inserted := _on_host(graph)):
        return []
    index = {operator: at for at, operator in enumerate(mapping.source.operators)}

    def served(nodes: list[Node]) -> list[int]:
        return sorted({index[operator] for node in nodes if (operator := graph.serves[node])})

    kinds = grouped(sorted(inserted, key=lambda node: node.op != "Transpose"), lambda node: node.op)
    clauses = []
    for op, nodes in kinds.items():
        reason = next((f" (compiler: {shorten(node.refusal, 200)})" for node in nodes if node.refusal), "")
        clauses.append(f"{len(nodes):,} {op}{_for(served(nodes), report)}{reason}")
    message = f"The toolkit inserted {count(len(inserted), 'layer')} on the host: {'; '.join(clauses)}."
    if splits := _splits(graph):
        message += f" They alone split rknpu in {count(splits, 'place')}."
    causes, is_minor = tuple(served(inserted)), not splits and kinds.keys() <= {"Reshape", "Cast"}
    return [Finding("inserted-on-host", message, (), causes, causes, minor=is_minor)]


def _on_host(graph: LayerGraph) -> list[Node]:
    return [node for node in graph.serves if node.placement.target == HOST]


def _splits(graph: LayerGraph) -> int:
    """How many of the host's turns between two regions consist of inserted layers alone."""
    runs = [(is_host, list(run)) for is_host, run in groupby(graph, lambda node: node.placement.target == HOST)]
    return sum(is_host and all(node in graph.serves for node in run) for is_host, run in runs[1:-1])


def _for(served: list[int], report: Report) -> str:
    """` for MatMul %5, %9 and Softmax %7`."""
    by_op, qualified = grouped([report.operators[at] for at in served], lambda each: each.op), has_functions(report)
    named = [f"{op} {name_operators(same, _MOST_NAMED, qualified)}" for op, same in list(by_op.items())[:_MOST_NAMED]]
    return " for " + " and ".join(named + ["others"] * (len(by_op) > _MOST_NAMED)) if named else ""

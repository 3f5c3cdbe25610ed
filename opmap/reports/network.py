"""A report as a networkx graph, for users' own analyses."""

import networkx as nx

from opmap.reports.model import Report


def to_networkx(report: Report) -> "nx.DiGraph[int]":
    """A node for each index into `report.operators`, and an edge from each operator to its users.

    Nodes have the attributes `id`, `op`, `name`, `function`, `status`, `target`, `region` and `macs`. An operator that
    is removed or unknown has its status as its target.
    """
    graph: nx.DiGraph[int] = nx.DiGraph()
    for index, operator in enumerate(report.operators):
        placement = report.placement_of(operator)
        facts = {name: getattr(operator, name) for name in ("id", "op", "name", "function", "status", "macs")}
        graph.add_node(index, **facts, target=report.target_of(operator), region=placement and placement.region)
    for index, operator in enumerate(report.operators):
        graph.add_edges_from((made, index) for tensor in operator.inputs for made in report.tensors[tensor].producers)
    return graph

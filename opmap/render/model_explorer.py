"""Node data for Google's Model Explorer, which colours the source model's nodes by target.

Model Explorer finds a node by its graph's id and its own, which its adapters make up. The rules here are those of the
built-in TFLite flatbuffer adapter and of model-explorer-onnx.

These nodes cannot be identified there: unnamed ONNX nodes after an `If` or `Loop`, nodes in ONNX subgraphs and
functions, and TFLite subgraphs with a signature key but no name.
"""

import json
from collections import Counter
from collections.abc import Iterator

from opmap.errors import OpmapError
from opmap.render.colours import colours
from opmap.reports.model import Operator, Report
from opmap.wording import count

_Node = tuple[str, str, Operator]  # the graph's id, and the node's key in it
_WITH_SUBGRAPHS = ("If", "Loop", "Scan", "SequenceMap")


def render(report: Report) -> str:
    if report.format not in ("tflite", "onnx"):
        raise OpmapError(
            f"the model-explorer format is for TFLite and ONNX models: Model Explorer has no nodes that match the "
            f"operators of this {report.format} report; use `--format html`"
        )
    nodes = list(_tflite_nodes(report) if report.format == "tflite" else _onnx_nodes(report))
    left_out = len(report.operators) - len(nodes)
    title = "opmap target" + (f" ({count(left_out, 'operator')} not identified)" if left_out else "")
    colour = colours(report)
    results: dict[str, dict[str, object]] = {}
    for graph, key, operator in nodes:
        target = report.target_of(operator)
        others = sorted({placement.target for placement in operator.placements} - {target})
        results.setdefault(graph, {})[key] = {"value": " + ".join([target, *others]), "bgColor": colour[target]}
    options = {"name": title, "showExpandedSummaryOnGroupNode": True, "showLabelCountColumnsInChildrenStatsTable": True}
    return json.dumps({graph: {**options, "results": found} for graph, found in results.items()}, indent=1) + "\n"


def _tflite_nodes(report: Report) -> Iterator[_Node]:
    """A node's id is its operator's index.

    But a key is first looked up among the tensors' names, so where a tensor is called `3`, operator 3 goes by the name
    of its own result.
    """
    graphs, seen = {}, Counter[str]()
    for function, given in report.graph_names.items():
        name = given or ("main" if function == "0" else f"subgraph_{function}")
        seen[name] += 1
        graphs[function] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    leaves = {tensor.name for tensor in report.tensors if tensor.kind != "result"}
    results = Counter((operator.function, operator.name) for operator in report.operators)
    for operator in report.operators:
        graph = graphs.get(operator.function, operator.function)
        if operator.id not in leaves and not results[operator.function, operator.id]:
            yield graph, operator.id, operator
        elif operator.name and operator.name not in leaves and results[operator.function, operator.name] == 1:
            yield graph, operator.name, operator


def _onnx_nodes(report: Report) -> Iterator[_Node]:
    """A node's id is its name. Missing and repeated names are numbered in file order: `node`, `node_1`.

    Only the main graph is coloured. A subgraph's nodes may use up numbers, so none is guessed past a subgraph.
    """
    used: set[str] = set()
    numbers: Counter[str] = Counter()
    in_step = True
    for operator in [each for each in report.operators if each.function == "main"]:
        stem = key = operator.name or "node"
        while key in used:
            numbers[stem] += 1
            key = f"{stem}_{numbers[stem]}"
        used.add(key)
        if in_step or key == operator.name:
            yield report.graph_names.get(operator.function) or "<main>", key, operator
        in_step = in_step and operator.op not in _WITH_SUBGRAPHS

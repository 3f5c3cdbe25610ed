"""A model's nodes as the runtime numbers them, and the check that a record speaks of these very nodes."""

from opmap.formats.tflite.schema import BUILTINS
from opmap.graph import Graph, Node
from opmap.inputs import Input

FIRST = "0"  # the subgraph that runs unless a signature names another
CALLS = ("CALL_ONCE", "IF", "WHILE", "STABLEHLO_COMPOSITE")  # operators that run other subgraphs
REGIONS = ("ethos-u", "edgetpu-custom-op", "NeutronGraph", "DISPATCH_OP")  # custom operators that compilers write


def subgraphs(graph: Graph) -> dict[str, list[Node]]:
    """Each subgraph's operators and regions, by their index."""
    found: dict[str, list[Node]] = {function: [] for function in graph.outputs}
    for node in sorted((node for node in graph if node.kind in ("operator", "opaque")), key=lambda node: int(node.id)):
        found.setdefault(node.function, []).append(node)
    return found


def check_node(given: Input, graph: Graph, node: Node, op: str) -> None:
    """A composite or custom operator goes by several names, so only builtin ones are compared."""
    if op != node.op and node.op in BUILTINS and op != "STABLEHLO_COMPOSITE":
        raise other_model(given, graph, f"its node {node.id} is {op}, and the model's is {node.op}")


def other_model(given: Input, graph: Graph, cause: str) -> Exception:
    return given.other_build(f"is of another build than {graph.origin}: {cause}")

"""The graph of an ONNX model."""

from typing import Any

from opmap.formats.onnx.rules import RULES
from opmap.formats.rereadable import RereadableGraph
from opmap.graph import Node
from opmap.inputs import Input

MAIN = "main"
# From this IR version a weight need not be an input, and one that is an input is only its default.
SEPARATE_WEIGHTS = 4


class OnnxGraph(RereadableGraph):
    """The bodies of If, Loop and Scan are functions. They come before their operator, which reads their results.

    A call of the model's own function is inlined, and so is an If whose condition is constant: their users read the
    body's results, and the operator itself has no users.
    """

    def __init__(self, given: Input | None = None) -> None:
        super().__init__("onnx", given.name if given else "", RULES)
        self.given = given  # to read it again with other sizes
        self.dimensions: dict[str, int] = {}  # the symbolic ones that were fixed
        self.contents: dict[Node, tuple[Any, ...]] = {}  # the elements of small values that are constant
        self.bodies: dict[Node, list[Node]] = {}  # the operators inside each, at any depth
        self.inlined: set[Node] = set()
        self.unreachable: set[Node] = set()  # the operators in a branch that is never taken

"""Delegates as targets, under the same names whichever record tells of them."""

import re
from collections import Counter

from opmap.graph import HOST, ON_HOST, Graph, Node, Placement
from opmap.mapping import Mapping, Match

GPU = "gpu"
GPUS = frozenset([GPU, "cl", "metal", "opengl", "webgpu"])  # the GPU delegate's names, by its back end
# What surrounds the name in `TfLiteGpuDelegateV2`, `libQnnTFLiteDelegate.so` or `libvx_delegate.so`.
_DECORATION = re.compile(r"^lib|\.(so|dll|dylib|\d).*|tensorflowlite|tflite|litert|delegate(v\d)?", re.IGNORECASE)


def target_name(delegate: str) -> str:
    """From the name of a delegate or of its library. Flex runs TensorFlow's kernels on the CPU, so it is the host."""
    name = _DECORATION.sub("", delegate).strip("_- ").lower() or "delegate"
    return HOST if name == "flex" else name


def is_flex(node: Node) -> bool:
    return node.op.startswith("Flex")


class Regions(Counter[str]):
    """Numbers each target's regions."""

    def add(self, delegate: str) -> Placement:
        if (target := target_name(delegate)) == HOST:
            return ON_HOST
        self[target] += 1
        return Placement(target, f"{target}#{self[target] - 1}", None, None)


def on_nodes(source: Graph, places: dict[Node, Placement]) -> Mapping:
    """A runtime rewrites no graph, so each operator is its own counterpart."""
    return Mapping(source, source, {node: Match("tracked", (place,), (node,)) for node, place in places.items()})

"""A session's kernels as a record, a log or a profile lists them: by name, without the graph around them."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from opmap.compilers.onnxruntime.hook import CPU
from opmap.graph import ON_HOST, Graph, Node, Placement

_NUMBER = re.compile(r"\d{0,9}$")
# Providers that compile what they take, so that even a single node is a region.
_COMPILING = re.compile(r"QNN|Tensorrt|NvTensorRT|CoreML|Nnapi|OpenVINO|VitisAI|MIGraphX|VSINPU|WebNN|Rknpu")


class Kernel(NamedTuple):
    """A node of the optimised graph. A region whose members are not listed is one too, and `is_opaque`."""

    name: str
    op: str
    placement: Placement
    is_opaque: bool = False
    position: int | None = None  # of an unnamed one among the model's nodes, if it can be told


@dataclass
class Listing:
    kernels: list[Kernel] = field(default_factory=list)
    everything_on: Placement | None = None  # where a log says no more than that
    is_optimised: bool = True  # whether constants were folded
    is_assignment: bool = False  # it lists the nodes that providers chose, before they fused any
    omitted_provider: Placement | None = None  # one whose nodes the record of the assignment leaves out
    omits_float16: bool = False  # whether it may leave out float16 nodes that fall back to the CPU
    may_omit: bool = False  # whether it may leave out any node, as a provider's that it does not name

    @property
    def is_whole(self) -> bool:
        return not (self.may_omit or self.omitted_provider)

    @property
    def offloads(self) -> bool:
        places = {self.everything_on, self.omitted_provider, *(kernel.placement for kernel in self.kernels)}
        return bool(places - {None, ON_HOST})


def original_name(name: str) -> str:
    """A node's name, or that of the node which the optimiser copied it from."""
    return name.partition("/duplicated")[0]


def on_provider(provider: str) -> Placement:
    return ON_HOST if provider == CPU else Placement(provider, None, None, None)


def in_region(provider: str, number: int) -> Placement:
    return Placement(provider, f"{provider}#{number}", None, None)


def compiles(provider: str) -> bool:
    return bool(_COMPILING.match(provider))


def trailing_number(name: str) -> int:
    """A provider numbers its regions at the end of their names."""
    return int(_NUMBER.findall(name)[0] or 0)


def listed(name: str, op: str, provider: str) -> Kernel:
    """A node of a log or a profile. The runtime names a compiled region after its provider, and DirectML its own."""
    is_opaque = provider != CPU and (name.startswith(f"{provider}_") or op.startswith("DmlFusedNode"))
    return Kernel(name, op, on_provider(provider), is_opaque)


def numbered_regions(kernels: list[Kernel]) -> dict[int, Placement]:
    """By its place in the list, each opaque region as `PROVIDER#N`."""
    numbers, found = Counter[str](), {}
    opaque = [at for at, kernel in enumerate(kernels) if kernel.is_opaque]
    for at in sorted(opaque, key=lambda at: trailing_number(kernels[at].name)):
        provider = kernels[at].placement.target
        found[at] = in_region(provider, numbers[provider])
        numbers[provider] += 1
    return found


def find_in_graph(graph: Graph, kernels: list[Kernel]) -> dict[int, Node]:
    """By its place in the list, each kernel's node in the optimised graph.

    A session saves its nodes in the order in which it runs them, which tells apart those that share a name.
    """
    nodes, places = defaultdict[tuple[str, str], list[Node]](list), defaultdict[tuple[str, str], list[int]](list)
    for node in graph.operators:
        nodes[node.op, node.name or ""].append(node)
    for at, kernel in enumerate(kernels):
        name = original_name(kernel.name)
        places[kernel.op, "" if kernel.position is not None and (kernel.op, name) not in nodes else name].append(at)
    return {at: node for key, ats in places.items() for at, node in zip(ats, nodes[key], strict=False)}

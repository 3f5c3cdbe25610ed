"""The origins of renamed values. A change of layout or of quantisation renames whole stretches of a model.

Going forwards, a kernel's result is that of the last operator that it absorbed. What is left is then told backwards:
a kernel's operands are those of its first member.
"""

from opmap.compilers.onnxruntime.fusions import HELPERS
from opmap.compilers.onnxruntime.tracing.extents import argument, before_absorbed, first_member, last_member
from opmap.compilers.onnxruntime.tracing.origins import Origins
from opmap.compilers.onnxruntime.tracing.search import Search
from opmap.graph import Node
from opmap.graph.analyses import producer

_ROUNDS = 2  # what is found backwards lets the next round go on forwards


def follow(origins: Origins) -> None:
    """Add the origins, and the roots, that names do not give."""
    graph, search = origins.optimised, Search(origins)
    for kernel in origins.kernels:
        if kernel.op == "ReorderOutput" and kernel in origins and kernel.operands:
            origins.setdefault(kernel.operands[0], origins[kernel])
    kernels = origins.kernels
    for _ in range(_ROUNDS):
        kernels = [k for k in kernels if not all(v in origins for v in (*graph.results(k), *origins.data(k)))]
        for kernel in kernels:
            if not all(value in origins for value in graph.results(kernel)):
                _forwards(origins, kernel, search)
        for kernel in reversed(kernels):
            if not all(value in origins for value in origins.data(kernel)):
                _backwards(origins, kernel)


def _forwards(origins: Origins, kernel: Node, search: Search) -> None:
    if kernel not in origins.roots and not (kernel.op in HELPERS and origins.names.is_generated(kernel.name)):
        origins.set_root(kernel, search.root(kernel))
    results = origins.optimised.results(kernel)
    if root := origins.roots.get(kernel):
        made = origins.source.results(root)
        if len(results) == len(made) == 1:
            origins[kernel] = last_member(origins, kernel, root)
        elif root.op == kernel.op:
            for value, origin in zip(results, made, strict=False):
                origins.setdefault(value, origin)
    elif origins.is_helper(kernel) and kernel.operands[0] in origins:
        origins[kernel] = origins[kernel.operands[0]]


def _backwards(origins: Origins, kernel: Node) -> None:
    if kernel not in origins.roots:
        origins.set_root(kernel, origins.maker(kernel))
    if origins.is_helper(kernel) and kernel in origins:
        origins.setdefault(kernel.operands[0], origins[kernel])
    elif len(origins.data(kernel)) == 1 and (value := argument(origins, kernel)):
        origins[origins.data(kernel)[0]] = value
    elif first := first_member(origins, kernel):
        operands, read = origins.data(kernel), origins.data(first)
        # A kernel with more operands than that member has them in an order of its own, but for the first.
        for value, origin in zip(operands, read if len(read) == len(operands) else read[:1], strict=False):
            if producer(value).kind != "opaque":
                origin = before_absorbed(origins, kernel, origin, producer(value))
            origins.setdefault(value, origin)

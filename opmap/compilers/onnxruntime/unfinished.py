"""The partitioning of a session that failed to start.

The runtime records a provider's subgraphs before it compiles them, and the CPU's nodes last of all.
"""

from contextlib import suppress
from dataclasses import replace
from traceback import walk_tb

import msgspec

from opmap.compilers.onnxruntime import hook
from opmap.compilers.onnxruntime.assignment import Subgraph
from opmap.compilers.onnxruntime.by_name import match_names
from opmap.compilers.onnxruntime.holders import is_function
from opmap.compilers.onnxruntime.kernels import Listing
from opmap.compilers.onnxruntime.optimiser import predict_rewrites
from opmap.formats.onnx.graph import OnnxGraph
from opmap.graph import ON_HOST, Graph
from opmap.mapping import Mapping


def record_of(error: BaseException | None) -> list[Subgraph]:
    """What a session had assigned when its constructor raised this. Only the traceback still holds the session."""
    for frame, _ in walk_tb(error.__traceback__ if error else None):
        for value in frame.f_locals.values():
            with suppress(Exception):  # it is no session, or is the wrapper, which never got its native one
                return msgspec.convert(hook.assignment(value), list[Subgraph])
    return []


def match_unfinished(source: Graph, listing: Listing) -> Mapping:
    """Place what the record proves. If it ends before the CPU's turn, the provider has left the rest to the CPU."""
    assert isinstance(source, OnnxGraph)
    has_host = any(kernel.placement == ON_HOST for kernel in listing.kernels)
    mapping = match_names(source, replace(listing, omitted_provider=None if has_host else ON_HOST, may_omit=has_host))
    rewrites = predict_rewrites(source, {node for node, found in mapping.matches.items() if found.placements})
    for node, found in list(mapping.matches.items()):
        # An operator that is expanded into its function body is offered to the provider again.
        may_be_expanded = ON_HOST in found.placements and not found.counterparts and is_function(node.op)
        # A size that no listed node computes is not gone: the CPU would have computed it.
        may_be_computed = not found.placements and node in rewrites.of_shapes
        if may_be_expanded or may_be_computed:
            del mapping.matches[node]
    mapping.mismatches.clear()  # the model is surely the session's
    mapping.record.notes[:] = ["The build failed. This is how the model had been partitioned by then."]
    return mapping

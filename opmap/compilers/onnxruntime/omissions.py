"""Correcting the record of the assignment, which leaves out some nodes and counts some regions several times.

Before release 1.31 it lacks a channels-last provider's nodes, and before 1.26 the float16 nodes that fall back to the
CPU. Either is filled in. Where both are possible, or the provider is not named, only the log can tell.
"""

import re
from collections.abc import Sequence

from opmap.compilers.onnxruntime import assignment
from opmap.compilers.onnxruntime.assignment import Subgraph
from opmap.compilers.onnxruntime.fusions import HELPERS
from opmap.compilers.onnxruntime.hook import CPU
from opmap.compilers.onnxruntime.kernels import Listing, compiles, on_provider
from opmap.compilers.onnxruntime.names import Names
from opmap.formats.onnx.graph import OnnxGraph
from opmap.graph import Graph

_CHANNELS_LAST = ("WebGpu", "Js", "Xnnpack", "CUDA")  # CUDA with prefer_nhwc
# The first releases that record a channels-last provider's nodes, and the float16 nodes that fall back to the CPU.
_RECORDS_CHANNELS_LAST, _RECORDS_FLOAT16 = (1, 31), (1, 26)


def corrected_listing(
    source: Graph, record: list[Subgraph], is_optimised: bool = True, providers: Sequence[str] = (), version: str = ""
) -> Listing:
    """The record's listing, with where the nodes that it lacks can be. A file has no `providers` or `version`.

    Of a channels-last provider, early releases record only the conversions that were added for its layout.
    """
    listing = assignment.listing(merge_bodies(source, record), is_optimised)
    release = tuple(map(int, re.findall(r"\d+", version)[:2]))
    known = {*providers, *(subgraph.ep_name for subgraph in record)}
    working = {subgraph.ep_name for subgraph in record for node in subgraph.nodes if node.op_type not in HELPERS}
    omitted = [provider for provider in known - working if provider.startswith(_CHANNELS_LAST)]
    if len(omitted) == 1 and release < _RECORDS_CHANNELS_LAST:
        listing.omitted_provider = on_provider(omitted[0])
    # If a file names only the CPU, what it lacks may be on a provider that it does not name at all.
    listing.omits_float16 = release < _RECORDS_FLOAT16 and bool(providers or known - {CPU})
    listing.may_omit = release < _RECORDS_CHANNELS_LAST and (len(omitted) > 1 or known <= {CPU})
    return listing


def merge_bodies(source: Graph, record: list[Subgraph]) -> list[Subgraph]:
    """Merge the subgraphs in the body of a Loop, If or Scan into the region that holds that operator.

    TensorRT claims a body's nodes one by one, and then builds one engine for the operator around them.
    """
    if not isinstance(source, OnnxGraph) or not source.bodies:
        return record
    names = Names(source)
    holder = {
        node: at
        for at, subgraph in enumerate(record)
        for member in subgraph.nodes
        if compiles(subgraph.ep_name) and (node := names.find(member.name, member.op_type))
    }
    outer = {
        holder[node]: holder[operator]
        for operator, inside in source.bodies.items()
        for node in inside
        if operator in holder and node in holder and holder[node] < holder[operator]  # bodies are partitioned first
        if record[holder[node]].ep_name == record[holder[operator]].ep_name
    }
    merged = [Subgraph(subgraph.ep_name, list(subgraph.nodes)) for subgraph in record]
    for at in sorted(outer):
        merged[outer[at]].nodes += merged[at].nodes
    return [subgraph for at, subgraph in enumerate(merged) if at not in outer]

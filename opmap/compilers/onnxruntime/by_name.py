"""Placing a model's operators from the names in a listing of kernels, without the optimised graph."""

import re
from collections import defaultdict

from opmap.compilers.onnxruntime.fusions import CONVERSIONS, HELPERS, QUANTISERS, may_hold
from opmap.compilers.onnxruntime.holders import Holders, is_exported, is_function, named_after
from opmap.compilers.onnxruntime.kernels import Kernel, Listing, numbered_regions, original_name
from opmap.compilers.onnxruntime.names import Names, stem
from opmap.compilers.onnxruntime.optimiser import predict_rewrites, remove_absent
from opmap.compilers.onnxruntime.placing import Placer, note_unlisted
from opmap.formats.onnx.graph import MAIN, OnnxGraph
from opmap.graph import Graph, Kind, Node
from opmap.mapping import Mapping, Match, Mismatch, Traits
from opmap.wording import shorten

_EXPORTED_TENSOR = re.compile(r"/.*_output_\d+")  # as PyTorch names one
_QUANTISED = re.compile(r"[Qq]uantize|^Q[A-Z]|Integer|NBits")  # in an operator's type
# The optimiser adds nodes of these types too, but never under such names as PyTorch gives them.
_EXPORTED_HELPER = re.compile(r"(?:/[\w.]+)*/[A-Z][A-Za-z]+(?:_\d+)?|[A-Z][A-Za-z]+_\d+|node_\w+")


class ListedGraph(Graph):
    """A node for each kernel of a listing, in its order, and no edges."""

    def __init__(self, listing: Listing, origin: str) -> None:
        super().__init__("onnx", origin)
        self.unlisted: list[Node] = []  # the source operators that none of the kernels can hold
        regions = numbered_regions(listing.kernels)
        for at, kernel in enumerate(listing.kernels):
            placement, name = regions.get(at, kernel.placement), original_name(kernel.name) or None
            kind: Kind = "opaque" if kernel.is_opaque else "operator"
            self.add(Node(kind, kernel.op, placement=placement, function=MAIN, id=str(at), line=at, name=name))
            self.lines.append(f"%{at} = {kernel.op}({kernel.name}) on {placement.region or placement.target}")


def difference(source: Graph, listing: Listing) -> str | None:
    """Why a listing cannot be of this model at all: most of the nodes that it has from an exporter are not here."""
    quantiser = next((kernel.op for kernel in listing.kernels if kernel.op in QUANTISERS), None)
    if quantiser and not any(_QUANTISED.search(node.op) for node in source.operators):
        return f"it has a {quantiser}, and the model is not quantised"
    if listing.is_whole and (cause := unquantised(source, listing.kernels)):
        return cause
    foreign, named = strangers(source, listing.kernels), named_after(source, listing.kernels)
    if len(foreign) <= sum(map(bool, named)):
        return None
    others = f", nor {len(foreign) - 1:,} more of its nodes" if foreign[1:] else ""
    name = f" named '{shorten(foreign[0].name)}'" if foreign[0].name else ""
    return f"the model has no {foreign[0].op}{name}{others}"


def unquantised(source: Graph, kernels: list[Kernel]) -> str | None:
    """Why a list of all a session's nodes is that of the float model: quantising keeps most names."""
    if not kernels or any(kernel.is_opaque or _QUANTISED.search(kernel.op) for kernel in kernels):
        return None
    assert isinstance(source, OnnxGraph)
    folded = {*predict_rewrites(source, set()).constant, *source.unreachable}
    for node in source.operators:
        # A provider may fold the dequantisation of weights, but no optimiser takes the quantisation out of a model.
        is_quantised = node.op != "DequantizeLinear" and _QUANTISED.search(node.op) and node.function == MAIN
        if is_quantised and node not in folded and any(each.kind != "constant" for each in node.operands):
            return f"it has no quantised node, and the model has a {node.op}"
    return None


def strangers(source: Graph, kernels: list[Kernel]) -> list[Kernel]:
    """The kernels that the optimiser did not make, and that the model lacks: by name, or if they have none, by type."""
    unnamed = {node.op for node in source.operators if not node.name} - QUANTISERS
    can_expand = any(map(is_function, {node.op for node in source.operators}))  # into unnamed nodes

    def is_stranger(kernel: Kernel) -> bool:
        if kernel.op in HELPERS:
            return bool(_EXPORTED_HELPER.fullmatch(stem(kernel.name)))
        if not stem(kernel.name):
            is_part = can_expand and "Conv" not in kernel.op
            return not is_part and not any(may_hold(kernel.op, op) for op in unnamed)
        return is_exported(kernel)

    pairs = zip(kernels, named_after(source, kernels), strict=True)
    return [kernel for kernel, named in pairs if not named and is_stranger(kernel)]


def match_names(source: Graph, listing: Listing, known: dict[Node, Match] | None = None) -> Mapping:
    """`known` are matches from a better record of the same session, whose targets narrow the choice."""
    assert isinstance(source, OnnxGraph)
    listed = ListedGraph(listing, source.origin)
    mapping = Mapping(source, listed, traits=Traits(can_probe=True, fix_sizes="--dimension {name}=N"))
    matches, named = mapping.matches, named_after(source, listing.kernels)
    holding = defaultdict[Node, list[Node]](list)
    for kernel, members in zip(mapping.partitioned, named, strict=True):
        for node in members:
            holding[node].append(kernel)
    matches.update({node: Match.onto("tracked", *kernels) for node, kernels in holding.items()})
    rewrites = predict_rewrites(source, set(matches))
    if listing.is_optimised:
        # Whether any other conversion is gone shows only once its neighbours are placed.
        gone = {*rewrites.constant, *rewrites.identities, *rewrites.of_shapes, *source.unreachable}
        numbers = set(map(rewrites.number, matches))
        conversions = {n for n in source.operators if n.op in CONVERSIONS and rewrites.number(n) not in numbers}
        remove_absent(source, matches, rewrites, doubted=conversions - gone)
    else:
        matches.update({n: Match("inferred") for n in source.operators if n.op == "Constant" or n in source.inlined})
    loose = {node: None for node in source.operators if node not in matches}
    if listing.everything_on:
        matches.update({node: Match("inferred", (listing.everything_on,)) for node in loose})
    else:
        holders = Holders(source, rewrites, listing.kernels, named, loose)
        listed.unlisted = Placer(mapping, listing, holders, rewrites, known or {}).place(source)
        note_unlisted(mapping, listed.unlisted)
        if listed.unlisted and listing.may_omit:
            mapping.record.notes.append("Before release 1.31 the assignment can also lack nodes; the log has all.")
    _check_tensors(mapping, [kernel for kernel, members in zip(listing.kernels, named, strict=True) if not members])
    return mapping


def _check_tensors(mapping: Mapping, strays: list[Kernel]) -> None:
    """Any convolution would fit a kernel of the blocked layout, so only the tensor in its name shows an edit.

    A name that is not surely an exporter's might come from a rewrite that we do not know, and is only warned of.
    """
    if not any("_nchwc" in kernel.name for kernel in strays):
        return
    names = Names(mapping.source)
    if lacking := [tensor for kernel in strays if (tensor := names.lacking_tensor(kernel.name))]:
        exported = next(filter(_EXPORTED_TENSOR.fullmatch, lacking), None)
        cause = f"the runtime computes a tensor '{shorten(exported or lacking[0])}', which the model lacks"
        if exported:
            mapping.mismatches.append(Mismatch(cause))
        else:
            mapping.record.warnings.append(f"{mapping.source.origin}: {cause}; check that all files are of one build")


def as_compiled(model: Graph) -> Mapping:
    """A model with EPContext nodes, without its source."""
    mapping = Mapping(model, model, {node: Match.onto("tracked", node) for node in model.operators})
    mapping.record.notes.append(
        "The model is compiled, so the operators in its regions are not listed; its source has them."
    )
    return mapping

"""Holding the sessions of a log against a model: which is its own, and whether that is of this build."""

from collections import Counter

from opmap.compilers.onnxruntime.by_name import ListedGraph, difference, match_names, strangers, unquantised
from opmap.compilers.onnxruntime.fusions import CONVERSIONS, HELPERS
from opmap.compilers.onnxruntime.holders import is_function, named_after
from opmap.compilers.onnxruntime.kernels import Kernel, Listing, compiles
from opmap.compilers.onnxruntime.log import Session
from opmap.compilers.onnxruntime.optimiser import predict_rewrites
from opmap.compilers.onnxruntime.placing import describe
from opmap.formats.onnx.graph import MAIN, OnnxGraph
from opmap.graph import HOST, ON_HOST, Graph, Node
from opmap.mapping import Mapping
from opmap.wording import count, place_name

_KERNEL_PER_NODE = (HOST, "CUDA", "ROCM", "WebGpu", "Js")  # providers that never merge a subgraph into one node
_MOST_PARTS = 40  # of an operator that ONNX defines by others
_MOST_PRODUCTS = 8  # in one fused kernel, such as Attention


def own_session(source: Graph, sessions: list[Session], built: Mapping | None = None) -> Session:
    """Choose the session that fits the model best, and of equals the last. Raise if none can be this model's.

    `built` has the placements that other files give. Without it, only a session with a listing is of use.
    """
    log = sessions[0].log
    sessions = [each for each in sessions if built or each.listing]
    causes = [(built and _not_of_build(built, each)) or _not_of_model(source, each) for each in sessions]
    fitting = [each for each, cause in zip(sessions, causes, strict=True) if not cause]
    if not fitting:
        whose = f"none of its {len(sessions):,} sessions fits, and in the last " if sessions[1:] else ""
        origin = (built.partitioned if built else source).origin
        raise log.other_build(f"is the log of another build than {origin}: {whose}{causes[-1]}")
    if len(fitting) == 1:
        return fitting[0]
    ranks = [_rank(source, each) for each in fitting]
    best = [each for each, rank in zip(fitting, ranks, strict=True) if rank == min(ranks)]
    if not built and not _named_nodes(best[0]) and any(each.listing != best[0].listing for each in best):
        raise log.error(f"shows {count(len(best), 'session')}, and not which loads {source.origin}; keep only one")
    return best[-1]


def _named_nodes(session: Session) -> list[Kernel]:
    """The nodes that the session lists or that a provider judged. The latter include the members of regions."""
    listed = session.listing.kernels if session.listing else []
    judged = [Kernel(each.node_name, each.op_type, ON_HOST) for each in session.verdicts if each.op_type]
    nodes = {kernel[:2]: kernel for kernel in (*judged, *listed)}.values()
    return [node for node in nodes if not node.is_opaque and "ExecutionProvider_" not in node.name]


def _all_nodes(session: Session) -> list[Kernel]:
    """A verbose log of QNN also has the nodes that it takes, and so shows what its regions hold."""
    if session.is_alone and any(not each.reason for each in session.verdicts.of_qnn.values()):
        return _named_nodes(session)
    return session.listing.kernels if session.listing else []


def _rank(source: Graph, session: Session) -> tuple[bool, bool, int, bool]:
    """Less is better. Two models of one application often share many names, so all that is left over counts."""
    nodes = session.listing.kernels if session.listing and not session.is_alone else _named_nodes(session)
    misfits = 0
    if session.listing:
        mapping = match_names(source, session.listing)
        assert isinstance(mapping.partitioned, ListedGraph)
        misfits = len(mapping.mismatches) + len(mapping.partitioned.unlisted)
    is_recognised = any(named_after(source, nodes))
    return not is_recognised, not nodes, misfits + len(strangers(source, nodes)), not session.listing


def _not_of_model(source: Graph, session: Session) -> str | None:
    """Why a session cannot have loaded this model, going by its names and its totals."""
    if source.is_partitioned:
        return None
    nodes = _named_nodes(session)
    if not session.is_alone and any(named_after(source, nodes)):  # the other verdicts may be another session's
        nodes = session.listing.kernels if session.listing else []
    if cause := difference(source, Listing(nodes, may_omit=True)) or unquantised(source, _all_nodes(session)):
        return cause
    total = session.total or (session.nodes_offered if session.is_alone else 0)
    has = f"the model has {len(source.operators):,}"
    if total > _most_nodes(source):
        return f"it places {count(total, 'node')}, and {has}"
    sole = session.listing and session.listing.everything_on
    if sole and session.total and sole.target.startswith(_KERNEL_PER_NODE) and total < _fewest_nodes(source):
        return f"it places only {count(total, 'node')}, and {has}"
    return None


def _most_nodes(source: Graph) -> int:
    """The optimiser can convert each operand and result of an operator, and can expand a function."""
    return sum(
        2 + sum(operand.kind != "constant" for operand in node.operands) + _MOST_PARTS * is_function(node.op)
        for node in source.operators
    )


def _fewest_nodes(source: Graph) -> int:
    """No fusion joins two convolutions, or more than a few matrix products."""
    assert isinstance(source, OnnxGraph)
    rewrites = predict_rewrites(source, set())
    running = [node for node in source.operators if node.function == MAIN and node not in rewrites.constant]
    ops = Counter({rewrites.number(node): node.op for node in running}.values())
    return ops["Conv"] + ops["ConvTranspose"] + (ops["Gemm"] + ops["MatMul"]) // _MOST_PRODUCTS


def misplaced(mapping: Mapping, kernel: Kernel, members: list[Node]) -> str | None:
    """Why a kernel cannot be this build's: its very node is on another provider. A conversion may be on several."""
    for node in members:
        if (node.name, node.op) == (kernel.name, kernel.op) and node.op not in CONVERSIONS and node in mapping.matches:
            targets = {place.target for place in mapping.matches[node].placements}
            if targets and kernel.placement.target not in targets:
                return f"it runs {describe(node)} on {place_name(kernel.placement.target)}"
    return None


def _not_of_build(mapping: Mapping, session: Session) -> str | None:
    """Why a session cannot have made a compiled model.

    Providers are not compared by name, since an application can register a plug-in under any.
    """
    compiled = mapping.partitioned
    if not session.listing or isinstance(compiled, ListedGraph) or all(node.kind != "opaque" for node in compiled):
        return None
    kernels = session.listing.kernels
    if sole := session.listing.everything_on:
        uses_host = any(node.operands and node.op not in HELPERS for node in compiled.operators)
        return f"it runs all nodes on {place_name(sole.target)}" if sole == ON_HOST or uses_host else None
    ran = sum(kernel.is_opaque or compiles(kernel.placement.target) for kernel in kernels)
    if ran != (built := sum(node.kind == "opaque" for node in compiled)):
        return f"it has {count(ran, 'region')}, not {built:,}"
    pairs = zip(kernels, named_after(mapping.source, kernels), strict=True)
    on_host = [(kernel, members) for kernel, members in pairs if kernel.placement == ON_HOST]
    return next(filter(None, (misplaced(mapping, kernel, members) for kernel, members in on_host)), None)

"""Whether what a session ran agrees with a model that has EPContext nodes."""

from opmap.compilers.onnxruntime import log
from opmap.compilers.onnxruntime.fusions import CONVERSIONS, HELPERS
from opmap.compilers.onnxruntime.holders import named_after
from opmap.compilers.onnxruntime.kernels import Kernel, Listing, compiles
from opmap.compilers.onnxruntime.placing import describe
from opmap.errors import OpmapError
from opmap.graph import ON_HOST, Node
from opmap.inputs import Input
from opmap.matching.mapping import Mapping
from opmap.wording import count, place_name


def check_log(mapping: Mapping, given: Input) -> None:
    """Refuse a log of which no session can be this build's. One that shows no placements can be anyone's."""
    try:
        sessions = log.sessions(given)
    except OpmapError:  # an excerpt still has its reasons
        return
    causes = [_difference(mapping, session) for session in sessions]
    if causes and all(causes) and log.sessions_begun(given.text) <= len(sessions):
        whose = f"none of its {len(sessions):,} sessions fits, and in the last " if sessions[1:] else ""
        raise given.other_build(f"is the log of another build than {mapping.partitioned.origin}: {whose}{causes[-1]}")


def misplaced(mapping: Mapping, kernel: Kernel, members: list[Node]) -> str | None:
    """Why a kernel cannot be this build's: its very node is on another provider. A conversion may be on several."""
    for node in members:
        if (node.name, node.op) == (kernel.name, kernel.op) and node.op not in CONVERSIONS and node in mapping.matches:
            targets = {place.target for place in mapping.matches[node].placements}
            if targets and kernel.placement.target not in targets:
                return f"it runs {describe(node)} on {place_name(kernel.placement.target)}"
    return None


def _difference(mapping: Mapping, session: Listing) -> str | None:
    """Providers are not compared by name, since an application can register a plug-in under any."""
    compiled, kernels = mapping.partitioned, session.kernels
    if sole := session.everything_on:
        uses_host = any(node.operands and node.op not in HELPERS for node in compiled.operators)
        return f"it runs all nodes on {place_name(sole.target)}" if sole == ON_HOST or uses_host else None
    ran = sum(kernel.is_opaque or compiles(kernel.placement.target) for kernel in kernels)
    if ran != (built := sum(node.kind == "opaque" for node in compiled)):
        return f"it has {count(ran, 'region')}, not {built:,}"
    pairs = zip(kernels, named_after(mapping.source, kernels), strict=True)
    on_host = [(kernel, members) for kernel, members in pairs if kernel.placement == ON_HOST]
    return next(filter(None, (misplaced(mapping, kernel, members) for kernel, members in on_host)), None)

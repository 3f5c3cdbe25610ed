"""Operators that TVM lowered for the wrong device, or not at all."""

import re
from collections.abc import Iterator

from opmap.graph import HOST, Node
from opmap.mapping import Mapping
from opmap.reports.model import Finding, Report
from opmap.reports.naming import has_functions, name_operators
from opmap.wording import shorten

_GPU = re.compile(
    r"\W*(?:cuda|nvptx|nvidia|rocm|hip|amd|vulkan|metal|opencl|adreno|webgpu|gpu)\b|.*(?:-gpu|adreno)", re.I
)
# Operators that are lowered for one kind of device, each to the pass that does it.
_DISPATCHED = {
    **{f"relax.{op}": "DispatchSortScan" for op in ("cumsum", "cumprod", "sort", "argsort", "topk", "bucketize")},
    "relax.multinomial_from_uniform": "DispatchSampling",
}
# Other operators that LegalizeOps leaves to another pass.
_PASSES = {**_DISPATCHED, "relax.hint_on_device": "RealizeVDevice"}
# What the virtual machine runs without a kernel.
_BUILT_IN = re.compile(
    r"relax\.(?:(?:call_|invoke_|builtin\.|memory\.|vm\.|dist\.).*|assert_op|make_closure|nonzero|null_value|print"
    r"|reshape|shape_of|shape_to_tensor|tensor_to_shape|to_vdevice|unique)"
)
_MOST_NAMED = 3


def find_wrong_lowerings(mapping: Mapping, report: Report) -> list[Finding]:
    """One finding for each kind of operator. The report must still hold one operator for each node of the source."""
    if not any(node.kernel for node in mapping.partitioned.nodes):
        return []
    groups: dict[tuple[str, str, str], dict[int, None]] = {}
    for index, code, text in _faults(mapping, report):
        groups.setdefault((code, report.operators[index].op, text), {})[index] = None
    qualified, findings = has_functions(report), []
    for (code, op, text), indices in groups.items():
        named = name_operators([report.operators[index] for index in indices], _MOST_NAMED, qualified)
        findings.append(Finding(code, f"{op} {named}: {text}", (), tuple(indices)))
    return sorted(findings, key=lambda finding: finding.code != "not-lowered")


def _faults(mapping: Mapping, report: Report) -> Iterator[tuple[int, str, str]]:
    calls = [
        (index, node.op, call)
        for index, node in enumerate(mapping.source.operators)
        if (match := mapping.matches.get(node))
        for call in match.counterparts
        if call.placement.region is None
    ]
    is_legalised = any(_shows_legalisation(op, call) for _, op, call in calls)
    for index, op, call in calls:
        if call.kernel and call.kernel.parallel:
            device = call.kernel.device or (report.host if call.placement.target == HOST else call.placement.target)
            if device and _GPU.match(device):
                yield index, "cpu-loop-on-gpu", _cpu_loop(op, device)
        elif is_legalised and call.kind == "operator" and not _BUILT_IN.fullmatch(call.op):
            yield index, "not-lowered", _not_lowered(call.op)


def _shows_legalisation(op: str, call: Node) -> bool:
    """Whether only LegalizeOps makes such a kernel: front ends, dispatch, FuseTransposeMatmul and FastMath do too."""
    is_own = op in _DISPATCHED or op.startswith("relax.call_") or call.op.startswith(("NT_matmul", "fast_"))
    return call.kind == "opaque" and not is_own


def _cpu_loop(op: str, device: str) -> str:
    device = shorten(device)
    cure = f"Run {_DISPATCHED[op]} under" if op in _DISPATCHED else "Lower and schedule it under"
    return (
        f"its PrimFunc has CPU `parallel` loops, but is bound for {device}, where they are not spread over threads. "
        f"{cure} the {device} target (`with Target(...):`), not under a CPU's."
    )


def _not_lowered(op: str) -> str:
    if op in _PASSES:
        cure = f"Run {_PASSES[op]} before LegalizeOps{', under the target of the build' * (op in _DISPATCHED)}."
    else:
        cure = "Give its operands and result known shapes (`R.match_cast`), or a rule in `customize_legalize_map`."
    return f"still a Relax operator after LegalizeOps, so code generation will fail. {cure}"

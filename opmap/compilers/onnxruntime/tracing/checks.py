"""Checks that a known rewrite turns the traced source operators into their kernel. If none does, a file is stale."""

from collections import Counter

from opmap.compilers.onnxruntime.fusions import ACTIVATIONS, CONVERSIONS, fusion, plain
from opmap.compilers.onnxruntime.names import stem
from opmap.compilers.onnxruntime.optimiser import MOST_SHARED
from opmap.compilers.onnxruntime.tracing.members import Trace
from opmap.compilers.onnxruntime.tracing.origins import Origins
from opmap.graph import Node
from opmap.mapping import Mismatch

_ONCE = ("Div", "Erf", "Pow", "Sqrt", "Tanh")  # in the formula of a GELU or of a normalisation


def unexplained(trace: Trace, origins: Origins) -> Mismatch | None:
    """Return a mismatch if no known rewrite explains a trace."""
    kernel, members = trace.kernels[0], tuple(trace.members)
    replaced = f"the compiled model has {_title(kernel)} there, and no known rewrite explains that"
    if trace.strays:
        return _stray_mismatch(trace, origins, replaced)
    work = [node for node in members if node.op not in CONVERSIONS]
    if len(trace.kernels) > 1:  # the parts of a function that has no kernel of its own
        is_expanded = len(work) == 1 and all(_is_made_up(each, origins) for each in trace.kernels)
        return None if is_expanded else Mismatch(replaced, members)
    if not fusion(kernel.op) or (not work and (kernel.op in CONVERSIONS or origins.is_helper(kernel))):
        return None
    if not members:
        is_own = (kernel.name or kernel in origins.constant) and _is_made_up(kernel, origins)
        return None if is_own else Mismatch(f"only the compiled model has {_title(kernel)}")
    if not _fits(kernel.op, Counter(node.op for node in members)):
        return Mismatch(replaced, members)
    other = _other_epilogue(kernel, work, origins) if plain(kernel.op) in ("Conv", "Gemm") else None
    return Mismatch(other, members) if other else None


def _stray_mismatch(trace: Trace, origins: Origins, replaced: str) -> Mismatch:
    """Describe a trace with strays. `replaced` is the cause to give if the kernel's own operator is no member."""
    kernel, members = trace.kernels[0], tuple(trace.members)
    is_kept = origins.roots.get(kernel) in members or origins.is_helper(kernel)
    if extra := [node for node in trace.strays if node.kind == "operator" and node not in origins.taken]:
        cause = "the compiled model lacks it, and no known rewrite removes it" if is_kept else replaced
        return Mismatch(cause, tuple(extra))
    if is_kept:
        return Mismatch(f"the compiled model's {_title(kernel)} has other operands", members)
    return Mismatch(replaced, tuple(node for node in trace.strays if node.kind == "operator"))


def is_certain(trace: Trace, origins: Origins) -> bool:
    """Whether a trace that nothing explains shows a stale file, and not just a rewrite that could not be followed."""
    if any(node in origins.source.bodies for node in (*trace.members, *trace.strays)):
        return False  # a branch was chosen by a condition that could not be worked out
    if trace.strays and all(_may_vanish(node, origins) for node in trace.strays):
        return False
    if len(trace.kernels) > 1 and not all(fusion(kernel.op) for kernel in trace.kernels):
        return False  # nothing tells where a kernel without a known pattern ends
    if trace.is_exact or any(_is_foreign(kernel, origins) for kernel in trace.kernels):
        return True
    tensors = [value.tensor or "" for kernel in trace.kernels for value in (kernel, *kernel.operands)]
    is_inlined = any(name.startswith(("_inlfunc_", "_if_")) for name in tensors)
    is_moved = any(node.op == "Transpose" for node in trace.skipped)
    return len(trace.kernels) == 1 and not (is_inlined or is_moved or origins.has_regions)


def _may_vanish(node: Node, origins: Origins) -> bool:
    """Whether sizes or small constants that only ONNX Runtime knew may make it a duplicate, or give it no effect."""
    source = origins.source
    unread = [value for value in node.operands if value in origins.rewrites.constant and value not in source.contents]
    is_open = any(not value.type or (value.type.elements or 0) <= MOST_SHARED for value in unread)
    return is_open or node.op in source.rules.removable or node.op in CONVERSIONS


def _fits(kernel: str, ops: Counter[str]) -> bool:
    """Whether so many operators of each type can be one kernel."""
    found = fusion(kernel)
    if not found or found.core.isdisjoint(ops):
        return False
    if ops[kernel] > 1 and kernel not in found.others | CONVERSIONS:
        return False
    if "Normalization" in kernel and "ReduceMean" not in ops:  # it is one operator, with the sums before it
        return all(op in found.core or op in CONVERSIONS or op == "Add" for op in ops)
    return not kernel.endswith(("Gelu", "Normalization")) or all(ops[op] <= 1 for op in _ONCE)


def _other_epilogue(kernel: Node, work: list[Node], origins: Origins) -> str | None:
    """A convolution or a product says which activation it applies, and a convolution whether it adds a tensor."""
    applied, theirs = [node.op for node in work if node.op in ACTIVATIONS], kernel.attrs.get("activation", "none")
    ours = " and ".join(sorted(set(applied) - ({"Relu"} if "Clip" in applied else set()))) or "none"
    # A quantised kernel clips without saying so, and HardSwish may be written out as x * HardSigmoid(x).
    if ours != theirs and not kernel.op.startswith("Q") and (ours, theirs) != ("HardSigmoid", "HardSwish"):
        return f"the activation is {ours} in the source and {theirs} in the compiled model"
    sums = sum(node.op in ("Add", "Sum") and len(origins.data(node)) > 1 for node in work)
    if plain(kernel.op) == "Conv" and sums > (len(kernel.operands) > 3):
        return f"the compiled model's {_title(kernel)} adds no tensor"
    return None


def _is_foreign(kernel: Node, origins: Origins) -> bool:
    """Whether it has a name from a model, and that model is not the source."""
    is_new = kernel not in origins.roots and origins.names.is_generated(kernel.name)
    return is_new and not origins.is_helper(kernel) and not _is_made_up(kernel, origins)


def _is_made_up(kernel: Node, origins: Origins) -> bool:
    """Whether its name can be that of a node that the optimiser made, or that is part of an expanded function."""
    name = kernel.name or ""
    is_generic = stem(name) in ("", kernel.op, "GPT2Gelu")
    return is_generic or kernel in origins.constant or any(mark in name for mark in ("_inlfunc_", "_if_", "Fusion"))


def _title(kernel: Node) -> str:
    return f"{kernel.op} '{kernel.name}'" if kernel.name else kernel.op

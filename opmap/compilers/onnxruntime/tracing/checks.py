"""Where a kernel contradicts the source operators that it was traced to, as it does if one of the files is stale."""

import re
from collections.abc import Iterator

from opmap.compilers.onnxruntime.fusions import ACTIVATIONS, CONVERSIONS, QUANTISERS, fusion, performs, plain
from opmap.compilers.onnxruntime.names import stem
from opmap.compilers.onnxruntime.tracing.members import Trace
from opmap.compilers.onnxruntime.tracing.origins import Origins
from opmap.formats.onnx import default_attribute
from opmap.graph import Node, TensorType
from opmap.graph.analyses import producer
from opmap.matching.mapping import Mismatch

_AXES = ("axes", "axis", "channels_last", "pads", "perm")  # a transposition that moves past an operator changes these
# What an attribute that is left out amounts to, where ONNX states no value because it depends on the rank.
_NEUTRAL = {"dilations": "1", "output_padding": "0", "pads": "0", "strides": "1"}
# The attributes that a kernel changes when it absorbs an operator.
_ABSORBED = {
    "Add": ("beta",),
    "Div": ("alpha",),
    "Mul": ("alpha",),
    "Pad": ("auto_pad", "count_include_pad", "pads"),
    "Sum": ("beta",),
    "Transpose": ("transA", "transB", "transBatchA", "transBatchB"),
}
_COMMUTATIVE = frozenset(("Add", "And", "Equal", "Max", "Min", "Mul", "Or", "Sum", "Xor"))


def unexplained(trace: Trace, origins: Origins) -> str | None:
    """Why no known rewrite makes a trace's kernels of its members; None if one does."""
    kernel, members = trace.kernels[0], trace.members
    replaced = f"the compiled model has {_title(kernel)} there, and no known rewrite explains that"
    if trace.strays:
        is_rewired = all(node.kind == "input" or node in origins.taken for node in trace.strays)
        is_kept = origins.roots.get(kernel) in members
        return f"the compiled model's {_title(kernel)} has other operands" if is_rewired and is_kept else replaced
    work = [node for node in members if node.op not in CONVERSIONS]
    if len(trace.kernels) > 1:  # the parts of a function that has no kernel of its own
        return None if len(work) == 1 and all(_is_made_up(each, origins) for each in trace.kernels) else replaced
    if not (found := fusion(kernel.op)) or (not work and (kernel.op in CONVERSIONS or origins.is_helper(kernel))):
        return None
    if not members:
        is_own = (kernel.name or kernel in origins.constant) and _is_made_up(kernel, origins)
        return None if is_own else f"only the compiled model has {_title(kernel)}"
    is_repeated = sum(node.op == kernel.op for node in work) > 1 and kernel.op not in found.others
    if is_repeated or found.core.isdisjoint(node.op for node in members):
        return replaced
    return _other_epilogue(kernel, work, origins) if plain(kernel.op) in ("Conv", "Gemm") else None


def is_certain(trace: Trace, origins: Origins) -> bool:
    """Whether a trace that nothing explains shows a stale file, and not just a rewrite that could not be followed."""
    if any(node in origins.source.bodies for node in (*trace.members, *trace.strays)):
        return False  # a branch was chosen by a condition that could not be worked out
    if trace.strays and all(node.op in origins.source.rules.removable for node in trace.strays):
        return False  # they have no effect for sizes that only ONNX Runtime knew
    if trace.is_exact:
        return True
    tensors = [value.tensor or "" for kernel in trace.kernels for value in (kernel, *kernel.operands)]
    if origins.optimised.is_partitioned or any(name.startswith(("_inlfunc_", "_if_")) for name in tensors):
        return False
    return len(trace.kernels) == 1 or not all(k in origins.roots or _is_made_up(k, origins) for k in trace.kernels)


def differences(trace: Trace, origins: Origins) -> Iterator[Mismatch]:
    """The attributes, constants and operands in which a kernel differs from the member of its own kind."""
    kernel = trace.kernels[0]
    alike = [node for node in trace.members if performs(kernel.op, node.op)]
    if len(trace.kernels) > 1 or len(alike) != 1 or (operator := alike[0]) in origins.source.bodies:
        return
    if kernel.op in QUANTISERS or kernel.op == "Reshape":  # the optimiser rewrites their settings in many ways
        return
    others = {node.op for node in (*trace.members, *trace.skipped) if node is not operator}
    is_moved = not trace.is_exact or "Transpose" in others
    free = {name for op in others for name in _ABSORBED.get(op, ())}
    if is_moved:
        free.update(name for name in _AXES if name != "pads" or kernel.op == "Pad")
    if "_nchwc" in (kernel.name or ""):
        free.update(("group", "mode"))  # channels are padded to whole blocks
    version = origins.source.opsets.get("ai.onnx", 0)
    for name in sorted((kernel.attrs.keys() | operator.attrs.keys()) - free):
        if (ours := operator.attrs.get(name)) == (theirs := kernel.attrs.get(name)):
            continue
        default = default_attribute(operator.op, version, name) or _NEUTRAL.get(name)
        if kernel.op != operator.op and not theirs:
            continue  # another type of kernel need not have it
        if (ours := ours or default) and (theirs := theirs or default) and not _is_same(name, ours, theirs):
            yield Mismatch(f"{name} is {ours} in the source and {theirs} in the compiled model", (operator,))
    if kernel.op == operator.op and not others and not is_moved:
        yield from _other_operands(kernel, operator, origins)


def other_shapes(origins: Origins) -> Iterator[Mismatch]:
    """The operators at which tensors of one name begin to have other shapes."""
    differing = {origins[value]: value for value in origins.named if _conflict(origins[value].type, value.type)}
    after: set[Node] = set()
    for node in origins.source if differing else ():
        if not after.isdisjoint(node.operands):
            after.add(node)
        elif node in differing and (operator := producer(node)).kind == "operator":
            after.add(node)
            ours, theirs = (_shape(value.type) for value in (node, differing[node]))
            yield Mismatch(f"its result is {ours} in the source and {theirs} in the compiled model", (operator,))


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


def _other_operands(kernel: Node, operator: Node, origins: Origins) -> Iterator[Mismatch]:
    """Lists of integers and scalars are settings. Other constants are weights, whose values do not move an operator."""
    bases = None
    for place, (ours, theirs) in enumerate(zip(operator.operands, kernel.operands, strict=False), 1):
        before, after = origins.source.contents.get(ours), origins.optimised.contents.get(theirs)
        if before and after and ours.type and (ours.type.shape == () or ours.type.dtype == "int64"):
            first, second = (", ".join(f"{item:g}" for item in content) for content in (before, after))
            if first != second:
                cause = f"operand {place} is {first} in the source and {second} in the compiled model"
                yield Mismatch(cause, (operator,))
        elif theirs in origins and origins[theirs] is not ours and kernel.op not in _COMMUTATIVE:
            bases = bases or set(map(origins.base, operator.operands))
            if origins.base(ours) != origins.base(origins[theirs]) in bases:
                yield Mismatch("its operands are in another order in the compiled model", (operator,))


def _is_same(name: str, ours: str, theirs: str) -> bool:
    """The CPU computes in float32 where it has no kernel for float16."""
    if ours == theirs or ours.startswith("crc:") or (ours, theirs) == ("float16", "float32"):
        return True
    return {*re.findall(r"-?\d+", f"{ours} {theirs}")} == {_NEUTRAL.get(name)}


def _conflict(ours: TensorType | None, theirs: TensorType | None) -> bool:
    if ours == theirs or not ours or not theirs or ours.shape is None or theirs.shape is None:
        return False
    pairs = zip(ours.shape, theirs.shape, strict=False)
    return len(ours.shape) != len(theirs.shape) or any(None not in pair and pair[0] != pair[1] for pair in pairs)


def _is_made_up(kernel: Node, origins: Origins) -> bool:
    """Whether its name can be that of a node that the optimiser made, or that is part of an expanded function."""
    name = kernel.name or ""
    is_generic = stem(name) in ("", kernel.op, "GPT2Gelu")
    return is_generic or kernel in origins.constant or "_inlfunc_" in name or "Fusion" in name


def _shape(found: TensorType | None) -> str:
    return str(list((found and found.shape) or ())).replace("None", "?")


def _title(kernel: Node) -> str:
    return f"{kernel.op} '{kernel.name}'" if kernel.name else kernel.op

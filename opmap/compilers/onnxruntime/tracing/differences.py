"""The settings and shapes in which a kernel differs from the source operator that it performs."""

import re
from collections.abc import Iterator

from opmap.compilers.onnxruntime.fusions import ACTIVATIONS, QUANTISERS, performs
from opmap.compilers.onnxruntime.tracing.members import Trace
from opmap.compilers.onnxruntime.tracing.origins import Origins
from opmap.formats.onnx import default_attribute
from opmap.formats.statements import literal
from opmap.graph import Node, TensorType
from opmap.graph.analyses import producer
from opmap.graph.weights import WEIGHTS
from opmap.mapping import Mismatch

_AXES = ("axes", "axis", "channels_last", "perm")  # a transposition that moves past an operator changes these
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


def other_settings(trace: Trace, origins: Origins) -> Iterator[Mismatch]:
    """Yield the settings in which a kernel differs from its members, for a trace that a known rewrite explains."""
    kernel = trace.kernels[0]
    if len(trace.kernels) > 1 or kernel.op in QUANTISERS or kernel.op == "Reshape":  # those are rewritten in many ways
        return
    if "activation_params" in kernel.attrs:
        for member in trace.members:
            yield from _other_activation(kernel, member, origins)
    alike = [
        node for node in trace.members if performs(kernel.op.removeprefix("Skip"), node.op) or node.op == kernel.op
    ]
    if len(alike) != 1 or (operator := alike[0]) in origins.source.bodies:
        return
    others = {node.op for node in (*trace.members, *trace.skipped) if node is not operator}
    is_moved = not trace.is_exact or "Transpose" in others
    if kernel.attrs != operator.attrs:
        free = {name for op in others for name in _ABSORBED.get(op, ())}
        if is_moved:
            free.update(_AXES, ["pads"] if kernel.op == "Pad" else [])
        if "_nchwc" in (kernel.name or ""):
            free.update(("group", "mode"))  # channels are padded to whole blocks
        yield from _other_attributes(kernel, operator, free, origins)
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
            yield _differs("its result", ours, theirs, operator)


def _other_attributes(kernel: Node, operator: Node, free: set[str], origins: Origins) -> Iterator[Mismatch]:
    # Another type of kernel need not have all of the operator's attributes.
    for name in sorted({*kernel.attrs, *(operator.attrs if kernel.op == operator.op else ())} - free):
        if (ours := operator.attrs.get(name)) != (theirs := kernel.attrs.get(name)):
            default = _default(operator, name, origins)
            if (ours := ours or default) and (theirs := theirs or default) and not _is_same(name, ours, theirs):
                yield _differs(name, ours, theirs, operator)


def _other_activation(kernel: Node, member: Node, origins: Origins) -> Iterator[Mismatch]:
    """A Relu before a Clip changes the lower bound, so that only the upper one is compared."""
    if member.op not in ACTIVATIONS or member.op != kernel.attrs.get("activation"):
        return
    theirs = kernel.attrs["activation_params"].strip("[]").split(", ")
    if member.op == "Clip":
        upper = origins.source.contents.get(member.operands[2]) if len(member.operands) > 2 else None
        ours = {"max": literal(upper, scalar=True) if upper else member.attrs.get("max")}
        theirs = theirs[1:]
    else:
        ours = {name: member.attrs.get(name) or _default(member, name, origins) for name in ("alpha", "beta")}
    for (name, before), after in zip(ours.items(), theirs, strict=False):
        if before and before != after:
            yield _differs(name, before, after, member)


def _default(operator: Node, name: str, origins: Origins) -> str | None:
    return default_attribute(operator.op, origins.source.opsets.get("ai.onnx", 0), name) or _NEUTRAL.get(name)


def _differs(what: str, ours: str, theirs: str, operator: Node) -> Mismatch:
    return Mismatch(f"{what} is {ours} in the source and {theirs} in the compiled model", (operator,))


def _other_operands(kernel: Node, operator: Node, origins: Origins) -> Iterator[Mismatch]:
    """Lists of integers and scalars are settings. Other constants are weights, whose values do not move an operator."""
    bases = None
    for place, (ours, theirs) in enumerate(zip(operator.operands, kernel.operands, strict=False), 1):
        before, after = origins.source.contents.get(ours), origins.optimised.contents.get(theirs)
        if before and after and ours.type and (ours.type.shape == () or ours.type.dtype == "int64"):
            first, second = (literal(content, scalar=True) for content in (before, after))
            if first != second:
                yield _differs(f"operand {place}", first, second, operator)
        elif theirs in origins and origins[theirs] is not ours and kernel.op not in _COMMUTATIVE:
            bases = bases or set(map(origins.base, operator.operands))
            if origins.base(ours) != origins.base(origins[theirs]) in bases:
                yield Mismatch("its operands are in another order in the compiled model", (operator,))


def _is_same(name: str, ours: str, theirs: str) -> bool:
    """The CPU computes in float32 where it has no kernel for float16."""
    if ours == theirs or WEIGHTS in (ours, theirs) or (ours, theirs) == ("float16", "float32"):
        return True
    return {*re.findall(r"-?\d+", f"{ours} {theirs}")} == {_NEUTRAL.get(name)}


def _conflict(ours: TensorType | None, theirs: TensorType | None) -> bool:
    if ours == theirs or not ours or not theirs or ours.shape is None or theirs.shape is None:
        return False
    pairs = zip(ours.shape, theirs.shape, strict=False)
    return len(ours.shape) != len(theirs.shape) or any(None not in pair and pair[0] != pair[1] for pair in pairs)


def _shape(found: TensorType | None) -> str:
    return str(list((found and found.shape) or ())).replace("None", "?")

"""The sizes with which a profiled model ran, where its own are symbolic."""

from math import prod

from opmap.compilers.onnxruntime.fusions import CONVERSIONS, performs
from opmap.compilers.onnxruntime.profile import Timed
from opmap.formats.onnx.dimensions import fix_inputs
from opmap.formats.onnx.graph import MAIN
from opmap.graph import Graph, Node, TensorType
from opmap.mapping import Mapping
from opmap.wording import shorten

_BLOCK = 16  # the most channels in a block
PRODUCTS = ("Conv", "ConvInteger", "ConvTranspose", "Gemm", "MatMul", "MatMulInteger")

_Shape = tuple[int, ...]
_Kernels = list[tuple[Timed, list[Node]]]  # each with its source operators


def take_sizes(mapping: Mapping, kernels: _Kernels) -> None:
    """Find the inputs' shapes in the profile, infer all others from them, and check those against the kernels' results.

    A kernel's own shapes would not do, since it may have another layout than its source operator.
    """
    source = mapping.source
    if not (symbolic := [value for value in source.inputs[MAIN] if value.type and value.type.elements is None]):
        return
    found = {value: _input_shape(source, value, kernels) for value in symbolic}
    inputs = {value: shape for value, shape in found.items() if shape}
    types = _infer(source, inputs, kernels) if inputs else {}
    if mapping.record.profiled_types is not None and mapping.record.profiled_types != types:  # of an earlier profile
        mapping.record.notes = [note for note in mapping.record.notes if not note.startswith("MACs are for")]
        types = {}
    mapping.record.profiled_types = types
    if types:
        listed = ", ".join(f"{value.op} {list(shape)}" for value, shape in inputs.items())
        mapping.record.notes.append(f"MACs are for the sizes in the profile: {shorten(listed, 200)}.")
    else:
        mapping.record.notes.append("The profile does not show one size for each input, so some MACs stay unknown.")


def unseen_input(source: Graph, kernels: _Kernels) -> Node | None:
    """An input that is read, but whose declared shape no kernel's operand has. The runtime accepts no other shape."""
    seen = {shape for timed, _ in kernels for shape in timed.inputs}
    read = {
        operand
        for timed, members in kernels
        for node in members
        if timed.inputs and (timed.kernel.is_opaque or performs(timed.kernel.op, node.op))
        if node.op not in source.rules.shape_readers
        for operand in node.operands[:1]
    }
    declared = [value for value in source.inputs[MAIN] if value in read and value.type and value.type.shape]
    return next((value for value in declared if not any(_fits(value.type, shape) for shape in seen)), None)


def can_hold(wanted: TensorType, shape: _Shape) -> bool:
    """Whether a kernel's result can be of a type. A layout may reorder the axes, and the blocked one pads channels."""
    own = sorted(size or 0 for size in wanted.shape or ())
    paddings = range(_BLOCK) if len(shape) == 4 and shape[1] % (_BLOCK // 2) == 0 else ()
    is_padded = any(sorted([shape[0], shape[1] - padding, *shape[2:]]) == own for padding in paddings)
    return wanted.elements in (None, prod(shape)) or is_padded


def _input_shape(source: Graph, value: Node, kernels: _Kernels) -> _Shape | None:
    """From the kernels that read an input. None if they disagree, or if it changes from run to run."""
    users, found = set(source.users(value)), set[_Shape | None]()
    for timed, members in kernels:
        if users.intersection(members):
            fitting = {shape for shape in _candidates(timed, members, value) if _fits(value.type, shape)}
            if len(fitting) == 1:
                found.add(fitting.pop() if timed.has_steady_shapes else None)
    if found:
        return found.pop() if len(found) == 1 else None
    # An added kernel, such as a change of layout, may read the input in its users' place. It runs before them.
    for timed, members in kernels:
        for shape in () if members else timed.inputs:
            if [other for other in source.inputs[MAIN] if _fits(other.type, shape)] == [value]:
                return shape if timed.has_steady_shapes else None
        if users.intersection(members):
            break
    return None


def _candidates(timed: Timed, members: list[Node], value: Node) -> list[_Shape]:
    """Those of a kernel's inputs that can be a value. It keeps the order of its main operator's operands."""
    for main in [node for node in members if performs(timed.kernel.op, node.op)][:1]:
        operands = [each.operands[0] if each in members and each.op == "Transpose" else each for each in main.operands]
        is_complete = len(operands) == len(timed.inputs)  # weights that were packed are not listed
        if value in operands and (is_complete or operands[0] is value):
            return timed.inputs[operands.index(value) :][:1]
    return timed.inputs


def _fits(wanted: TensorType | None, shape: _Shape) -> bool:
    if not wanted or wanted.shape is None or len(wanted.shape) != len(shape):
        return False
    return all(size in (None, found) for size, found in zip(wanted.shape, shape, strict=True))


def _infer(source: Graph, inputs: dict[Node, _Shape], kernels: _Kernels) -> dict[Node, TensorType]:
    """The type of each source value. Returns nothing if a kernel's result contradicts its operator's.

    Sizes that depend on data are taken from the kernels of products, whose axes no rewrite exchanges unseen.
    """
    sized = {(node.function, node.tensor): node.type for node in fix_inputs(source, inputs)}
    types = {node: found for node in source if node.tensor and (found := sized.get((node.function, node.tensor)))}
    for timed, members in kernels:
        op = "Conv" if timed.kernel.op == "FusedConv" else timed.kernel.op
        same = [node for node in members if node.op == op and op not in CONVERSIONS]
        if len(same) != 1 or (node := same[0]) not in types or not timed.outputs:
            continue
        if not can_hold(types[node], timed.outputs[0]):
            return {}
        if timed.has_steady_shapes and op in PRODUCTS:
            operands = node.operands if len(node.operands) == len(timed.inputs) else node.operands[:1]
            for value, shape in [(node, timed.outputs[0]), *zip(operands, timed.inputs, strict=False)]:
                if _fits(types.get(value), shape):
                    types[value] = types[value]._replace(shape=shape)
    return types

"""How far a kernel reaches before and after its root, going by its own attributes and operands."""

from opmap.compilers.onnxruntime.fusions import ACTIVATIONS, RESHAPES, may_hold, performs, plain
from opmap.compilers.onnxruntime.optimiser import COPIED
from opmap.compilers.onnxruntime.tracing.origins import Origins
from opmap.graph import Node
from opmap.graph.analyses import producer
from opmap.graph.vocabulary import Shape

_LONGEST = 16  # operators that a kernel absorbs in a row
_MOST_USERS = 64  # keeps a value with very many users linear
_QUANTISED = ("int8", "uint8", "int16", "uint16")
# In the blocked layout these operators become convolutions, whose names end so.
_AS_CONVOLUTIONS = {"BatchNormalization": "_bn_nchwc", "Mul": "_mul_nchwc"}
# Kernels that stand for a formula, each to an operator that lies on one of its branches.
_FORMULAS = {"FastGelu": "Tanh", "Gelu": "Erf", "LayerNormalization": "Sub", "QuickGelu": "Sigmoid"}


def first_member(origins: Origins, kernel: Node) -> Node | None:
    """The member whose work a kernel does on its operands. A blocked convolution is named after its activation."""
    node = origins.roots.get(kernel) or origins.get(kernel)
    for _ in range(_LONGEST):
        if not node or node.kind != "operator":
            break
        is_converted = node.op in _AS_CONVOLUTIONS and _AS_CONVOLUTIONS[node.op] in (kernel.name or "")
        if is_converted or performs(kernel.op, node.op):
            return node
        data, is_passed = origins.data(node), may_hold(kernel.op, node.op) or origins.converted(node)
        node = producer(data[0]) if len(data) == 1 and is_passed else None
    return None


def argument(origins: Origins, kernel: Node) -> Node | None:
    """Return the argument of a function that the source spells out, such as GELU: where its branches meet."""
    if not (needed := _FORMULAS.get(kernel.op)) or kernel not in origins:
        return None
    frontier, seen = {origins[kernel]}, set[str]()
    for _ in range(_LONGEST):
        node = max(frontier, key=origins.positions.__getitem__)
        if len(frontier) == 1 and needed in seen:
            return node
        if node.kind != "operator" or not (may_hold(kernel.op, node.op) or origins.converted(node)):
            break
        seen.add(node.op)
        if not (frontier := frontier - {node} | set(origins.data(node))):
            break
    return None


def before_absorbed(origins: Origins, kernel: Node, value: Node, maker: Node) -> Node:
    """An operand of the first member, before any padding or dequantisation that the kernel `maker` does not do."""
    while value.op in ("Pad", *COPIED) and value.kind == "operator" and value.operands:
        if value in origins.taken or value.op == maker.op or not may_hold(kernel.op, value.op):
            break
        value = value.operands[0]
    return value


def last_member(origins: Origins, kernel: Node, value: Node) -> Node:
    """Go on from the root over its sole users, while the kernel has absorbed them."""
    activation = kernel.attrs.get("activation")
    sums = kernel.op in ("Conv", "FusedConv", "NhwcFusedConv") and len(kernel.operands) > 3
    for _ in range(_LONGEST):
        if activation == "HardSwish" and len(users := origins.source.users(value)) == 2:
            gate, product = sorted(users, key=lambda user: user.op)
            if (gate.op, product.op) == ("HardSigmoid", "Mul") and gate in product.operands:  # written out
                return product
        if not (user := _sole_user(origins, value)):
            break
        after = _sole_user(origins, user) if user.op in ("Clip", "Relu") else None
        if activation and value.op != activation and user.op in ACTIVATIONS:
            if activation not in (user.op, after and after.op):  # a Relu goes into the Clip after it
                break
        elif sums and user.op in ("Add", "Sum") and not _folds(origins, kernel, value, user):
            sums = False
        elif not _folds(origins, kernel, value, user) and not _requantises(origins, kernel, after or user):
            break
        value = user
    return value


def _folds(origins: Origins, kernel: Node, value: Node, user: Node) -> bool:
    """Whether an operator goes into the constants or the attributes of the kernel that computes its operand."""
    kind, data = plain(kernel.op), origins.data(user)
    if kind == "Reshape":
        return user.op in RESHAPES and "_new_reshape" in (kernel.name or "")
    if kind == "QuickGelu":
        return (value.op, user.op) == ("Sigmoid", "Mul")
    if kind == "Gemm":  # it has room for one addend
        has_room = value.op == "MatMul" or (value.op == "Gemm" and len(value.operands) < 3)
        return has_room and user.op in ("Add", "Sum") and len(kernel.operands) > 2
    if len(data) != 1 or not may_hold(kernel.op, user.op):
        return False
    sizes = [(other.type and other.type.shape) or () for other in user.operands if other not in data]
    if kind == "Conv":
        return _folds_into_convolution(origins, kernel, value, user, sizes)
    if kernel.op == "FusedMatMul":
        return user.op in ("Div", "Mul") and all(set(shape) <= {1} for shape in sizes)
    return kind == "LayerNormalization" and (value.op, user.op) == ("Mul", "Add") and len(kernel.operands) > 2


def _folds_into_convolution(origins: Origins, kernel: Node, value: Node, user: Node, sizes: list[Shape]) -> bool:
    """Whether `user` applies one number for each channel, before any activation or sum. `sizes` are its constants'."""
    (data,) = origins.data(user)
    is_linear = value.op not in ACTIVATIONS and len(origins.data(value)) == 1 and not kernel.op.startswith("Q")
    is_transposed = data.op == "Transpose" or data.type != origins.roots[kernel].type
    others = slice(-1) if is_transposed else slice(-2, None)  # the axes that are not the channels'
    is_by_channel = user.op in ("Add", "Mul") and all(set(shape[others]) <= {1} for shape in sizes)
    return is_linear and (is_by_channel or user.op == "BatchNormalization")


def _requantises(origins: Origins, kernel: Node, operator: Node) -> bool:
    """A kernel that works on quantised values in place of a float operator also quantises its result."""
    if operator.op != "QuantizeLinear":
        return False
    if kernel.op.startswith(("QLinear", "QGemm")):
        return origins.roots[kernel].op != kernel.op
    origin = origins.get(kernel.operands[0]) if kernel.operands else None
    return kernel.op not in ("Cast", *COPIED) and bool(origin and origin.type and origin.type.dtype in _QUANTISED)


def _sole_user(origins: Origins, value: Node) -> Node | None:
    """The one operator that needs a value, unless it is another kernel's root.

    Operators with no effect are passed over, and so are transpositions, which may have cancelled.
    """
    source, rewrites = origins.source, origins.rewrites
    for _ in range(_LONGEST):
        if len(users := source.users(value)) > _MOST_USERS:
            break
        needing = [user for user in users if user not in rewrites.folded and user not in source.inlined]
        if len({rewrites.number(user) for user in needing}) != 1 or not origins.taken.isdisjoint(needing):
            break
        if (value := needing[0]) not in rewrites.identities and value.op != "Transpose":
            return value
    return None

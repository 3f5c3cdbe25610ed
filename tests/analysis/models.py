"""Models written as lists of operators with their places, and reports of them. No reader or matcher takes part."""

from dataclasses import dataclass, field, replace
from importlib import import_module

from opmap.analysis import analyse
from opmap.graph import ON_HOST, Graph, Node, Placement, TensorType
from opmap.graph.rules import Rules
from opmap.mapping import Mapping, Match, Refusal

IMAGE = (1, 8, 8, 4)


@dataclass(frozen=True)
class Op:
    """`place` is `host`, `removed`, `unknown` or `TARGET[/REGION[/COMPOSITE]]`; several are joined by `+`.

    The region `?` is in doubt.
    """

    key: str  # stays the same through edits
    op: str
    reads: tuple[str, ...] = ("input",)
    place: str = "npu"
    attrs: dict = field(default_factory=dict)
    shape: tuple | None = IMAGE
    weights: tuple = ()  # their shapes
    layer: str = ""  # operators of one layer share a name and a group
    reason: str | Refusal = ""  # the compiler's
    dtype: str = "int8"
    symbols: tuple = ()


def conv(key, reads="input", place="npu", kernel=3, **attrs):
    attrs = {"kernel_size": f"[{kernel}, {kernel}]", "data_layout": '"NHWC"', **attrs}
    return Op(key, "nn.conv2d", (reads,), place, attrs, weights=((kernel, kernel, 4, 4),), layer=key)


def chain(*steps):
    """From `op` or `op@place`. Each operator's key is its index."""
    ops = []
    for index, step in enumerate(steps):
        op, _, place = step.partition("@")
        reads = str(index - 1) if index else "input"
        made = conv(str(index), reads) if op == "conv" else Op(str(index), op, (reads,))
        ops.append(replace(made, place=place or "npu"))
    return ops


def mapping_of(ops, names=None, first=0, shape=IMAGE, format="relay", dtype="int8", symbols=()):
    """`names` turns a layer into its name. Operators are numbered from `first`; the last is the output."""
    graph = Graph(format, "model", Rules(macs=import_module(f"opmap.formats.{format}.costs").COSTS))
    mapping, groups = Mapping(graph, Graph("relay", "partitioned")), {}
    values = {"input": graph.add(Node("input", "x", type=TensorType(dtype, shape), symbols=symbols))}
    graph.inputs["main"] = [values["input"]]
    for index, op in enumerate(ops):
        weights = [graph.add(Node("constant", "", type=TensorType("int8", size))) for size in op.weights]
        node = Node("operator", op.op, [*map(values.get, op.reads), *weights], op.attrs, TensorType(op.dtype, op.shape))
        node.symbols = op.symbols
        node.function, node.id, node.line = "main", f"%{first + index}", index
        node.name = names(op.layer or op.key) if names else None
        values[op.key] = graph.add(node)
        graph.lines.append(f"{node.id} = {op.op}()")
        if op.place != "unknown":
            group = groups.setdefault(op.layer or op.key, len(groups))
            places = [_placement(place, group) for place in op.place.split("+") if place != "removed"]
            mapping.matches[node] = Match("structure", tuple(places))
        if op.reason:
            mapping.record.reasons[node] = op.reason if isinstance(op.reason, Refusal) else Refusal(op.reason)
    graph.outputs["main"] = [values[op.key] for op in ops[-1:]]
    return mapping


def report_of(ops, **options):
    return analyse(mapping_of(ops, **options))


def _placement(place, group):
    target, region, composite = [*place.split("/"), None, None][:3]
    if target == "host":
        return Placement(target, None, composite, group) if composite else ON_HOST
    if region == "?":
        return Placement(target, None, None, None)
    return Placement(target, f"{target}_{region or 0}", composite, group if composite else None)


def summary(diff):
    return [(change.kind, change.old, change.new) for change in diff.changes]

"""Whether a log is of this model."""

from collections.abc import Iterator
from math import prod

from opmap.compilers.rknn.binding import Binding
from opmap.compilers.rknn.log import Log
from opmap.compilers.rknn.naming import LAYOUT, stems
from opmap.compilers.rknn.replay import Replay
from opmap.compilers.rknn.table import INPUT, first_shape
from opmap.formats.onnx import is_standard
from opmap.formats.onnx.dimensions import fix_inputs
from opmap.formats.onnx.graph import MAIN
from opmap.graph import Graph, Node
from opmap.graph.analyses import producer
from opmap.mapping import Mapping, Mismatch

OUTSIDE = "outside the part that was built"

_MOST_MISMATCHES = 0.2  # for each layer. A log with fewer is of an earlier version of the model, and partly holds.
_UPGRADED = {"Upsample": "Resize", "Scatter": "ScatterElements"}  # when the toolkit converts the operator set


def with_input_shapes(source: Graph, log: Log, is_trusted: bool) -> Graph:
    """The source with the sizes that the build gave its inputs. Refuses a log whose inputs or outputs it lacks."""
    values = {value.tensor: value for value in source if value.tensor}
    shapes: dict[Node, tuple[int, ...]] = {}
    for layer in log.layers:
        if not layer.is_boundary:
            continue
        end, value = "input" if layer.kind == INPUT else "output", values.get(layer.name)
        if not (value or is_trusted or any(stem in values for stem, _ in stems(layer.name))):
            raise log.file.other_build(f"is of another model: {source.origin} has no {end} {layer.name!r}")
        built, own = first_shape(layer.writes), value.type.shape if value and value.type else None
        if value not in source.inputs[MAIN] or not (value and built and own):
            continue
        # The first axis is free, since `rknn_batch_size` multiplies it.
        if len(own) == len(built) and all(
            size in (None, other) for size, other in zip(own[1:], built[1:], strict=True)
        ):
            shapes.update({value: built} if None in own else {})
        elif not is_trusted and (None in own or prod(filter(None, own)) != prod(built)):
            cause = f"the input {layer.name!r} has the shape {list(built)} there, and {list(own)} in {source.origin}"
            raise log.file.other_build(f"is of another model: {cause}")
    return fix_inputs(source, shapes) if shapes else source


def check(mapping: Mapping, log: Log, replay: Replay, binding: Binding) -> None:
    """Record where the log contradicts the model, and drop the matches there. Refuse it if that is in many places."""
    found = [*_unknown_names(log, replay, binding), *_other_layers(replay, binding), *_other_sizes(log, replay)]
    found += _unseen_operators(mapping, log, replay) if log.rewrites is not None else ()
    if len(found) > max(1, _MOST_MISMATCHES * len(log.layers)) or (found and not binding.parts):
        raise log.file.other_build(f"is of another model than {mapping.source.origin}: {found[0].cause}")
    mapping.mismatches = found
    for operator in mapping.refuted():
        mapping.matches.pop(operator, None)


def _unknown_names(log: Log, replay: Replay, binding: Binding) -> Iterator[Mismatch]:
    """Without the rewrites, a layer's name need only start with one of the model's."""
    known = replay.tensors.keys() | replay.parts.keys()
    strangers = [
        layer.name
        for layer in binding.strangers
        if log.rewrites is not None or known.isdisjoint(stem for stem, _ in stems(layer.name))
    ]
    for name in [*replay.strangers, *strangers]:
        yield Mismatch(f"the log has a node {name!r}, which the source lacks")


def _unseen_operators(mapping: Mapping, log: Log, replay: Replay) -> Iterator[Mismatch]:
    """Operators that neither a rewrite nor a layer accounts for. Only changes of layout vanish without a line."""
    for operator in mapping.source.operators:
        is_unseen = operator not in mapping.matches and operator not in replay.trails and operator.op not in LAYOUT
        if is_unseen or (log.is_whole_model and replay.removed.get(operator) == OUTSIDE):
            name = replay.names[operator]
            yield Mismatch(f"the source has the {operator.op} {name!r}, which the log lacks", (operator,))


def _other_layers(replay: Replay, binding: Binding) -> Iterator[Mismatch]:
    """Compare each operator that no rewrite touched with its layer."""
    for layer, part in binding.parts.items():
        operator = next(iter(part.members), None)
        if not operator or operator in replay.trails or part is not replay.parts.get(part.name):
            continue
        if _UPGRADED.get(operator.op, operator.op) != layer.op and is_standard(layer.op):
            yield Mismatch(f"{part.name!r} is {operator.op} in the source and {layer.op} in the log", (operator,))
        elif layer.op == "Conv" and (weights := operator.operands[1:2]) and (own := weights[0].type):
            built = first_shape(layer.reads.partition("),")[2])
            if built and own.shape and own.elements and built[2:] != own.shape[2:]:
                sizes = f"{list(own.shape[2:])} in the source and {list(built[2:])} in the log"
                yield Mismatch(f"the kernel of {part.name!r} is {sizes}", (operator,))


def _other_sizes(log: Log, replay: Replay) -> Iterator[Mismatch]:
    """Rewrites change a tensor's shape under its name, but not its size."""
    sizes = {use.name: prod(use.shape) for use in log.tensors if use.name in replay.tensors}
    own = {name: found.elements for name in sizes if (found := replay.tensors[name].type) and found.elements}
    inputs = [name for name in own if replay.tensors[name].kind == "input"]
    batch = max([sizes[name] // (own[name] or 1) for name in inputs], default=1)
    for name, size in own.items():
        if size and sizes[name] not in (size, size * batch):
            cause = f"the tensor {name!r} has {size:,} elements in the source and {sizes[name]:,} in the log"
            operator = producer(replay.tensors[name])
            yield Mismatch(cause, (operator,) if operator.kind == "operator" else ())

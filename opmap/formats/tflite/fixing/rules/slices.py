"""Element-wise and row-wise operators run on one slice after another, so that their temporary values are smaller."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from opmap.formats.tflite.fixing.kinds import ELEMENTWISE, REDUCTIONS, ROW_WISE, reduced_axes
from opmap.formats.tflite.fixing.model import Model
from opmap.formats.tflite.fixing.rule import Offer, Rule, rule
from opmap.formats.tflite.fixing.tensors import Operator, Tensor, joined, resized, sliced

_SLICEABLE = ELEMENTWISE | ROW_WISE
_COUNTS = (2, 3, 4, 6, 8, 16, 32)
_LONGEST_CHAIN = 16
_MOST_ROWS = 2**16 - 1  # what a 16-bit register counts


@rule("fewer-rows", ROW_WISE)
def fewer_rows(model: Model, root: Operator) -> Iterator[Offer]:
    x = root.inputs[0]
    if x.shape and (rows := x.size // x.shape[-1]) > _MOST_ROWS:
        yield from _in_slices([root], rows // _MOST_ROWS + 1 + (rows % _MOST_ROWS > _MOST_ROWS // 2))


def _for_memory(number: int, is_long: bool, model: Model, root: Operator) -> Iterator[Offer]:
    """An operator that has temporary values, or a chain, so that no tensor inside that exists at its full size.

    A short chain ends at quantised tensors, as a float island does. A long one goes on through them.
    """
    readers = set(model.readers[root.output])
    if len(readers) == 1 and root in _chain(model, readers.pop(), is_long):
        return
    chain = _chain(model, root, is_long)
    has_temporaries = root.op in ROW_WISE | REDUCTIONS or (root.output.is_quantised and root.op != "QUANTIZE")
    if chain != _chain(model, root, False) if is_long else (chain[1:] or has_temporaries):
        yield from _in_slices(chain, number)


def _chain(model: Model, last: Operator, is_long: bool) -> list[Operator]:
    """An operator, and in topological order before it those whose results nothing else reads."""
    if last.op not in _SLICEABLE | REDUCTIONS:
        return []
    chain, shape = [last], (last.inputs[0] if last.op in REDUCTIONS else last.output).shape
    for operator in chain:
        for x in operator.variables:
            is_private = x not in model.outputs and all(each in chain for each in model.readers[x])
            is_link = is_private and x.shape == shape and (is_long or not x.is_quantised)
            if is_link and x.producer and x.producer.op in _SLICEABLE and x.producer not in chain:
                chain += [x.producer][: _LONGEST_CHAIN - len(chain)]
    return chain[::-1]


def _in_slices(chain: list[Operator], number: int) -> Iterator[Offer]:
    """Along the outermost axis that divides evenly enough. `chain` is in topological order."""
    root = chain[-1]
    is_reduction = root.op in REDUCTIONS
    whole, reduced = (root.inputs[0], reduced_axes(root)) if is_reduction else (root.output, [])
    last = len(whole.shape) - 1
    fixed = {*whole.open_axes, *reduced, *(last for each in chain if each.op in ROW_WISE)}
    sizes = {axis: size for axis, size in enumerate(whole.shape) if axis not in fixed and size >= number}
    if not sizes or (is_reduction and not reduced):
        return
    axis = min(sizes, key=lambda each: round(-(-sizes[each] // number) / sizes[each] * number, 1))
    result_axis = axis if len(root.output.shape) > last else axis - sum(each < axis for each in reduced)
    parts = []
    for start, stop in pairwise(sizes[axis] * at // number for at in range(number + 1)):
        found: dict[Tensor, Tensor] = {}
        for operator in chain:
            data = operator.inputs[:1] if operator.op in REDUCTIONS else operator.inputs
            for x in data:
                own = axis - len(whole.shape) + len(x.shape)  # operands broadcast from the last axis
                if x not in found:
                    found[x] = sliced(x, {own: range(start, stop)}) if own >= 0 and x.shape[own] > 1 else x
            shape = resized(operator.output.shape, result_axis if operator is root else axis, stop - start)
            operands = [*map(found.get, data), *operator.inputs[len(data) :]]
            found[operator.output] = operator.again(operands, operator.output.like(shape))
        parts.append(found[root.output])
    yield Offer(f"run in {number} slices along axis {axis}", joined(parts, result_axis))


FOR_MEMORY = tuple(
    Rule(f"{name}-{number}", _SLICEABLE | REDUCTIONS, partial(_for_memory, number, is_long), is_for_memory=True)
    for name, is_long in (("slices", False), ("chain-slices", True))
    for number in _COUNTS
)

"""What a graph optimiser does to a model before it is quantised: it drops operators, and expands or fuses functions."""

from collections import Counter
from collections.abc import Iterator

from opmap.reports.model import Report
from opmap.reports.operator_names import base_name

_DUPLICATE = "merged with its duplicate "
# The ONNX operators that ONNX Runtime's optimiser writes out or fuses, each with the longest path through its formula.
FUNCTIONS = {
    "Gelu": "Div Erf Add Mul Mul",
    "HardSwish": "HardSigmoid Mul",
    "LayerNormalization": "ReduceMean Sub Pow ReduceMean Add Sqrt Div Mul Add",
    "Mish": "Softplus Tanh Mul",
}

# By an operator, the operators whose result stands for its own. None stands for its operands.
StandIns = dict[int, list[int] | None]


def optimised_away(report: Report, other: Report, converting: set[int]) -> StandIns:
    """The operators that the build removed, if `other` lacks most of its constants and duplicates."""
    operators = report.operators
    removed = [at for at, each in enumerate(operators) if each.status == "removed" and at not in converting]
    lacking = Counter(each.op for each in operators) - Counter(each.op for each in other.operators)
    if not any(operators[index].op in lacking for index in removed):
        return {}
    kept = {(each.function, each.id): at for at, each in enumerate(operators) if each.status != "removed"}
    found = StandIns()
    for index in removed:
        operator = operators[index]
        twin = kept.get((operator.function, (operator.note or "").partition(_DUPLICATE)[2]))
        if twin is not None and twin not in converting:
            found[index] = [twin]
        else:
            found[index] = [] if base_name(operator.op) in ("constant", "shape", "size") else None
    spare = Counter(operators[index].op for index, stand_ins in found.items() if stand_ins is not None)
    return found if 2 * (spare & lacking).total() > spare.total() else {}


def written_out(report: Report, other: Report, converting: set[int]) -> Iterator[tuple[str, list[int]]]:
    """Each formula that `other` has only as one operator: that operator's type, and the formula's from the last."""
    ours, theirs = (Counter(each.op for each in side.operators) for side in (report, other))
    for function, path in FUNCTIONS.items():
        if theirs[function] > ours[function] and not any(_formulas(other, set(), path.split())):
            yield from ((function, steps) for steps in _formulas(report, converting, path.split()))


def _formulas(report: Report, converting: set[int], path: list[str]) -> Iterator[list[int]]:
    """The paths through these operators whose input is read on the way again, as in `x * f(x)`."""
    operators, tensors = report.operators, report.tensors

    def operands(index: int) -> Iterator[int]:
        for tensor in operators[index].inputs:
            reader = index
            while (made := tensors[tensor].producers) and made[0] in converting and made[0] < reader:
                reader, tensor = made[0], operators[made[0]].inputs[0]
            yield tensor

    for last in (index for index, operator in enumerate(operators) if operator.op == path[-1]):
        steps = [last]
        for op in reversed(path[:-1]):
            steps += [p for at in operands(steps[-1]) for p in tensors[at].producers if operators[p].op == op][:1]
        read_later = {tensor for step in steps[:-1] for tensor in operands(step)}
        if len(steps) == len(path) and next(operands(steps[-1]), -1) in read_later:
            yield steps

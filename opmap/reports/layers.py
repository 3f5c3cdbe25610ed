"""The model as its author knows it: a tree of layers, in which repeats are folded."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import groupby, takewhile

from opmap.reports.labels import short_name
from opmap.reports.model import Operator, Report
from opmap.reports.roles import Role

_DEEPEST = 32
_NUMBER = re.compile(r"\d{1,9}(?![A-Za-z\d])")  # not the 2 of conv2d
_NUMBERED = re.compile(r"(.*?)(?<!\d)(0|[1-9]\d{0,8})((?![A-Za-z\d])\D*)", re.DOTALL)
_MADE_UP = re.compile(r"^node_|_(Quantize|Dequantize)Linear(_\d+)?$|_quantized_cast$")

_Member = tuple[int, tuple[str, ...]]  # an operator's index, and the rest of its path


@dataclass
class Layer:
    """One layer, or several siblings that differ only in their number, such as `layer.{0-5}`."""

    name: str  # several steps, joined by `/`, where a layer holds nothing but one other
    indices: list[int]  # the operators in it, at any depth and in all repeats
    own: list[int]  # those that are in none of its children
    children: list["Layer"]
    repeats: int = 1
    instances: list["Layer"] = field(default_factory=list)  # each repeat by itself, unless an outer layer is folded


def layer_path(operator: Operator) -> tuple[str, ...]:
    """The layers around an operator, outermost first."""
    return _steps(operator.path or _scopes(operator.name or "", operator.op))


def layer_tree(report: Report, roles: list[Role], indices: Iterable[int] | None = None) -> Layer:
    """The root, which has no name. Repeats are folded if they run the same operators on the same targets."""
    chosen = range(len(report.operators)) if indices is None else indices
    work = {
        index: (operator.op, report.target_of(operator))
        for index, operator in enumerate(report.operators)
        if roles[index] == "operator" and operator.status != "removed"
    }
    return _layer("", [(index, layer_path(report.operators[index])) for index in chosen], work)


def in_layer(report: Report, wanted: str) -> list[int]:
    """The operators under a path, which may start at any depth, and hold numbers in braces as the tree shows them."""
    steps = ".".join(_steps(tuple(filter(None, wanted.split("/")))))
    texts = re.split(r"\{(\d{1,9}(?:[,-]\d{1,9})*)\}", steps)
    pattern = re.compile(r"(?:^|(?<=\.))" + r"(\d{1,9})".join(map(re.escape, texts[::2])) + r"(?=\.|$)")
    allowed = [[[int(end) for end in run.split("-")] for run in runs.split(",")] for runs in texts[1::2]]

    @cache
    def holds(path: tuple[str, ...]) -> bool:
        return any(
            all(
                any(run[0] <= int(number) <= run[-1] for run in runs)
                for number, runs in zip(found.groups(), allowed, strict=True)
            )
            for found in pattern.finditer(".".join(path))
        )

    return [index for index, operator in enumerate(report.operators) if steps and holds(layer_path(operator))]


def _scopes(name: str, op: str) -> tuple[str, ...]:
    """Front ends end a path with the operator's own name. A name that is no path is taken as a layer's,
    unless a tool made it up from the operator's type, as `Add_5591` or `bias_DequantizeLinear`.
    """
    steps = short_name(name, op).split("/")
    if not steps[1:] and (_MADE_UP.search(name) or name.rstrip("_0123456789") == op != name):
        return ()
    return tuple(filter(None, steps[:-1] or steps))


@lru_cache(maxsize=4096)
def _steps(scopes: tuple[str, ...]) -> tuple[str, ...]:
    """`layers.0` for both `layers/layers.0`, as ONNX's exporter writes it, and `layers/0`."""
    steps: list[str] = []
    for outer, scope in zip(("", *scopes), scopes[:_DEEPEST], strict=False):
        step = scope.removeprefix(f"{outer}.") if outer else scope
        if steps and (step.isdecimal() or step.startswith("{")) and not re.search(r"\.[\d{][\d,}-]*$", steps[-1]):
            steps[-1] += f".{step}"
        else:
            steps.append(step)
    return tuple(steps)


def _layer(
    name: str, members: list[_Member], work: dict[int, tuple[str, str]], repeats: int = 1, is_pooled: bool = False
) -> Layer:
    inside: dict[str, list[_Member]] = {}
    for index, path in members:
        if path:
            inside.setdefault(path[0], []).append((index, path[1:]))
    alike: dict[Hashable, list[str]] = {}
    for step, held in inside.items():
        numbered = _NUMBERED.fullmatch(step) if len(inside) > 1 else None
        alike.setdefault((numbered[1], numbered[3], _content(held, work)) if numbered else step, []).append(step)
    children = []
    for steps in alike.values():
        pooled = sorted(member for step in steps for member in inside[step])
        children.append(_layer(_folded(steps), pooled, work, len(steps), is_pooled or len(steps) > 1))
        if len(steps) > 1 and not is_pooled:
            children[-1].instances = [_layer(step, inside[step], work) for step in steps]
    own = [index for index, path in members if not path]
    if name and not own and len(children) == 1 and repeats == children[0].repeats == 1:
        children[0].name = f"{name}/{children[0].name}"
        return children[0]
    return Layer(name, [index for index, _ in members], own, children, repeats)


def _content(members: list[_Member], work: dict[int, tuple[str, str]]) -> Hashable:
    """What repeats have in common. Keras numbers the layers inside each one anew, so numbers are left out."""
    return frozenset(Counter((_unnumbered(path), work[index]) for index, path in members if index in work).items())


@lru_cache(maxsize=4096)
def _unnumbered(path: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(_NUMBER.sub("", step).rstrip("_") for step in path)


def _folded(steps: list[str]) -> str:
    """`layer.{0-2,4}` for four such names."""
    if len(steps) == 1:
        return steps[0]
    parts = [numbered for step in steps if (numbered := _NUMBERED.fullmatch(step))]
    numbers = sorted(int(numbered[2]) for numbered in parts)
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    listed = ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"{parts[0][1]}{{{listed}}}{parts[0][3]}"


def common_path(paths: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """The path of the innermost layer around all of some layers."""
    if len(paths) == 1:
        return paths[0]
    return tuple(steps[0] for steps in takewhile(lambda steps: len(set(steps)) == 1, zip(*paths, strict=False)))

"""What holds each operator off the first-choice target. One cause may hold thousands."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from opmap.analysis.flow import Flow
from opmap.analysis.hints import NOTHING_OFFLOADED
from opmap.analysis.sizes import SizeSource, UnknownSizes
from opmap.graph import HOST

# The parts of a reason that tell one operator from the next: names of tensors, and numbers.
_PARTICULARS = re.compile(r"`[^`]*`|(?<!\S)[^\s/;]*[/;]\S*|\d+")

Kind = Literal[
    "operator",  # operators of one type that were refused for one reason
    "inputs",  # symbolic sizes of the model's inputs
    "sizes",  # operators of one type after which sizes are unknown
    "floats",  # the model is not quantised
    "nothing",  # the build offloads nothing, and gives no reason
    "on purpose",  # the compiler or the user chose the host, so there is nothing to fix
]
_Key = tuple[Kind, Hashable]  # equal for the operators of one cause


@dataclass(eq=False)
class Cause:
    kind: Kind
    roots: list[int] = field(default_factory=list)  # the operators to fix
    members: list[int] = field(default_factory=list)  # all that it holds, with the roots
    folded: list[int] = field(default_factory=list)  # those that a fix would fold away, offloaded ones included
    needs: "Cause | None" = None  # the symbolic inputs, if they hold some of its members too
    waiting: list[int] = field(default_factory=list)  # for those inputs: such members of other causes


def find_causes(
    flow: Flow, knock_ons: dict[int, int], sizes: UnknownSizes, integer_only: bool, meant_for_host: bool = False
) -> list[Cause]:
    """Group the operators that stayed behind by their cause. Reasons must have been given."""
    if meant_for_host and not flow.ranking:
        # A profile still makes it worth saying how much of the time the heavy operators take.
        return [_nothing(flow, flow.behind)] if flow.behind and flow.report.timings else []
    causes = _group(flow, knock_ons, sizes, _unquantised(flow, integer_only))
    for index, source in sizes.arithmetic.items():
        if (cause := causes.get(_size_key(sizes, source))) and flow.targets[index] and index != source.operator:
            cause.folded.append(index)
    if nothing := causes.get(("nothing", None)):
        causes["nothing", None] = _nothing(flow, nothing.members)
    for cause in causes.values():
        cause.roots = sorted(set(cause.roots)) or cause.members[:1]
    if inputs := causes.get(("inputs", None)):
        _link_to_inputs(causes.values(), inputs, sizes)
    return list(causes.values())


def _group(flow: Flow, knock_ons: dict[int, int], sizes: UnknownSizes, floats: set[int]) -> dict[_Key, Cause]:
    """Make each operator a member of the cause of its root: itself, or the operator that it is a knock-on of."""
    causes: dict[_Key, Cause] = {}
    for index in flow.behind:
        root = index if index in sizes.held else knock_ons.get(index, index)
        if flow.refusal(index) and "on purpose" in (flow.refusal(index), flow.refusal(root)):
            root = index
        source = sizes.held.get(root)
        key = _size_key(sizes, source) if source else _refusal_key(flow, root, floats)
        cause = causes.get(key) or causes.setdefault(key, Cause(key[0]))
        cause.members.append(index)
        if source and source.operator is not None:
            cause.roots.append(source.operator)
        elif not source or not any(producer in sizes.held for producer in flow.producers[index]):
            cause.roots.append(root)
    return causes


def _size_key(sizes: UnknownSizes, source: SizeSource) -> _Key:
    return "inputs" if source.operator is None else "sizes", sizes.kind(source)


def _refusal_key(flow: Flow, root: int, floats: set[int]) -> _Key:
    operator = flow.report.operators[root]
    if flow.refusal(root) == "on purpose":
        return "on purpose", None
    if root in floats:
        return "floats", None
    if operator.reason and operator.reason.text == NOTHING_OFFLOADED:
        return "nothing", None
    return "operator", (flow.targets[root], operator.op, _rule(flow, root))


def _link_to_inputs(causes: Iterable[Cause], inputs: Cause, sizes: UnknownSizes) -> None:
    """Record the members of other size causes that stay on the host until the inputs' sizes are fixed too."""
    for cause in causes:
        if cause.kind == "sizes":
            waiting = [index for index in cause.members if index in sizes.held and sizes.held[index].inputs]
            cause.needs = inputs if waiting else None
            inputs.waiting += waiting


def _nothing(flow: Flow, members: list[int]) -> Cause:
    """Make the cause for a build that offloads nothing. Its roots are the heavy operators, or the slowest kernel's."""
    slowest = max((t for t in flow.report.timings if t.indices), key=lambda timing: timing.duration, default=None)
    roots = list(filter(flow.is_heavy, members)) or [i for i in members if slowest and i in slowest.indices]
    return Cause("nothing", roots or members, members)


def _rule(flow: Flow, index: int) -> str | None:
    """An operator's reason without its particulars, so that all which break one rule have the same."""
    operators = flow.report.operators
    if not (reason := operators[index].reason):
        return None
    text = reason.text
    for other in (index, *flow.producers[index]) if reason.kind == "compiler" else ():
        if (name := operators[other].name) and name in text:
            text = re.sub(rf"(?<![\w/]){re.escape(name)}(?![\w/])", "", text)
    return _without_particulars(text)


@lru_cache(maxsize=1024)
def _without_particulars(text: str) -> str:
    return " ".join(_PARTICULARS.sub("", text).split())


def _unquantised(flow: Flow, integer_only: bool) -> set[int]:
    """The host operators that quantising the model would free, if most of its convolutions and products are such."""
    operators, tensors = flow.report.operators, flow.report.tensors

    def is_float(index: int) -> bool:
        return any("float" in (tensors[tensor].dtype or "") for tensor in flow.reads[index][:1])

    def is_refused_as_float(index: int) -> bool:
        if integer_only:
            return flow.refusal(index) in (None, "type")
        # A target that refuses float32 wants integers. One that refuses another float may only want float32.
        is_quantised = any(flow.role(producer) == "dequantize" for producer in flow.producers[index])
        return flow.refusal(index) == "type" and tensors[flow.reads[index][0]].dtype == "float32" and not is_quantised

    floats = {i for i in flow.behind if flow.targets[i] == HOST and is_float(i) and is_refused_as_float(i)}
    heavy = [i for i, target in enumerate(flow.targets) if target and flow.is_heavy(i)] if floats else []
    weights = {index: operators[index].macs or 1 for index in heavy}
    if 2 * sum(weights[index] for index in floats & weights.keys()) <= sum(weights.values()):
        return set()
    return set() if any(operators[i].status == "offloaded" and is_float(i) for i in heavy) else floats

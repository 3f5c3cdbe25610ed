"""Loops and branches that take the same course in every run, written out."""

from itertools import count
from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.onnx.fixing.builder import require
from opmap.formats.onnx.fixing.rule import Site, rule
from opmap.formats.onnx.fixing.rules.functions import inline, taken_branch

_MOST_NODES = 4096  # in all the iterations together


@rule("fixed-branch", "the branch that it always takes", "If")
def branch(site: Site, condition: ir.Value) -> Any:
    return inline(site, taken_branch(site, site.node, condition), [])


@rule("unroll-loop", "its iterations, written out", "Loop")
def loop(site: Site, limit: ir.Value | None, condition: ir.Value | None, *state: Any) -> Any:
    op, body, history = site.op, site.argument("body"), []
    for value in state:
        if (maker := value.producer()) and maker.op_type in ("SequenceConstruct", "SequenceEmpty"):
            site.absorb(value, maker.op_type)  # a proof draws only tensors
    most, goes_on = site.constant(limit).item() if limit else None, condition or op.constant(True)
    for step in count():
        if (most is not None and step >= most) or not site.constant(goes_on).item():
            break
        require(step * (len(body) + 1) < _MOST_NODES)
        goes_on, *results = inline(site, body, [op.constant(step), goes_on, *state])
        require(condition or site.constant(goes_on).item())  # runtimes differ on whether it counts then
        state = tuple(results[: len(state)])
        history.append(results[len(state) :])
    require(history)
    return [*state, *(_stacked(site, same, 0) for same in zip(*history, strict=True))]


@rule("unroll-scan", "its iterations, written out", "Scan")
def scan(site: Site, *inputs: ir.Value) -> Any:
    require(site.facts.model.opset_imports[""] >= 9)
    op, body, split = site.op, site.argument("body"), len(inputs) - site.argument("num_scan_inputs")

    def each_with_layout(kind: str, values: Any) -> Any:
        axes, directions = (site.argument(f"scan_{kind}_{name}", [0] * len(values)) for name in ("axes", "directions"))
        return zip(values, axes, directions, strict=True)

    state, scanned, history = inputs[:split], list(each_with_layout("input", inputs[split:])), []
    steps = site.size(*scanned[0][:2])
    require(steps * (len(body) + 1) < _MOST_NODES)
    for step in range(steps):
        items = [op.Gather(x, np.int64(steps - 1 - step if back else step), axis=axis) for x, axis, back in scanned]
        results = inline(site, body, [*state, *items])
        state = tuple(results[:split])
        history.append(results[split:])
    outputs = each_with_layout("output", list(zip(*history, strict=True)))
    return [*state, *(_stacked(site, same[:: -1 if back else 1], axis) for same, axis, back in outputs)]


def _stacked(site: Site, values: Any, axis: int) -> Any:
    return site.op.concat([site.op.Unsqueeze(each, axes=[axis]) for each in values], axis)

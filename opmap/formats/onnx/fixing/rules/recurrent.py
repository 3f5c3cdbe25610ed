"""Recurrent layers, written out one step at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.onnx.fixing.builder import require
from opmap.formats.onnx.fixing.rule import Site, rule

_MOST_STEPS = 128
_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}


@rule("unroll", "its steps, written out", *_ACTIVATIONS)
def unroll(site: Site, x: ir.Value, weights: ir.Value, recurrent: ir.Value, *others: ir.Value | None) -> Any:
    """For sequences of full length, without peepholes, and with activations that have no parameters."""
    op, (steps, batch, _), direction = site.op, site.sizes(x), site.argument("direction")
    bias, lengths, hidden, cell, peepholes, *_ = [*others] + [None] * 5
    require(steps <= _MOST_STEPS and not (peepholes or site.argument("layout") or site.argument("input_forget")))
    require(lengths is None or (site.constant(lengths) == steps).all())
    (count, gates, size), usual = site.sizes(recurrent), _ACTIVATIONS[site.name]
    names = site.argument("activations") if "activations" in site.node.attributes else usual * count
    require({*names} <= {"Relu", "Sigmoid", "Tanh"})
    zeros = op.constant(np.zeros([count, batch, size], site.dtype(x)))
    bias = bias or op.constant(np.zeros([count, 2 * gates], site.dtype(x)))
    histories, finals = [], []
    for at in range(count):
        w, r, b, *state = (
            op.reshape(op.slice(each, 0, range(at, at + 1)), site.sizes(each)[1:])
            for each in (weights, recurrent, bias, hidden or zeros, cell or zeros)
        )
        flat, own = op.reshape(x, [steps * batch, site.size(x, 2)]), _parts(site, b, 2)
        inputs = _parts(site, op.Add(op.MatMul(flat, op.transpose(w, [1, 0])), next(own)), steps, axis=0)
        step = _cell(site, op.transpose(r, [1, 0]), next(own), names[at * len(usual) :])
        order, history = -1 if at or direction == "reverse" else 1, []
        for given in list(inputs)[::order]:
            history.append((state := step(given, *state))[0])
        histories.append(op.reshape(op.concat(history[::order], 0), [steps, 1, batch, size]))
        finals.append([op.reshape(each, [1, batch, size]) for each in state])
    results = [op.concat(histories, 1), *(op.concat(same, 0) for same in zip(*finals, strict=True))]
    return [new if old.name else None for new, old in zip(results, site.node.outputs, strict=False)]


def _cell(site: Site, weights: Any, bias: Any, activations: list[str]) -> Callable[[Any, Any, Any], list[Any]]:
    """The function from a step's projected input, the hidden state and the cell state to the next two states."""
    op, limit = site.op, site.argument("clip")

    def activate(which: int, value: Any) -> Any:
        return op.call(activations[which], op.Clip(value, min=-limit, max=limit) if limit else value)

    def rnn(given: Any, hidden: Any, cell: Any) -> list[Any]:
        return [activate(0, op.Add(given, op.Add(op.MatMul(hidden, weights), bias))), cell]

    def lstm(given: Any, hidden: Any, cell: Any) -> list[Any]:
        write, output, forget, new = _parts(site, op.Add(given, op.Add(op.MatMul(hidden, weights), bias)), 4)
        cell = op.Add(op.Mul(activate(0, forget), cell), op.Mul(activate(0, write), activate(1, new)))
        return [op.Mul(activate(0, output), op.call(activations[2], cell)), cell]

    def gru(given: Any, hidden: Any, cell: Any) -> list[Any]:
        own, old = list(_parts(site, given, 3)), list(_parts(site, op.Add(op.MatMul(hidden, weights), bias), 3))
        keep, reset = (activate(0, op.Add(own[at], old[at])) for at in range(2))
        if site.argument("linear_before_reset"):
            past = op.Mul(reset, old[2])
        else:
            (*_, last_weights), (*_, last_bias) = _parts(site, weights, 3), _parts(site, bias, 3)
            past = op.Add(op.MatMul(op.Mul(reset, hidden), last_weights), last_bias)
        return [op.Add(op.Mul(op.Sub(1, keep), activate(1, op.Add(own[2], past))), op.Mul(keep, hidden)), cell]

    return {"RNN": rnn, "GRU": gru, "LSTM": lstm}[site.name]


def _parts(site: Site, value: Any, count: int, axis: int = -1) -> Iterator[Any]:
    width = site.size(value, axis) // count
    return (site.op.slice(value, axis, range(at * width, (at + 1) * width)) for at in range(count))

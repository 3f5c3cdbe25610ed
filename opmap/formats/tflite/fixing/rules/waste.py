"""Operators that an accelerator takes, but that waste its cycles."""

from collections.abc import Iterator

import numpy as np

from opmap.formats.tflite.fixing.kinds import BINARY, ELEMENTWISE, has_activation
from opmap.formats.tflite.fixing.model import Model
from opmap.formats.tflite.fixing.rule import Offer, rule
from opmap.formats.tflite.fixing.tensors import Operator, Tensor, integers, make, reshaped, resized

_LONGEST_CHAIN = 4
_LARGEST_CONSTANT = 2**22  # elements
_MOST_COPIES = 256  # each is a command, and a compiler's figures for memory leave commands out
_NEUTRAL = {"ADD": -0.0, "SUB": 0.0, "MUL": 1.0, "DIV": 1.0}  # adding +0.0 would change -0.0


@rule("no-effect", ELEMENTWISE, is_speculative=True)
def no_effect(model: Model, root: Operator) -> Iterator[Offer]:
    """Element-wise operators that give back each value as it was, such as a SUB of zeros."""
    y, summary = root.output, "dropped, as it changes no value"
    for x in _chain(root, ELEMENTWISE):
        if x.is_quantised and x.has_type_of(y):
            yield Offer(summary, x, needs_table=True)
    if _is_neutral(root):
        yield Offer(summary, root.variables[0])


@rule("one-quantize", "QUANTIZE", is_speculative=True)
def one_quantize(model: Model, root: Operator) -> Iterator[Offer]:
    """Several changes of scale or type as one, if the earlier ones round and clip nothing that matters."""
    for x in reversed(list(_chain(root, frozenset(["QUANTIZE"])))[1:]):
        if x.is_quantised and not x.has_type_of(root.output):
            yield Offer("one QUANTIZE", root.again([x], root.output.like()), needs_table=True)


@rule("expand-constant", BINARY - {"PRELU"}, is_speculative=True)
def expanded_constant(model: Model, root: Operator) -> Iterator[Offer]:
    """If both operands broadcast, an NPU that can broadcast only one first copies the other out, at each inference."""
    y = root.output
    if len(root.variables) == 1 and all(each.size < y.size <= _LARGEST_CONSTANT for each in root.inputs):
        inputs = [x.like(values=np.broadcast_to(x.values, y.shape)) if x.is_constant else x for x in root.inputs]
        yield Offer("its constant stored at the result's size", root.again(inputs, y.like()))


@rule("tile-operand", BINARY - {"PRELU"}, is_speculative=True)
def tiled_operand(model: Model, root: Operator) -> Iterator[Offer]:
    """The same without a larger constant: TILE copies an operand out, from the last axis on, in ever longer runs.

    A constant is copied as it is. That puts it into working memory, where reading it again and again costs less.
    """
    y, source = root.output, max(root.variables, key=lambda each: each.size)
    shape = (*[1] * (len(y.shape) - len(source.shape)), *source.shape)
    axes = [axis for axis, size in enumerate(shape) if size < y.shape[axis]]
    if all(each.size < y.size for each in root.inputs) and sum(y.shape[axis] for axis in axes) <= _MOST_COPIES:
        x = reshaped(source, shape)
        for axis in reversed(axes):
            x = _tiled(x, axis, y.shape[axis])
        inputs = [x if each is source else _tiled(each, 0, 1) if each.is_constant else each for each in root.inputs]
        yield Offer("one operand tiled to the result's size", root.again(inputs, y.like()))


def _tiled(x: Tensor, axis: int, copies: int) -> Tensor:
    result = x.like(resized(x.shape, axis, copies * x.shape[axis]))
    return make("TILE", [x, integers(resized([1] * len(x.shape), axis, copies))], result)


def _chain(operator: Operator | None, ops: frozenset[str]) -> Iterator[Tensor]:
    """The tensors of the result's shape from which a chain of such operators computes it, the nearest first."""
    for _ in range(_LONGEST_CHAIN):
        if not operator or operator.op not in ops or len(set(operator.variables)) != 1:
            return
        if (x := operator.variables[0]).shape != operator.output.shape:
            return
        yield x
        operator = x.producer


def _is_neutral(operator: Operator) -> bool:
    """For the types that have too many values to try them all."""
    x, y = operator.variables[0], operator.output
    if operator.op not in _NEUTRAL or len(operator.variables) > 1 or has_activation(operator) or y.quantisation:
        return False
    constant = next(each for each in operator.inputs if each.is_constant)
    is_in_order = operator.op in ("ADD", "MUL") or x is operator.inputs[0]
    neutral = np.full(constant.shape, _NEUTRAL[operator.op]).astype(constant.dtype)
    return is_in_order and x.has_type_of(y) and x.shape == y.shape and constant.values.tobytes() == neutral.tobytes()

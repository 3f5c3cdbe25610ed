"""Activations and other functions of one element, as identities in simpler operators.

Each form stays finite wherever the function does, and is exact to rounding near zero too.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.onnx.fixing.builder import Builder, require
from opmap.formats.onnx.fixing.rule import Site, rule

_NUMBERS = {"half": 0.5, "other_half": 0.5, "one": 1, "two": 2}


def _log1p(op: Builder, u: Any) -> Any:
    """log(1 + u) for u >= 0. The second term puts back what the rounding of 1 + u lost."""
    small = op.Min(u, 1)
    rounded = op.Add(small, 1)
    return op.Add(op.Log(op.Add(u, 1)), op.Div(op.Sub(small, op.Sub(rounded, 1)), rounded))


def _softplus(op: Builder, x: Any) -> Any:
    return op.Add(op.Relu(x), _log1p(op, op.Exp(op.Mul(op.Abs(x), -1))))


def _elu(op: Builder, x: Any, alpha: float, slope: float = 1) -> Any:
    """alpha * (exp(slope * x) - 1) below zero, by exp(v) - 1 = tanh(v / 2) * (exp(v) + 1)."""
    below = op.Mul(op.Min(x, 0), slope)
    return op.Add(op.Relu(x), op.Mul(op.Mul(op.Tanh(op.Mul(below, 0.5)), op.Add(op.Exp(below), 1)), alpha))


def _cosh(op: Builder, x: Any) -> Any:
    root = op.Exp(op.Mul(op.Abs(x), 0.5))
    half = op.Mul(op.Mul(root, 0.5), root)
    return op.Add(half, op.Div(0.25, half))


def _asinh(op: Builder, x: Any) -> Any:
    """log(a + sqrt(a² + 1)) for a = |x|, with max(a, 1) taken out so that no square overflows."""
    size = op.Abs(x)
    small, large = op.Min(size, 1), op.Max(size, 1)
    square = op.Mul(ratio := op.Div(small, large), ratio)
    rest = op.Add(small, op.Div(square, op.Add(op.Sqrt(op.Add(square, 1)), 1)))
    return op.Mul(op.Sign(x), op.Add(op.Log(large), _log1p(op, rest)))


def _acosh(op: Builder, x: Any) -> Any:
    """log(x) + log(1 + sqrt(1 - 1 / x²)). Up to 2, x - 1 is exact, where 1 - 1 / x would cancel."""
    near, inverse = op.Min(x, 2), op.Div(1, x)
    gap = op.Add(op.Div(op.Sub(near, 1), near), op.Sub(op.Div(1, near), inverse))
    return op.Add(op.Log(x), _log1p(op, op.Sqrt(op.Mul(gap, op.Add(inverse, 1)))))


def _atanh(op: Builder, x: Any) -> Any:
    size = op.Abs(x)
    return op.Mul(op.Mul(op.Sign(x), 0.5), _log1p(op, op.Mul(op.Div(size, op.Sub(1, size)), 2)))


def _hard_sigmoid(op: Builder, x: Any, alpha: float, beta: float) -> Any:
    return op.Min(op.Relu(op.Add(op.Mul(x, alpha), beta)), 1)


def _shrink(op: Builder, x: Any, limit: float, bias: float) -> Any:
    return op.Where(op.Less(x, -limit), op.Add(x, bias), op.Where(op.Greater(x, limit), op.Sub(x, bias), 0))


def _is_inf(op: Builder, x: Any, positive: int, negative: int) -> Any:
    require(positive or negative)
    return op.Equal(op.Abs(x) if positive and negative else x, math.inf if positive else -math.inf)


def _gelu(op: Builder, x: Any, form: str) -> Any:
    if form == "tanh":
        inner = op.Tanh(op.Mul(op.Add(x, op.Mul(op.Mul(op.Mul(x, x), x), 0.044715)), math.sqrt(2 / math.pi)))
    else:
        inner = op.Erf(op.Div(x, math.sqrt(2)))
    return op.Mul(op.Mul(x, 0.5), op.Add(inner, 1))


# Each gets the builder, the operand, and a function that gives an attribute.
_OF_FLOATS: dict[str, Callable[[Builder, Any, Any], Any]] = {
    "Acos": lambda op, x, _: op.Mul(op.Atan(op.Sqrt(op.Div(op.Sub(1, x), op.Add(x, 1)))), 2),
    "Acosh": lambda op, x, _: _acosh(op, x),
    "Asin": lambda op, x, _: op.Atan(op.Div(x, op.Sqrt(op.Mul(op.Sub(1, x), op.Add(x, 1))))),
    "Asinh": lambda op, x, _: _asinh(op, x),
    "Atanh": lambda op, x, _: _atanh(op, x),
    "Celu": lambda op, x, get: _elu(op, x, get("alpha"), 1 / (get("alpha") or math.nan)),
    "Cosh": lambda op, x, _: _cosh(op, x),
    "Elu": lambda op, x, get: _elu(op, x, get("alpha")),
    "Gelu": lambda op, x, get: _gelu(op, x, get("approximate")),
    "HardSigmoid": lambda op, x, get: _hard_sigmoid(op, x, get("alpha"), get("beta")),
    "HardSwish": lambda op, x, _: op.Mul(x, _hard_sigmoid(op, x, 1 / 6, 0.5)),
    "IsInf": lambda op, x, get: _is_inf(op, x, get("detect_positive"), get("detect_negative")),
    "IsNaN": lambda op, x, _: op.Not(op.Equal(x, x)),
    "LeakyRelu": lambda op, x, get: op.Add(op.Relu(x), op.Mul(op.Min(x, 0), get("alpha"))),
    "Mish": lambda op, x, _: op.Mul(x, op.Tanh(_softplus(op, x))),
    "Reciprocal": lambda op, x, _: op.Div(1, x),
    "Selu": lambda op, x, get: op.Mul(_elu(op, x, get("alpha")), get("gamma")),
    "Shrink": lambda op, x, get: _shrink(op, x, get("lambd"), get("bias")),
    "Sinh": lambda op, x, _: op.Mul(op.Tanh(x), _cosh(op, x)),
    "Softplus": lambda op, x, _: _softplus(op, x),
    "Softsign": lambda op, x, _: op.Div(x, op.Add(op.Abs(x), 1)),
    "Tan": lambda op, x, _: op.Div(op.Sin(x), op.Cos(x)),
    "ThresholdedRelu": lambda op, x, get: op.Where(op.Greater(x, get("alpha")), x, 0),
    "com.microsoft.Gelu": lambda op, x, _: _gelu(op, x, "none"),
    "com.microsoft.FastGelu": lambda op, x, _: _gelu(op, x, "tanh"),
    "com.microsoft.QuickGelu": lambda op, x, get: op.Mul(x, op.Sigmoid(op.Mul(x, get("alpha", 1.702)))),
}
_OF_SIGNED: dict[str, Callable[[Builder, Any, Any], Any]] = {
    "Abs": lambda op, x, _: op.Max(x, op.Mul(x, -1)),
    "BitwiseNot": lambda op, x, _: op.Sub(-1, x),
    "Neg": lambda op, x, _: op.Mul(x, -1),
    "Relu": lambda op, x, _: op.Max(x, 0),
    "Sign": lambda op, x, _: op.Where(
        op.Greater(x, 0), op.constant(1, x.dtype.numpy()), op.Where(op.Less(x, 0), -1, x)
    ),
}


@rule("identity", "the same function in simpler operators", *_OF_FLOATS, *_OF_SIGNED)
def identity(site: Site, x: ir.Value, *others: ir.Value | None) -> Any:
    require(not any(others) and site.dtype(x).kind in ("f" if site.name in _OF_FLOATS else "fi"))
    return {**_OF_FLOATS, **_OF_SIGNED}[site.name](site.op, x, site.argument)


@rule("elu", "a scaled Elu", "Celu Selu")
def elu(site: Site, x: ir.Value) -> Any:
    op, alpha = site.op, site.argument("alpha")
    if site.name == "Selu":
        return op.Mul(op.Elu(x, alpha=alpha), site.argument("gamma"))
    require(alpha > 0)
    return op.Add(op.Relu(x), op.Elu(op.Div(op.Min(x, 0), alpha), alpha=alpha))


@rule("split-bias", "an Add and a Gelu", "com.microsoft.BiasGelu com.microsoft.FastGelu")
def split_bias(site: Site, x: ir.Value, bias: ir.Value | None = None) -> Any:
    require(bias)
    name = "Gelu" if site.node.op_type == "BiasGelu" else "FastGelu"
    return site.op.call(name, site.op.Add(x, bias), _domain="com.microsoft")


@rule(
    "gelu",
    "a Gelu",
    lambda op, x, u, one, half: op.Mul(op.Mul(x, op.Add(op.Erf(u), one)), half),
    lambda op, x, u, one, half: op.Mul(op.Mul(x, half), op.Add(op.Erf(u), one)),
    lambda op, x, u, one, half: op.Mul(x, op.Mul(op.Add(op.Erf(u), one), half)),
    lambda op, x, u, one, two: op.Div(op.Mul(x, op.Add(op.Erf(u), one)), two),
    lambda op, x, u, one, two: op.Mul(x, op.Div(op.Add(op.Erf(u), one), two)),
    lambda op, x, u, half, other_half: op.Mul(x, op.Add(op.Mul(op.Erf(u), half), other_half)),
)
def gelu(site: Site, x: ir.Value, u: ir.Value, **numbers: ir.Value) -> Any:
    """Equal if u is x / √2, to the last place of its type. Where 2x overflows, some patterns do, and Gelu does not."""
    scaling = site.absorb(u, "Div Mul")
    data, factor = scaling.inputs[:: -1 if scaling.op_type == "Mul" and scaling.inputs[1] is x else 1]
    require(data is x and all(_is(site, value, _NUMBERS[name], x) for name, value in numbers.items()))
    require(_is(site, factor, 2 ** (0.5 if scaling.op_type == "Div" else -0.5), x))
    site.assume(x, -math.inf, float(np.finfo(site.dtype(x)).max) / 2)
    return site.op.Gelu(x, _domain="" if site.facts.model.opset_imports[""] >= 20 else "com.microsoft")


def _is(site: Site, value: ir.Value, number: float, operand: ir.Value) -> bool:
    """Whether a constant is one number, and does not add to the rank of the operand that it meets."""
    array = site.constant(value)
    is_scalar = array.size == 1 and array.dtype.kind == "f" and (array.ndim == 0 or array.ndim <= site.rank(operand))
    return bool(is_scalar and abs(array.item() - number) <= np.spacing(array.dtype.type(number)))


@rule("divide", "a Div", lambda op, x, y: op.Mul(x, op.Reciprocal(y)))
def divide(site: Site, x: ir.Value, y: ir.Value) -> Any:
    return site.op.Div(x, y)


@rule("power", "a product", "Pow")
def power(site: Site, x: ir.Value, exponent: ir.Value) -> Any:
    count = next((n for n in range(1, 5) if (site.constant(exponent) == n).all()), 0)
    require(count and site.constant(exponent).size == 1 and site.rank(exponent) <= site.rank(x))
    return reduce(site.op.Mul, [x] * count)


@rule("float-exponent", "the same with a float as the exponent", "Pow")
def float_exponent(site: Site, x: ir.Value, exponent: ir.Value) -> Any:
    dtype, array = site.dtype(x), site.constant(exponent)
    require(dtype.kind == "f" and array.dtype != dtype and (array.astype(dtype) == array).all())
    return site.again(x, array.astype(dtype))


@rule("pairwise", "operators of two operands", "Max Mean Min Sum")
def pairwise(site: Site, *inputs: ir.Value) -> Any:
    require(len(inputs) != 2 or site.name in ("Mean", "Sum"))
    total = reduce(getattr(site.op, site.name if site.name in ("Max", "Min") else "Add"), inputs)
    return site.op.Div(total, len(inputs)) if site.name == "Mean" and len(inputs) > 1 else total


@rule("relu", "a Relu", "Max Min")
def relu(site: Site, x: ir.Value, *others: ir.Value) -> Any:
    require(len(others) == 1 and _is(site, others[0], 0, x) and not site.constant(others[0]).any())
    return site.op.Relu(x) if site.name == "Max" else site.op.Mul(site.op.Relu(site.op.Mul(x, -1)), -1)


@rule("clip", "a Max and a Min", "Clip")
def clip(site: Site, x: ir.Value, low: Any = None, high: Any = None) -> Any:
    """A bound that is left out is the type's limit, so that infinity is clipped too."""
    dtype = site.dtype(x)
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    low, high = low or site.argument("min", limits.min), high or site.argument("max", limits.max)
    return site.op.Min(site.op.Max(x, low), high)


@rule("remainder", "a Floor and a Sub", "Mod")
def remainder(site: Site, x: ir.Value, divisor: ir.Value) -> Any:
    """Every step is exact only if the divisor is a power of two, and at least 1."""
    op, array = site.op, site.constant(divisor)
    require(
        site.argument("fmod") and array.dtype.kind == "f" and (np.frexp(array)[0] == 0.5).all() and array.min() >= 1
    )
    return op.Sub(x, op.Mul(op.Mul(op.Floor(op.Div(op.Abs(x), divisor)), divisor), op.Sign(x)))


@rule("no-dropout", "nothing, as it does not train", "Dropout")
def no_dropout(site: Site, x: ir.Value, *_: Any) -> Any:
    require(not site.argument("training_mode"))
    return x

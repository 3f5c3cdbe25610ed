"""TVMScript's expressions and types, from Python's syntax tree."""

import ast
import json
import re
import warnings
from functools import lru_cache
from typing import Any, NamedTuple

from opmap.graph import TensorType


class Leaf(NamedTuple):
    """The type of anything but a tuple."""

    tensor: TensorType | None = None
    device: str | None = None


class Constant(NamedTuple):
    """A scalar with its `literal`, or an entry of the metadata with its number."""

    literal: str
    type: TensorType | None
    entry: int | None = None


class Static(NamedTuple):
    """A number, string or shape that is no tensor. Symbolic sizes are written `?`."""

    text: str
    is_shape: bool = False


class Item(NamedTuple):
    of: "Expression"
    position: int


class CallExpression(NamedTuple):
    callee: str
    arguments: list["Expression"]
    attrs: dict[str, str]
    type: "Type | None"


Type = Leaf | list["Type"]
Expression = (
    str | Constant | Static | Item | CallExpression | list["Expression"]
)  # a string is a name, and a list a tuple

UNTYPED = Leaf()
_RESULT_TYPES = frozenset({"out_ty", "out_sinfo", "ty_args", "sinfo_args"})
_WRAPPERS = ("R.prim_value", "R.str", "R.dtype", "R.shape", "T.int", "T.uint", "T.float", "T.bfloat", "T.bool")
_UNSET = ("None", '"void"')
_LARGEST = 2**63
_ATOM = r'(?:metadata\["[\w.]+"\]\[\d{1,9}\]|(?!None\b|True\b|False\b)[A-Za-z_]\w*)'
_ATOMS = rf"{_ATOM}(?:, {_ATOM})*"
# `f(a, b, ...)`, or `f(kernel, (a, b), ...)`
_PLAIN_CALL = re.compile(rf'([\w.]+)\((?:(cls\.\w+|"[\w.]+"), \(({_ATOMS}),?\)|({_ATOMS}))((?:, .*)?)\)', re.ASCII)


def parse(code: str, mode: str = "eval") -> Any:
    """An expression, or in mode `exec` a list of statements. Raises SyntaxError for whatever Python cannot read."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about unknown escapes in strings
            tree: Any = ast.parse(code, mode=mode)
            return tree.body
    except (ValueError, MemoryError) as error:
        raise SyntaxError(str(error) or "too complex") from error


def read_expression(code: str) -> Expression:
    """Most calls differ only in their first operands, so Python's parser reads the rest once for all of them."""
    if plain := _PLAIN_CALL.fullmatch(code):
        callee, kernel, grouped, listed, rest = plain.groups()
        operands: list[Expression] = [_atom(text) for text in (grouped or listed).split(", ")]
        if kernel:
            operands = [Static(kernel) if kernel[0] == '"' else kernel, operands]
        if call := _template(callee, len(operands), rest):
            return CallExpression(callee, operands + call.arguments[len(operands) :], call.attrs, call.type)
    return expression(parse(code))


def _atom(text: str) -> Expression:
    return Constant("", None, int(text[text.rindex("[") + 1 : -1])) if text[-1] == "]" else text


@lru_cache(maxsize=4096)
def _template(callee: str, operands: int, rest: str) -> CallExpression | None:
    call = expression(parse(f"{callee}({', '.join('_' * operands)}{rest})"))
    if not isinstance(call, CallExpression) or call.callee != callee or len(call.arguments) < operands:
        return None
    return call if all(isinstance(other, Static | Constant) for other in call.arguments[operands:]) else None


def dotted(tree: ast.expr) -> str:
    """`R.nn.relu` as a string; empty for what is no name."""
    if isinstance(tree, ast.Attribute):
        return f"{dotted(tree.value)}.{tree.attr}"
    return tree.id if isinstance(tree, ast.Name) else ""


def expression(tree: ast.expr) -> Expression:
    if isinstance(tree, ast.Name | ast.Attribute):
        return dotted(tree)
    if isinstance(tree, ast.Call):
        return _call(tree)
    if isinstance(tree, ast.Tuple | ast.List):
        return [expression(field) for field in tree.elts]
    if isinstance(tree, ast.Subscript) and (index := _integer(tree.slice)) is not None:
        if isinstance(tree.value, ast.Subscript) and dotted(tree.value.value) == "metadata":
            return Constant("", None, index)
        return Item(expression(tree.value), index)
    return Static(literal(tree))


def _call(tree: ast.Call) -> Expression:
    callee, given = dotted(tree.func), tree.args
    if callee == "R.const" and given:
        return _constant(tree)
    if callee == "R.tuple":
        return [expression(field) for field in given]
    if callee.startswith("T.") or callee in _WRAPPERS or callee in ("R.device", "R.ExternFunc", "TypeVar"):
        return Static(literal(tree), callee == "R.shape")
    if callee == "R.match_cast" and len(given) == 2:
        return expression(given[0])
    attrs, result = _keywords(tree)
    if callee in ("R.call_tir", "R.call_dps_packed") and result is None and len(given) == 3:
        given, result = given[:2], type_of(given[2])
    return CallExpression(callee, [expression(argument) for argument in given], attrs, result)


def _constant(tree: ast.Call) -> Constant:
    """Read `R.const(value, dtype)`. Only a scalar's value and type are kept."""
    value, *rest = [*tree.args, *(keyword.value for keyword in tree.keywords)]
    dtype = literal(rest[0]).strip('"') if rest else ""
    return Constant(
        "" if isinstance(value, ast.List) else literal(value),
        TensorType(dtype, ()) if dtype and isinstance(value, ast.Constant | ast.UnaryOp) else None,
    )


def _keywords(tree: ast.Call) -> tuple[dict[str, str], Type | None]:
    """Return a call's attributes, and its result type if a keyword states one."""
    attrs, result = {}, None
    for keyword in tree.keywords:
        if keyword.arg in _RESULT_TYPES:
            result = type_of(keyword.value)
            if keyword.arg.endswith("args") and isinstance(result, list) and len(result) == 1:
                result = result[0]
        elif (text := literal(keyword.value)) not in _UNSET:
            attrs[keyword.arg or ""] = text
    return attrs, result


def literal(tree: ast.expr) -> str:
    """An attribute's value, spelled the same whichever release printed it."""
    if isinstance(tree, ast.Constant):
        if isinstance(tree.value, int) and abs(tree.value) > 2 * _LARGEST:
            return "?"
        return json.dumps(tree.value) if isinstance(tree.value, str) else repr(tree.value)
    if isinstance(tree, ast.Tuple | ast.List):
        return f"[{', '.join([literal(field) for field in tree.elts])}]"
    if isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.USub) and isinstance(tree.operand, ast.Constant):
        return f"-{literal(tree.operand)}"
    if isinstance(tree, ast.Call):
        callee = dotted(tree.func)
        if len(tree.args) == 1 and (callee.startswith(_WRAPPERS) or callee == "R.ExternFunc"):
            return literal(tree.args[0])
        if callee in ("T.index_map", "R.device"):
            return ast.unparse(tree)
    return "?"


def type_of(tree: ast.expr) -> Type:
    if isinstance(tree, ast.Tuple | ast.List):
        return [type_of(field) for field in tree.elts]
    if not isinstance(tree, ast.Call):
        return UNTYPED
    callee = dotted(tree.func)
    if callee == "R.Tuple":
        return [type_of(field) for field in tree.args]
    if callee not in ("R.Tensor", "R.DTensor", "T.Buffer"):
        return UNTYPED
    fields = dict(zip(("shape", "dtype"), tree.args, strict=False)) | {word.arg: word.value for word in tree.keywords}
    sizes, rank = fields.get("shape"), _integer(fields.get("ndim"))
    shape: tuple[int | None, ...] | None = None
    if isinstance(sizes, ast.Tuple | ast.List):
        shape = tuple([_integer(size) for size in sizes.elts])
    elif rank is not None and rank < 100:
        shape = (None,) * rank
    dtype = _string(fields.get("dtype")) or ("float32" if callee == "T.Buffer" else None)
    device = _string(fields.get("vdevice"))
    return Leaf(TensorType(dtype, shape) if dtype else None, device and device.partition(":")[0])


def _integer(tree: ast.expr | None) -> int | None:
    if isinstance(tree, ast.Call) and len(tree.args) == 1 and dotted(tree.func).startswith("T.int"):
        tree = tree.args[0]
    return tree.value if isinstance(tree, ast.Constant) and type(tree.value) is int and tree.value < _LARGEST else None


def _string(tree: ast.expr | None) -> str | None:
    return tree.value if isinstance(tree, ast.Constant) and isinstance(tree.value, str) else None

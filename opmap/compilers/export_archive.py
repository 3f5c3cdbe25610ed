"""A copy of a .pt2 archive that `torch.export.load` can open without running code from it.

PyTorch trusts the file. It evaluates shape expressions and guards as Python, pastes names into the Python that it
generates for a graph, calls any function that a node names, imports the modules that the description of the inputs
names, unpickles objects and loads compiled libraries. Each is limited here to what an ordinary export writes.
"""

import ast
import json
import re
import shutil
import zipfile
from pathlib import Path

from opmap.errors import OpmapError
from opmap.wording import shorten

_CODE = re.compile(r"(?:custom|opaque)_obj_|/aotinductor/", re.IGNORECASE)
_JSON = re.compile(r"[^/]+/(?:models/[^/]+|data/\w+/[^/]+_config)\.json|serialized_exported_program\.json", re.I)
# The format's markers, and tensors, which PyTorch's restricted unpickler reads.
_DATA = re.compile(
    r"[^/]+/(?:archive_format|archive_version|byteorder|version|\.data/\w+|data/\w+/(?:\w+_\d+|[^/]+\.pt))"
    r"|version|serialized_(?:state_dict|constants|example_inputs)\.(?:pt|json)"
)

_NAME = re.compile(r"[\w.+:/ -]*")  # with these alone, text can neither leave a string nor call anything
_OPERATOR = re.compile(
    r"torch\.ops\.higher_order\.[a-z]\w*"
    r"|torch\.ops\.(?!__|load_library|import_module|aten\.(?:from_file|save)\.)\w+\.\w+\.(?!__)\w+"
    r"|torch\._?sym_\w+|math\.[a-z]\w*"
    r"|_operator\.(?:getitem|abs|neg|pos|add|sub|mul|(?:floor|true)div|mod|pow|[lr]shift"
    r"|eq|ne|[lg][et]|(?:and|or|not)_|xor)"
)

# What expressions may call: SymPy's and PyTorch's functions on numbers, their Python spellings, and a tensor's sizes.
_FUNCTIONS = re.compile(
    r"Symbol|Integer|Float|Rational|Add|Mul|Pow|Abs|Max|Min|Mod|floor|ceiling|Piecewise|ExprCondPair|And|Or|Not"
    r"|Eq|Ne|Lt|Le|Gt|Ge|Equality|Unequality|(?:Strict)?(?:Less|Greater)Than"
    r"|(?:Floor|Ceil|Clean|IntTrue|FloatTrue)Div|(?:Floor|Ceil|Trunc|Round)ToInt|(?:Trunc)?ToFloat|RoundDecimal"
    r"|PythonMod|ModularIndexing|Where|[LR]Shift|FloatPow|PowByNatural|Identity|IsNonOverlappingAndDenseIndicator"
    r"|(?:OpaqueUnaryFn|BitwiseFn)_\w+|abs|max|min|round|int|float|math\.[a-z]\w*|torch\._?sym_\w+"
    r"|L\[.*\.(?:size|stride|storage_offset|dim|numel|item)"
)
_VARIABLE = re.compile(r"[a-z]{1,3}\d+|L|math|torch|true|false|inf|nan|oo|zoo|int_oo")
_EXPRESSION_TEXT = re.compile(r"""[^"#\\\r\n]*""")  # a guard is also pasted into a line of code, inside a string
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Tuple, ast.keyword)


class UnsafeError(OpmapError):
    """Loading the archive could run code. The message does not name the file."""


def copy_checked(model: Path, copy: Path) -> None:
    """Copy the members that a program needs, so that PyTorch's own zip reader can find only what was checked."""
    with zipfile.ZipFile(model) as archive, zipfile.ZipFile(copy, "w") as checked:
        for name in dict.fromkeys(archive.namelist()):
            if _CODE.search(name):
                raise UnsafeError(f"{name} is a pickled object or compiled code, which opmap does not load")
            if name.startswith("__MACOSX/"):
                continue
            if _JSON.fullmatch(name):
                content = archive.read(name)
                try:
                    _check(json.loads(content))
                except (UnsafeError, ValueError, RecursionError) as error:
                    raise UnsafeError(f"{name}: {error}") from None
                checked.writestr(name, content)
            elif _DATA.fullmatch(name):
                with archive.open(name) as source, checked.open(name, "w", force_zip64=True) as destination:
                    shutil.copyfileobj(source, destination)


def check_name(text: str) -> None:
    if not _NAME.fullmatch(text):
        raise UnsafeError(f"{shorten(repr(text))} is not a plain name, and PyTorch would paste it into Python code")


def _check(value: object, field: str = "", parent: str = "") -> None:
    """Check a part of the JSON. A string is taken for a name, unless its field is known to hold something else."""
    if isinstance(value, list):
        for item in value:
            _check(item, field, parent)
    elif isinstance(value, dict):
        for key, item in value.items():
            (_check_expression if field == "range_constraints" else check_name)(key)
            if not (field == "metadata" and isinstance(item, str)):  # notes, such as a stack trace
                _check(item, key, field)
    elif isinstance(value, str):
        _check_string(value, field, parent)


def _check_string(value: str, field: str, parent: str) -> None:
    if field in ("expr_str", "guards_code"):
        _check_expression(value)
    elif field in ("target", "as_operator"):
        if not _OPERATOR.fullmatch(value):
            raise UnsafeError(f"{shorten(repr(value))} is not an operator on tensors or sizes")
    elif field in ("in_spec", "out_spec"):
        _check_structure(value, is_input=field == "in_spec")
    elif not (parent == "arg" and field in ("as_string", "as_strings")):  # PyTorch quotes a node's arguments
        check_name(value)


def _check_structure(value: object, is_input: bool) -> None:
    """Check how inputs or results are nested in tuples and dictionaries. That is JSON, with more JSON in strings."""
    if isinstance(value, dict):
        if "__enum__" in value or value.get("default_factory_module", "builtins") != "builtins":
            module = value.get("fqn") or value.get("default_factory_module")
            raise UnsafeError(f"its inputs or results would make PyTorch import {shorten(repr(module))}")
        if value.get("default_factory_name", "list") not in ("list", "dict", "set", "tuple", "int", "float"):
            raise UnsafeError("a defaultdict among its inputs or results has a function for its default")
        value = [*value, *value.values()]
    if isinstance(value, list):
        for item in value:
            _check_structure(item, is_input)
    elif isinstance(value, str):
        if value.lstrip().startswith(("[", "{")):
            _check_structure(json.loads(value), is_input)
        elif is_input:
            check_name(value)


def _check_expression(text: str) -> None:
    try:
        is_safe = _EXPRESSION_TEXT.fullmatch(text) and _is_arithmetic(ast.parse(text, mode="eval").body)
    except SyntaxError:
        is_safe = False
    if not is_safe:
        raise UnsafeError(f"the shape expression {shorten(repr(text))} is not arithmetic on symbols")


def _is_arithmetic(node: ast.AST, may_be_text: bool = False) -> bool:
    """SymPy evaluates a string that is given to most of its functions, so strings are allowed in three places only."""
    match node:
        case ast.Constant(value=str(text)):
            return may_be_text and bool(_NAME.fullmatch(text))
        case ast.Constant(value=number):
            return isinstance(number, int | float)
        case ast.Name(id=name):
            return bool(_VARIABLE.fullmatch(name))
        case ast.Attribute(value=owner, attr=name):  # `math.inf`, or a field of an input
            return name[0] != "_" and ast.unparse(owner).startswith(("L[", "math")) and _is_arithmetic(owner)
        case ast.Subscript(value=owner, slice=key):  # `L['x']` is the input x
            return ast.unparse(owner).startswith("L") and _is_arithmetic(owner) and _is_arithmetic(key, True)
        case ast.Call(func=function, args=arguments, keywords=keywords):
            name = ast.unparse(function)
            return (
                bool(_FUNCTIONS.fullmatch(name))
                and (not name.startswith("L[") or _is_arithmetic(function))
                and all(_is_arithmetic(each, name in ("Symbol", "Float", "float")) for each in (*arguments, *keywords))
            )
    operands = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
    return isinstance(node, _OPERATIONS) and all(map(_is_arithmetic, operands))

"""A module's functions and statements. Python's parser gets one statement at a time, which keeps memory small."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from opmap import limits
from opmap.formats.relax.capture import Line
from opmap.formats.relax.expressions import (
    UNTYPED,
    CallExpression,
    Expression,
    Type,
    literal,
    parse,
    read_expression,
    type_of,
)
from opmap.formats.relax.names import without_devices
from opmap.formats.relax.primfuncs import PrimFunc, summarise, target_kind
from opmap.inputs import Input

_HEADING = re.compile(r"def (\w+)(?:\[([^\]]*)\])?\s*(\(.*):$")
_BINDING = re.compile(r"(\w+)(?:: ?([^ ]*(?: (?!= )[^ ]*)*) = | ?= ?)(.*)")
_SYMBOL = re.compile(r"^\W*(\w+) = TypeVar\(", re.MULTILINE)
_ARRAY = re.compile(r"R\.const\(\[[^()]*\]")  # weights, which TVM itself prints apart
_FILLER = ("R.output(", "R.func_ret_", "pass", '"')


class Binding(NamedTuple):
    """`name` is empty for a call whose result is dropped. `line` is an index into `Module.lines`."""

    name: str
    value: Expression
    type: Type | None
    line: int
    offset: int


class Branch(NamedTuple):
    condition: Binding
    arms: tuple[list["Statement"], list["Statement"]]


@dataclass(eq=False)
class Function:
    name: str
    offset: int
    private: bool
    parameters: dict[str, Type]
    symbols: set[str]  # symbolic sizes that the heading declares
    attrs: dict[str, str] = field(default_factory=dict)
    body: list["Statement"] = field(default_factory=list)
    result: Binding | None = None
    callees: list["str | Function"] = field(default_factory=list)  # one for each call site; a global one by name
    size: int = 1  # in statements
    operators: int = 0  # those of them that call one


Statement = Binding | Branch | Function


@dataclass
class Module:
    functions: dict[str, Function] = field(default_factory=dict)
    primfuncs: dict[str, PrimFunc] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    devices: list[str] = field(default_factory=list)  # the kinds of its virtual devices
    symbols: set[str] = field(default_factory=set)
    whole: bool = True  # False for a function that was printed without its module


def parse_module(given: Input, lines: Iterator[Line]) -> Module:
    parser = _Parser(given, lines)
    try:
        return parser.parse_module()
    except SyntaxError as error:
        ends = "; the file may be truncated" if parser.next is None else ""
        raise given.error(f"this statement is no TVMScript: {error.msg}{ends}", parser.last.offset) from error


class _Parser:
    def __init__(self, given: Input, lines: Iterator[Line]) -> None:
        self.given, self.lines = given, lines
        self.next = next(lines, None)
        self.last = Line(0, "", 0)
        self.module = Module()
        self.types: dict[str, Type] = {}
        self.headings: dict[str, dict[str, Type]] = {}
        self.local: dict[str, Function] = {}

    def take(self) -> Line:
        if self.next is None:
            raise self.given.error("the module ends here too early; the file is truncated", self.last.offset)
        self.last, self.next = self.next, next(self.lines, None)
        return self.last

    def under(self, heading: Line) -> Iterator[Line]:
        """The lines of a block, but for those that the caller takes in between."""
        while self.next and self.next.indent > heading.indent:
            yield self.take()

    def keep(self, depth: int, text: str) -> int:
        if depth > limits.NESTING:
            raise self.given.error(f"nested deeper than the limit of {limits.NESTING} levels", self.last.offset)
        self.module.lines.append("    " * depth + _ARRAY.sub("R.const(...", text))
        return len(self.module.lines) - 1

    def parse_module(self) -> Module:
        module, first = self.module, self.take()
        module.symbols = set(_SYMBOL.findall(self.given.text, max(first.offset - 2**16, 0), first.offset))
        module.whole = "ir_module" in first.code
        for line in self.under(self.take()) if module.whole else [first]:
            if line.code.startswith("@R.function"):
                self.local = {}
                function = self.parse_function(line, 0)
                module.functions[function.name] = function
            elif line.code.startswith("@"):
                heading = self.take()
                name, _, parameters = self.parse_heading(heading)
                body = [inner.code for inner in self.under(heading)]
                module.primfuncs[name] = summarise(without_devices(name, module.devices), parameters, body)
            elif line.code.startswith("I.module_global_infos"):
                module.devices = [kind for part in line.code.split("I.vdevice(")[1:] if (kind := target_kind(part))]
            elif not line.code.startswith("I."):
                parse(line.code.partition(" = ")[2] or line.code)  # an external function is declared so
        if not module.functions:
            raise self.given.error("the module has no `@R.function`; the file may be truncated", self.last.offset)
        return module

    def parse_heading(self, line: Line) -> tuple[str, set[str], dict[str, Type]]:
        # Type parameters are cut out, as Python reads them only from 3.12.
        found = _HEADING.match(line.code)
        if not found:
            raise SyntaxError("expected `def NAME(...):` after the decorator")
        if found[3] not in self.headings:  # most kernels and fused functions share theirs with others
            given = parse(f"def f{found[3]}: pass", "exec")[0].args.args
            self.headings[found[3]] = {
                each.arg: type_of(each.annotation) if each.annotation else UNTYPED for each in given
            }
        return found[1], set(re.findall(r"\w+", found[2] or "")), self.headings[found[3]]

    def parse_function(self, decorator: Line, depth: int) -> Function:
        heading = self.take()
        name, symbols, parameters = self.parse_heading(heading)
        function = Function(name, heading.offset, "private=True" in decorator.code, parameters, symbols)
        self.keep(depth, f"def {name}({', '.join(parameters)}):")
        function.body = self.parse_block(heading, function, depth + 1)
        if function.result is None:
            raise self.given.error(f"function {name} has no `return`; the file is truncated", self.last.offset)
        return function

    def parse_block(self, heading: Line, function: Function, depth: int) -> list[Statement]:
        body: list[Statement] = []
        for line in self.under(heading):
            code = line.code
            function.size += 1
            if code.startswith("@R.function"):
                inner = self.parse_function(line, depth)
                self.local[inner.name] = inner
                body.append(inner)
            elif code.startswith("R.func_attr("):
                function.attrs.update(self.parse_attrs(code, depth))
            elif code.startswith(("return ", "return(")):
                function.result = self.parse_binding(
                    line, "", None, code[6:].lstrip(), function, self.keep(depth, code)
                )
            elif code.startswith("if ") and code.endswith(":"):
                body.append(self.parse_branch(line, function, depth))
            elif found := _BINDING.match(code):
                name, annotation, value = found.groups()
                if name != "cls" and value != "Module":
                    at = self.keep(depth, f"{name} = {value}")
                    body.append(self.parse_binding(line, name, annotation, value, function, at))
            elif not code.startswith(_FILLER) and code != "with R.dataflow():":
                body.append(self.parse_binding(line, "", None, code, function, self.keep(depth, code)))
        return body

    def parse_attrs(self, code: str, depth: int) -> dict[str, str]:
        """Those that are strings or numbers."""
        call = parse(code)
        table = call.args[0] if isinstance(call, ast.Call) and call.args else None
        if not isinstance(table, ast.Dict):
            raise SyntaxError("expected a dictionary of attributes")
        pairs = ((key, value) for key, value in zip(table.keys, table.values, strict=True) if key)
        shown = {literal(key): text for key, value in pairs if (text := literal(value))[0] not in "[?"}
        self.keep(depth, f"R.func_attr({{{', '.join(f'{key}: {text}' for key, text in shown.items())}}})")
        return {key.strip('"'): text.strip('"') for key, text in shown.items()}

    def parse_branch(self, line: Line, function: Function, depth: int) -> Branch:
        condition = self.parse_binding(line, "", None, line.code[3:-1], function, self.keep(depth, line.code))
        then = self.parse_block(line, function, depth + 1)
        otherwise = self.take()
        if otherwise.code != "else:":
            raise SyntaxError("expected the `else:` that every Relax `if` has")
        self.keep(depth, otherwise.code)
        return Branch(condition, (then, self.parse_block(otherwise, function, depth + 1)))

    def parse_binding(
        self, line: Line, name: str, annotation: str | None, code: str, function: Function, at: int
    ) -> Binding:
        declared = None
        if annotation and (declared := self.types.get(annotation)) is None:
            declared = self.types[annotation] = type_of(parse(annotation))
        value = read_expression(code)
        if isinstance(value, CallExpression) and value.callee.startswith("R."):
            function.operators += 1
        elif isinstance(value, CallExpression):
            function.callees.append(self.local.get(value.callee) or value.callee.rpartition(".")[2])
        return Binding(name, value, declared, at, line.offset)

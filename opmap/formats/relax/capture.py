"""Finding one module among log lines and metadata, and cutting it into logical lines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from opmap.inputs import Input
from opmap.wording import count

_DECORATOR = re.compile(r"@(?:(?:I|tvm\.script|ir)\.ir_module|R\.function)(?:\(.*\))?[ \t]*$", re.MULTILINE)
_DEFINITION = re.compile(r"\b(?:class|def) \w")
_STRING_OR_COMMENT = re.compile(r"""("(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?)|#.*""")
_TVM_LOG = re.compile(r"\[\d\d:\d\d:\d\d\] ")
_MOST_LISTED = 20


class Line(NamedTuple):
    """A statement or a block's heading, without comments. `offset` is where `code` starts in the file."""

    indent: int
    code: str
    offset: int


class _Start(NamedTuple):
    offset: int  # of the decorator
    margin: int  # the width of what stands before the code on each line, such as a time stamp


def module_lines(given: Input) -> Iterator[Line]:
    starts = list(_starts(given))
    if not starts:
        raise given.error("holds no TVMScript: no class follows `@I.ir_module`, and no function `@R.function`")
    if given.module is None and len(starts) == 1:
        return _logical_lines(given, starts[0])
    if given.module is None or not 1 <= given.module <= len(starts):
        listed = [_describe(given, number, start) for number, start in enumerate(starts[:_MOST_LISTED], 1)]
        raise given.several_modules(len(starts), listed)
    return _logical_lines(given, starts[given.module - 1])


def _starts(given: Input) -> Iterator[_Start]:
    """Each module, and each function that was printed on its own."""
    text, at, column = given.text, 0, None
    while (at := text.find("@", at)) >= 0:
        if found := _DECORATOR.match(text, at):
            own = at - text.rfind("\n", 0, at) - 1
            following = _DEFINITION.search(text, found.end(), found.end() + 1000)
            if following and (column is None or own <= column or "ir_module" in found[0]):
                column = following.start() - text.rfind("\n", 0, following.start()) - 1
                yield _Start(at, column)
        at += 1


def _describe(given: Input, number: int, start: _Start) -> str:
    codes = [code for _, code, _ in _physical_lines(given.text, start)]
    marks = {"function": "@R.function", "region": '"Codegen":', "PrimFunc": "@T.prim_func"}
    counts = [count(sum(mark in code for code in codes), noun) for noun, mark in marks.items()]
    line = given.text.count("\n", 0, start.offset) + 1
    return f"{number}: line {line}, {', '.join(counts)}"


def _physical_lines(text: str, start: _Start) -> Iterator[Line]:
    """The decorator, the definition's heading and all that is indented under it."""
    at, margin, headings = start.offset, 0, 2
    while at < len(text):
        end = text.find("\n", at)
        end = len(text) if end < 0 else end
        whole = text[at + margin : end]
        code = whole.lstrip()
        indent = len(whole) - len(code)
        if code and code[0] != "#" and not (code[0] == "[" and _TVM_LOG.match(code)):
            if not indent and code[0] != ")" and (headings := headings - 1) < 0:
                return
            yield Line(indent, code.rstrip(), at + margin + indent)
        at, margin = end + 1, start.margin


def _logical_lines(given: Input, start: _Start) -> Iterator[Line]:
    wrapped: list[Line] = []
    depth = 0
    for line in _physical_lines(given.text, start):
        if "#" in line.code:
            line = line._replace(code=_STRING_OR_COMMENT.sub(r"\1", line.code).rstrip())
        if opened := _opened(line.code):
            opened = _opened(_STRING_OR_COMMENT.sub("", line.code))
        depth += opened
        if depth > 0:
            wrapped.append(line)
            continue
        if wrapped:
            line = wrapped[0]._replace(code=" ".join([part.code for part in (*wrapped, line)]))
            wrapped = []
        depth = 0
        yield line
    if wrapped:
        raise given.error("a bracket of this statement is never closed; the file is truncated", wrapped[0].offset)


def _opened(code: str) -> int:
    return code.count("(") + code.count("[") + code.count("{") - code.count(")") - code.count("]") - code.count("}")

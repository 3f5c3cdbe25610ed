"""The grammar of Relay's printer, which writes names that TVM's own parser rejects."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from opmap import limits
from opmap.errors import OpmapError
from opmap.formats.relay.syntax import Function, Kind, Statement
from opmap.formats.relay.text import STRING, Text


def _bracketed(depth: int) -> str:
    inner = f"{STRING}|{_bracketed(depth - 1)}" if depth else STRING
    return rf'[(\[{{][^()\[\]{{}}"]*(?:(?:{inner})[^()\[\]{{}}"]*)*[)\]}}]'


# Text up to the next comma, equals sign or closing bracket of its own level: a type, or an attribute's value.
_ITEM = rf'[^,;=()\[\]{{}}"]*(?:(?:{STRING}|{_bracketed(8)})[^,;=()\[\]{{}}"]*)*'
_VARIABLE = r"%[^\s,(){}=;:^]+(?:(?:;(?=[^\s%})])|:(?![\s(=]|Tensor\[))[^\s,(){}=;:^]*)*"
_DECLARED = re.compile(rf"\s*({_VARIABLE})(?:\s*\{{((?:[^{{}}]|\{{[^{{}}]*\}})*)\}})?(?:\s*:({_ITEM}))?")
_ATTRIBUTE = re.compile(rf"\s*([A-Za-z_][\w.]*)\s*=(?![=>])({_ITEM}),?")
_BINDER = re.compile(rf"\s*({_VARIABLE})\s*=(?![=>])")
_ATOM = re.compile(rf"\s*({_VARIABLE}|@[^\s,(){{}};]+|meta\[[\w.]+\]\[\d+\]|-?\d[\w.]*(?:[+-]\w+)?|-?[A-Za-z_][\w.]*)")
_KEYWORD = re.compile(r"\s*(let|free_var|fn|if|match)\b(?!\.)\??")
_OPENING = re.compile(r"\s*(?:def\s+@[^\s(\[]+\s*)?(?:\[[^\]]*\]\s*)?\(")
_CLOSING = re.compile(r"\s*\)(?:\s*->[^{};]*)?\s*\{")
_PATTERN = re.compile(r"\s*([^={};]+)=>")
_INDEX = re.compile(r"\.(\d{1,9})")
_NEXT = re.compile(r"\s*(:=|else\b|\S?)")
# Nearly every line that the printer writes: a call, a tuple or a projection, of atoms alone.
_PLAIN = re.compile(
    r'\s*(?:(%\d+) = )?(?:([%@]?[\w.]*)\(((?:[^\s,(){}=;"^]+(?:, |(?=\))))*)(\w+=.*)?\)'
    r"|(%\d+)\.(\d{1,9}))(?:(;)|(?=\n *\}))"
)
_WRAP = re.compile(r"(?<=[(\[{])\s*\n\s*|\s*\n\s*(?=[)\]},])|(\s*\n\s*)|(?<=Target\()id=\w+,\s*")
_NO_ATTRS: Mapping[str, str] = {}


def _tidy(text: str) -> str:
    """On one line, and without a target's address, which varies by run."""
    if "\n" in text or "Target(" in text:
        text = _WRAP.sub(lambda found: " " if found[1] else "", re.sub(r"[^\S\n]+", " ", text))
    return text.strip()


@lru_cache(4096)
def _attributes(text: str) -> tuple[Mapping[str, str], str] | None:
    """`name=value, ...` as a mapping and as tidy text; None if it is something else."""
    attrs, position = {}, 0
    while found := _ATTRIBUTE.match(text, position):
        attrs[found[1]], position = _tidy(found[2]), found.end()
    return (attrs, ", ".join(f"{key}={value}" for key, value in attrs.items())) if position == len(text) else None


class Parser:
    """Parses one function at a time, and gathers the module's text in `lines`."""

    def __init__(self, text: Text) -> None:
        self.lines: list[str] = []
        self._text, self._code = text, text.code
        self._position = self._depth = 0
        self._owner, self._indent = "", ""
        self._words: dict[str, int] = {}

    def parse_definition(self, name: str, offset: int) -> Function:
        """The global function `name`; without a name, a bare function or expression, which is `main`."""
        self._position, self._owner = offset, name[1:] or "main"
        self._words.clear()
        if name:
            return self._function("", "return")
        keyword = _KEYWORD.match(self._code, offset)
        if keyword and keyword[1] == "fn":
            self._position = keyword.end()
            return self._function("fn ", "return")
        function = Function(self._owner, offset)
        self._statements(function.body, "return")
        function.lines = range(len(self.lines))
        return function

    def _function(self, start: str, word: str) -> Function:
        code, function = self._code, Function(self._owner, self._position)
        self._require(_OPENING, "a parameter list")
        while found := _DECLARED.match(code, self._position):
            function.parameters.append((found[1], found[3] or "", found[2]))
            self._position = found.end() + code.startswith(",", found.end())
        attrs = {}
        while found := _ATTRIBUTE.match(code, self._position):
            attrs[found[1]], self._position = found[2].strip(), found.end()
        function.attrs = attrs
        self._require(_CLOSING, "a parameter, or `) {`")
        self._emit(start + _tidy(code[function.offset : self._position]))
        self._block(function, word)
        self._emit("}")
        return function

    def _block(self, function: Function, word: str) -> None:
        """The statements after an opening brace, and the closing brace."""
        first, indent = len(self.lines), self._indent
        self._descend()
        self._indent += "  "
        self._statements(function.body, word)
        self._expect("}")
        self._depth, self._indent = self._depth - 1, indent
        function.lines = range(first, len(self.lines))

    def _statements(self, body: list[Statement], word: str) -> None:
        """Up to and including the one that gives the result, which is called `word` for lack of a name."""
        code, comments, lines, indent = self._code, self._text.comments, self.lines, self._indent
        while True:
            plain = _PLAIN.match(code, self._position)
            if plain:
                name, op, operands, attributes, whole, index, semicolon = plain.groups()
                attrs, shown = (_attributes(attributes) or (None, "")) if attributes else (_NO_ATTRS, "")
            if not plain or attrs is None or bool(name) != bool(semicolon):
                if self._statement(body, word):
                    return
                continue
            self._position = end = plain.end()
            comment, bound = comments.get(end - 1 if name else end), name or self._unique(word)
            if whole:
                statement = Statement(bound, "projection", index, (whole,), attrs, comment, end - 1, len(lines))
                shown = f"{whole}.{index}"
            else:
                atoms = operands.removesuffix(", ").split(", ") if operands else []
                kind: Kind = "call" if op else "atom" if len(atoms) == 1 else "tuple"
                statement = Statement(bound, kind, op, atoms, attrs, comment, end - 1, len(lines))
                shown = f"{op}({operands}{shown})"
            body.append(statement)
            lines.append(f"{indent}{name} = {shown}" if name else indent + shown)
            if not name:
                return

    def _statement(self, body: list[Statement], word: str) -> bool:
        """Any statement, however it is laid out. True if it was the last of its block."""
        keyword = _KEYWORD.match(self._code, self._position)
        if keyword and keyword[1] in ("let", "free_var"):
            self._position = keyword.end()
            declared = self._require(_DECLARED, "a variable")
            if keyword[1] == "free_var":
                self._add(body, declared[1], "free", declared[3] or "", (), f"free_var {declared[1]}")
                self._take(";")
                return False
            self._expect("=")
            self._expression(body, declared[1], f"let {declared[1]} = ")
        elif binder := _BINDER.match(self._code, self._position):
            self._position = binder.end()
            self._expression(body, binder[1], f"{binder[1]} = ")
        else:
            self._expression(body, self._unique(word), "")
            return not self._take(";") or self._peek() in ("}", ")", "")
        self._expect(";")
        return False

    def _operand(self, body: list[Statement]) -> str:
        """An atom. An expression that stands in its place gets a statement and a line of its own."""
        start, atom = self._position, _ATOM.match(self._code, self._position)
        if atom and not _KEYWORD.match(self._code, start):
            self._position = atom.end()
            if self._peek() not in ("(", ".", "^"):
                return atom[1]
        self._position, name = start, self._unique("inner")
        self._expression(body, name, f"{name} = ")
        return name

    def _expression(self, body: list[Statement], name: str, start: str) -> None:
        """Add the statements that bind `name` to the next expression. Its line begins with `start`."""
        self._descend()
        keyword = _KEYWORD.match(self._code, self._position)
        if keyword and keyword[1] in ("fn", "if", "match"):
            self._position = keyword.end()
            if keyword[1] == "fn":
                line, function = len(self.lines), self._function(f"{start}fn ", "result")
                body.append(Statement(name, "function", "", (), _NO_ATTRS, None, function.offset, line, [function]))
            else:
                self._branch(body, name, start, keyword[1])
        elif self._take("("):
            self._parenthesised(body, name, start)
        else:
            atom = self._require(_ATOM, "an expression")[1]
            if self._peek() == "(":
                self._call(body, name, start, atom)
            else:
                self._add(body, name, "atom", "", (atom,), start + atom)
        while self._peek() in ("(", ".", "^"):
            self._suffix(body, name, start)
        self._depth -= 1

    def _suffix(self, body: list[Statement], name: str, start: str) -> None:
        """A call, projection or dereference of the value so far, which gives up its name to it."""
        inner = body[-1]
        inner.name = self._unique("inner")
        self.lines[inner.line] = f"{self._indent}{inner.name} = {self.lines[inner.line].lstrip().removeprefix(start)}"
        if self._peek() == "(":
            self._call(body, name, start, inner.name)
        elif self._take("^"):
            self._add(body, name, "call", "ref_read", (inner.name,), f"{start}{inner.name}^")
        else:
            index = self._require(_INDEX, "a tuple index")[1]
            self._add(body, name, "projection", index, (inner.name,), f"{start}{inner.name}.{index}")

    def _call(self, body: list[Statement], name: str, start: str, callee: str) -> None:
        self._expect("(")
        atoms: list[str] = []
        while self._peek() != ")" and not _ATTRIBUTE.match(self._code, self._position):
            atoms.append(self._operand(body))
            if not self._take(","):
                break
        first = self._position
        while found := _ATTRIBUTE.match(self._code, self._position):
            self._position = found.end()
        attrs, shown = _attributes(self._code[first : self._position]) or (_NO_ATTRS, "")
        self._expect(")")
        self._add(
            body, name, "call", callee, atoms, f"{start}{callee}({', '.join(filter(None, [*atoms, shown]))})", attrs
        )

    def _parenthesised(self, body: list[Statement], name: str, start: str) -> None:
        """A tuple, an assignment to a reference, or a scope of `let`s."""
        keyword = _KEYWORD.match(self._code, self._position)
        if _BINDER.match(self._code, self._position) or (keyword and keyword[1] in ("let", "free_var")):
            self._statements(body, "inner")
            self._expect(")")
            self._add(body, name, "atom", "", (body[-1].name,), start + body[-1].name)
            return
        atoms: list[str] = []
        comma = True
        while comma and self._peek() != ")":
            atoms.append(self._operand(body))
            comma = self._take(",")
        if len(atoms) == 1 and self._take(":="):
            atoms.append(self._operand(body))
            self._expect(")")
            self._add(body, name, "call", "ref_write", atoms, f"{start}({' := '.join(atoms)})")
            return
        self._expect(")")
        shown = f"{start}({', '.join(atoms)}{',' if comma and len(atoms) == 1 else ''})"
        self._add(body, name, "atom" if len(atoms) == 1 and not comma else "tuple", "", atoms, shown)

    def _branch(self, body: list[Statement], name: str, start: str, keyword: str) -> None:
        self._expect("(")
        subject = self._operand(body)
        self._expect(")")
        self._expect("{")
        offset, line = self._position, len(self.lines)
        self._emit(f"{start}{keyword} ({subject}) {{")
        arms: list[Function] = []
        if keyword == "if":
            arms = [Function(self._owner, offset), Function(self._owner, offset)]
            self._block(arms[0], "then")
            self._expect("else")
            self._emit("} else {")
            if self._take("{"):
                self._block(arms[1], "else")
            else:
                self._expression(arms[1].body, self._unique("else"), "")
        while keyword == "match" and not self._take("}"):
            pattern = _tidy(self._require(_PATTERN, "a pattern and `=>`")[1])
            arms.append(
                Function(self._owner, offset, parameters=[(v, "", None) for v in re.findall(_VARIABLE, pattern)])
            )
            self._emit(f"{pattern} =>")
            if self._take("{"):
                self._block(arms[-1], "case")
            else:
                self._expression(arms[-1].body, self._unique("case"), "  ")
            self._take(",")
        self._emit("}")
        body.append(Statement(name, "branch", keyword, (subject,), _NO_ATTRS, None, offset, line, arms))

    def _add(
        self,
        body: list[Statement],
        name: str,
        kind: Kind,
        op: str,
        atoms: Sequence[str],
        shown: str,
        attrs: Mapping[str, str] = _NO_ATTRS,
    ) -> None:
        comments = self._text.comments.get(self._position)
        body.append(Statement(name, kind, op, atoms, attrs, comments, self._position - 1, len(self.lines)))
        self._emit(shown)

    def _emit(self, line: str) -> None:
        self.lines.append(self._indent + line)

    def _unique(self, word: str) -> str:
        self._words[word] = number = self._words.get(word, 0) + 1
        return word if number == 1 else f"{word}#{number}"

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > limits.NESTING:
            raise self._text.error(f"nested deeper than the limit of {limits.NESTING} levels", self._position)

    def _peek(self) -> str:
        found = _NEXT.match(self._code, self._position)
        return found[1] if found else ""

    def _take(self, token: str) -> bool:
        found = _NEXT.match(self._code, self._position)
        if not found or found[1] != token:
            return False
        self._position = found.end()
        return True

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise self._unexpected(f"`{token}`")

    def _require(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        found = pattern.match(self._code, self._position)
        if not found:
            raise self._unexpected(what)
        self._position = found.end()
        return found

    def _unexpected(self, wanted: str) -> OpmapError:
        rest = self._code[self._position :].lstrip()
        if "\n" not in rest and not rest.endswith("}"):
            return self._text.error(f"the text ends inside @{self._owner}; the file is truncated", len(self._code))
        found = rest[:30].partition("\n")[0]
        return self._text.error(f"expected {wanted}, but found `{found}`", len(self._code) - len(rest))

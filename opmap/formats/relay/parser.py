"""The grammar of Relay's printer."""

import re
from collections.abc import Mapping, Sequence

from opmap.formats.relay.scanner import (
    ATOM,
    ATTRIBUTE,
    BINDER,
    CLOSING,
    DECLARED,
    INDEX,
    KEYWORD,
    NO_ATTRS,
    OPENING,
    PATTERN,
    PLAIN,
    VARIABLE,
    Scanner,
    parse_attributes,
    tidy,
)
from opmap.formats.relay.syntax import Function, Kind, Statement
from opmap.formats.relay.text import Text


class Parser(Scanner):
    """Parses one function at a time, and gathers the module's text in `lines`."""

    def __init__(self, text: Text) -> None:
        super().__init__(text)
        self.lines: list[str] = []
        self._indent = ""
        self._words: dict[str, int] = {}

    def parse_definition(self, name: str, offset: int) -> Function:
        """The global function `name`; without a name, a bare function or expression, which is `main`."""
        self._position, self._owner = offset, name[1:] or "main"
        self._words.clear()
        if name:
            return self._function("", "return")
        keyword = KEYWORD.match(self._code, offset)
        if keyword and keyword[1] == "fn":
            self._position = keyword.end()
            return self._function("fn ", "return")
        function = Function(self._owner, offset)
        self._statements(function.body, "return")
        function.lines = range(len(self.lines))
        return function

    def _function(self, start: str, word: str) -> Function:
        code, function = self._code, Function(self._owner, self._position)
        self._require(OPENING, "a parameter list")
        while found := DECLARED.match(code, self._position):
            function.parameters.append((found[1], found[3] or "", found[2]))
            self._position = found.end() + code.startswith(",", found.end())
        attrs = {}
        while found := ATTRIBUTE.match(code, self._position):
            attrs[found[1]], self._position = found[2].strip(), found.end()
        function.attrs = attrs
        self._require(CLOSING, "a parameter, or `) {`")
        self._emit(start + tidy(code[function.offset : self._position]))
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
            plain = PLAIN.match(code, self._position)
            if plain:
                name, op, operands, attributes, whole, index, semicolon = plain.groups()
                attrs, shown = (parse_attributes(attributes) or (None, "")) if attributes else (NO_ATTRS, "")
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
        keyword = KEYWORD.match(self._code, self._position)
        if keyword and keyword[1] in ("let", "free_var"):
            self._position = keyword.end()
            declared = self._require(DECLARED, "a variable")
            if keyword[1] == "free_var":
                self._add(body, declared[1], "free", declared[3] or "", (), f"free_var {declared[1]}")
                self._take(";")
                return False
            self._expect("=")
            self._expression(body, declared[1], f"let {declared[1]} = ")
        elif binder := BINDER.match(self._code, self._position):
            self._position = binder.end()
            self._expression(body, binder[1], f"{binder[1]} = ")
        else:
            self._expression(body, self._unique(word), "")
            return not self._take(";") or self._peek() in ("}", ")", "")
        self._expect(";")
        return False

    def _operand(self, body: list[Statement]) -> str:
        """An atom. An expression that stands in its place gets a statement and a line of its own."""
        start, atom = self._position, ATOM.match(self._code, self._position)
        if atom and not KEYWORD.match(self._code, start):
            self._position = atom.end()
            if self._peek() not in ("(", ".", "^"):
                return atom[1]
        self._position, name = start, self._unique("inner")
        self._expression(body, name, f"{name} = ")
        return name

    def _expression(self, body: list[Statement], name: str, start: str) -> None:
        """Add the statements that bind `name` to the next expression. Its line begins with `start`."""
        self._descend()
        keyword = KEYWORD.match(self._code, self._position)
        if keyword and keyword[1] in ("fn", "if", "match"):
            self._position = keyword.end()
            if keyword[1] == "fn":
                line, function = len(self.lines), self._function(f"{start}fn ", "result")
                body.append(Statement(name, "function", "", (), NO_ATTRS, None, function.offset, line, [function]))
            else:
                self._branch(body, name, start, keyword[1])
        elif self._take("("):
            self._parenthesised(body, name, start)
        else:
            atom = self._require(ATOM, "an expression")[1]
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
            index = self._require(INDEX, "a tuple index")[1]
            self._add(body, name, "projection", index, (inner.name,), f"{start}{inner.name}.{index}")

    def _call(self, body: list[Statement], name: str, start: str, callee: str) -> None:
        self._expect("(")
        atoms: list[str] = []
        while self._peek() != ")" and not ATTRIBUTE.match(self._code, self._position):
            atoms.append(self._operand(body))
            if not self._take(","):
                break
        first = self._position
        while found := ATTRIBUTE.match(self._code, self._position):
            self._position = found.end()
        attrs, shown = parse_attributes(self._code[first : self._position]) or (NO_ATTRS, "")
        self._expect(")")
        self._add(
            body, name, "call", callee, atoms, f"{start}{callee}({', '.join(filter(None, [*atoms, shown]))})", attrs
        )

    def _parenthesised(self, body: list[Statement], name: str, start: str) -> None:
        """A tuple, an assignment to a reference, or a scope of `let`s."""
        keyword = KEYWORD.match(self._code, self._position)
        if BINDER.match(self._code, self._position) or (keyword and keyword[1] in ("let", "free_var")):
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
            pattern = tidy(self._require(PATTERN, "a pattern and `=>`")[1])
            arms.append(
                Function(self._owner, offset, parameters=[(v, "", None) for v in re.findall(VARIABLE, pattern)])
            )
            self._emit(f"{pattern} =>")
            if self._take("{"):
                self._block(arms[-1], "case")
            else:
                self._expression(arms[-1].body, self._unique("case"), "  ")
            self._take(",")
        self._emit("}")
        body.append(Statement(name, "branch", keyword, (subject,), NO_ATTRS, None, offset, line, arms))

    def _add(
        self,
        body: list[Statement],
        name: str,
        kind: Kind,
        op: str,
        atoms: Sequence[str],
        shown: str,
        attrs: Mapping[str, str] = NO_ATTRS,
    ) -> None:
        comments = self._text.comments.get(self._position)
        body.append(Statement(name, kind, op, atoms, attrs, comments, self._position - 1, len(self.lines)))
        self._emit(shown)

    def _emit(self, line: str) -> None:
        self.lines.append(self._indent + line)

    def _unique(self, word: str) -> str:
        self._words[word] = number = self._words.get(word, 0) + 1
        return word if number == 1 else f"{word}#{number}"

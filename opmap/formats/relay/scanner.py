"""The tokens of Relay's printer, which writes names that TVM's own parser rejects."""

import re
from collections.abc import Mapping
from functools import lru_cache

from opmap import limits
from opmap.errors import OpmapError
from opmap.formats.relay.text import STRING, Text


def _bracketed(depth: int) -> str:
    inner = f"{STRING}|{_bracketed(depth - 1)}" if depth else STRING
    return rf'[(\[{{][^()\[\]{{}}"]*(?:(?:{inner})[^()\[\]{{}}"]*)*[)\]}}]'


# Text up to the next comma, equals sign or closing bracket of its own level: a type, or an attribute's value.
_ITEM = rf'[^,;=()\[\]{{}}"]*(?:(?:{STRING}|{_bracketed(8)})[^,;=()\[\]{{}}"]*)*'
VARIABLE = r"%[^\s,(){}=;:^]+(?:(?:;(?=[^\s%})])|:(?![\s(=]|Tensor\[))[^\s,(){}=;:^]*)*"
DECLARED = re.compile(rf"\s*({VARIABLE})(?:\s*\{{((?:[^{{}}]|\{{[^{{}}]*\}})*)\}})?(?:\s*:({_ITEM}))?")
ATTRIBUTE = re.compile(rf"\s*([A-Za-z_][\w.]*)\s*=(?![=>])({_ITEM}),?")
BINDER = re.compile(rf"\s*({VARIABLE})\s*=(?![=>])")
ATOM = re.compile(rf"\s*({VARIABLE}|@[^\s,(){{}};]+|meta\[[\w.]+\]\[\d+\]|-?\d[\w.]*(?:[+-]\w+)?|-?[A-Za-z_][\w.]*)")
KEYWORD = re.compile(r"\s*(let|free_var|fn|if|match)\b(?!\.)\??")
OPENING = re.compile(r"\s*(?:def\s+@[^\s(\[]+\s*)?(?:\[[^\]]*\]\s*)?\(")
CLOSING = re.compile(r"\s*\)(?:\s*->[^{};]*)?\s*\{")
PATTERN = re.compile(r"\s*([^={};]+)=>")
INDEX = re.compile(r"\.(\d{1,9})")
_NEXT = re.compile(r"\s*(:=|else\b|\S?)")
# Nearly every line that the printer writes: a call, a tuple or a projection, of atoms alone.
PLAIN = re.compile(
    r'\s*(?:(%\d+) = )?(?:([%@]?[\w.]*)\(((?:[^\s,(){}=;"^]+(?:, |(?=\))))*)(\w+=.*)?\)'
    r"|(%\d+)\.(\d{1,9}))(?:(;)|(?=\n *\}))"
)
_WRAP = re.compile(r"(?<=[(\[{])\s*\n\s*|\s*\n\s*(?=[)\]},])|(\s*\n\s*)|(?<=Target\()id=\w+,\s*")
NO_ATTRS: Mapping[str, str] = {}


def tidy(text: str) -> str:
    """On one line, and without a target's address, which varies by run."""
    if "\n" in text or "Target(" in text:
        text = _WRAP.sub(lambda found: " " if found[1] else "", re.sub(r"[^\S\n]+", " ", text))
    return text.strip()


@lru_cache(4096)
def parse_attributes(text: str) -> tuple[Mapping[str, str], str] | None:
    """`name=value, ...` as a mapping and as tidy text; None if it is something else."""
    attrs, position = {}, 0
    while found := ATTRIBUTE.match(text, position):
        attrs[found[1]], position = tidy(found[2]), found.end()
    return (attrs, ", ".join(f"{key}={value}" for key, value in attrs.items())) if position == len(text) else None


class Scanner:
    """A position in a module's code. `_owner` is the global function that it lies in."""

    def __init__(self, text: Text) -> None:
        self._text, self._code = text, text.code
        self._position = self._depth = 0
        self._owner = ""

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

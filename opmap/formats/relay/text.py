"""Relay text with its comments set aside, and the types and layer names that they hold."""

import re
from functools import lru_cache
from itertools import accumulate

from opmap.errors import OpmapError
from opmap.graph import TensorType
from opmap.inputs import Input

STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
# `build/*.o` in a log line opens no comment.
_BLOCK = r"/\*(?:(?=\s)|(?<![\w/.]/\*))[^*]*(?:\*(?!/)[^*]*)*(?:\*/)?"
_BLOCKS = re.compile(rf"({_BLOCK}(?:\s*{_BLOCK})*)")
_LINE_COMMENT = re.compile(rf"{STRING}|{_BLOCK}|((?<![^\s;,{{}})])(?://|#(?!\[)).*)")
_CONSTANT = re.compile(r"(meta\[relay\.Constant\]\[\d+\])\s*/\*\s*(?:ty=)?(Tensor\[[^\]]*\])")
_TENSOR = re.compile(r"Tensor\[\s*\(([^()]*)\),\s*(\w+)\s*\]|(bool|(?:u?int|b?float)\d+)")
_TYPE_START = re.compile(r"ty=|Tensor\[|\((?:Tensor\[|\))|fn \(|(?:bool|(?:u?int|b?float)\d+)(?: |$)")
_SPAN_POSITION = re.compile(r":\d+:\d+$")
_PYTORCH_SCOPE = re.compile(r"[A-Za-z_]\w*(?:\.\w+)+")
_LITERAL = re.compile(r"-?(?:inf|nan|[\d.]+(?:e[+-]?\d+)?)(?:([fiu])(\d*))?")


class Text:
    """Part of a file. Offsets are into `code`, and `comments` holds what was taken out at each."""

    def __init__(self, given: Input, start: int, end: int) -> None:
        self._given, self._start = given, start
        text = given.text[start:end]
        if "//" in text or text.count("#") > text.count("#["):
            text = _LINE_COMMENT.sub(lambda found: " " * len(found[1]) if found[1] else found[0], text)
        self._text = text
        pieces = _BLOCKS.split(text)
        kept = list(map(str.rstrip, pieces[::2]))
        self.code = "".join(kept)
        self.comments = dict(zip(accumulate(map(len, kept)), pieces[1::2], strict=False))

    def constant_types(self) -> dict[str, str]:
        """Constants are numbered per module, so this holds for a text of one module only."""
        return dict(_CONSTANT.findall(self._text))

    def file_offset(self, offset: int) -> int:
        passed = 0
        for index, piece in enumerate(_BLOCKS.split(self._text)):
            kept = 0 if index % 2 else len(piece.rstrip())
            if offset < kept:
                return self._start + passed + offset
            passed, offset = passed + len(piece), offset - kept
        return self._start + len(self._text.rstrip())

    def error(self, cause: str, offset: int) -> OpmapError:
        return self._given.error(cause, self.file_offset(offset))


@lru_cache(4096)
def parse_type(text: str) -> TensorType | None:
    """None for a tuple, a function or anything else that is not one tensor."""
    found = _TENSOR.fullmatch(text.strip())
    if not found or found[3]:
        return TensorType(found[3], ()) if found else None
    sizes = [size.strip().removesuffix("i64") for size in found[1].split(",") if size.strip()]
    return TensorType(found[2], tuple(int(size) if size.isdecimal() and len(size) < 19 else None for size in sizes))


@lru_cache(4096)
def parse_comments(comments: str) -> tuple[TensorType | None, str | None]:
    """The type and the layer name after an expression."""
    found_type, name = None, None
    for comment in comments.split("*/"):
        comment = " ".join(comment.split()).removeprefix("/*").strip()
        described, is_span, span = f" {comment}".partition(" span=")
        if _TYPE_START.match(comment):
            found_type = parse_type(described.strip().removeprefix("ty="))
        elif comment and not is_span:  # up to TVM 0.8, a span is a comment of its own
            name = name or comment
        if is_span:
            name = _SPAN_POSITION.sub("", span)
    return found_type, name if name != "from_string" else None  # TVM's parser gives every span this name


@lru_cache(4096)
def module_path(name: str | None) -> tuple[str, ...]:
    """With `preserve_pytorch_scopes`, a span names the module that made the call: `encoder.layer.3.output`."""
    return tuple(name.split(".")) if name and _PYTORCH_SCOPE.fullmatch(name) else ()


def literal_type(text: str) -> TensorType | None:
    """The type of a scalar such as `1f`, `2f16`, `3i64` or `True`."""
    if text in ("True", "False"):
        return TensorType("bool", ())
    found = _LITERAL.fullmatch(text)
    return TensorType({"f": "float", "u": "uint"}.get(found[1], "int") + (found[2] or "32"), ()) if found else None

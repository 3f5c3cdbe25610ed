"""Relax, as `mod.script()` prints it in TVM 0.25 to 0.27. The text is parsed, and never run."""

import re

from opmap import limits
from opmap.formats.captures import check_operator_count, without_line_prefix
from opmap.formats.relax.capture import module_lines
from opmap.formats.relax.inlining import Inliner
from opmap.formats.relax.statements import parse_module
from opmap.graph import Graph
from opmap.inputs import Input

_HEADING = re.compile(r"@(?:I\.ir_module|R\.function)")
_OPERATOR = re.compile(r" = R\.(?!match_cast|const|shape\()[\w.]+\(")


def read(given: Input) -> Graph:
    given = without_line_prefix(given, _HEADING)
    check_operator_count(given, _OPERATOR)
    try:
        return Inliner(parse_module(given, module_lines(given)), given).inline_all()
    except RecursionError as error:
        raise given.error(f"nested deeper than the limit of {limits.NESTING} levels") from error

"""Relax, as `mod.script()` prints it in TVM 0.25 to 0.27. The text is parsed, and never run."""

from opmap import limits
from opmap.formats.relax.capture import module_lines
from opmap.formats.relax.inlining import Inliner
from opmap.formats.relax.statements import parse_module
from opmap.graph import Graph
from opmap.inputs import Input


def read(given: Input) -> Graph:
    try:
        return Inliner(parse_module(given, module_lines(given)), given).inline_all()
    except RecursionError as error:
        raise given.error(f"nested deeper than the limit of {limits.NESTING} levels") from error

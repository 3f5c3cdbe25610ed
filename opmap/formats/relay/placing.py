"""Where a call runs, as its callee's attributes tell."""

import re

from opmap.formats.relay.syntax import Function
from opmap.graph import HOST, ON_HOST, Graph, Placement

_REGION_NAME = re.compile(r"(?:tvmgen_[^_]+_)*(.+?)(?:_main)?_\d+")


class Placer:
    """Numbers each call site of a composite or kernel as a group of its own, and counts the calls of each region."""

    def __init__(self, graph: Graph, global_functions: set[Function]) -> None:
        self.sites: list[int] = []  # the lines of the calls that are being inlined
        self.region_calls: dict[str | None, int] = {None: 0}  # the number of each region's latest call
        self._groups, self._globals = graph.call_sites, global_functions
        self._unnamed: dict[Function, int] = {}

    def place(self, function: Function, outer: Placement) -> Placement:
        """The outermost region and the outermost composite count."""
        if not (attrs := function.attrs):
            return outer
        target, composite = attrs.get("Compiler", "").strip('"'), attrs.get("Composite", "").strip('"')
        if not target and attrs.get("Extern", "0") not in ("0", "False"):
            target = _former_compiler(function)
        if target not in ("", "default") and outer.region is None:
            region = attrs.get("global_symbol", "").strip('"') or function.owner
            if "global_symbol" not in attrs and function not in self._globals:
                region = f"{target}#{self._unnamed.setdefault(function, len(self._unnamed))}"
            self.region_calls[region] = self.region_calls.get(region, -1) + 1
            outer = Placement(target, region, None, None)
        if composite and outer.composite is None:
            return Placement(outer.target, outer.region, composite, self._group())
        if outer == ON_HOST and attrs.get("Primitive", "0") != "0":
            return Placement(HOST, None, None, self._group())
        return outer

    def _group(self) -> int:
        self._groups[group := len(self._groups)] = tuple(self.sites)
        return group


def _former_compiler(function: Function) -> str:
    """MarkCompilerFunctionsAsExtern erases `Compiler`. A composite's name keeps it best, as it is not mangled."""
    for statement in function.walk():
        for block in statement.blocks:
            prefix, dot, _ = block.attrs.get("Composite", "").strip('"').partition(".")
            if dot:
                return prefix
    return named[1] if (named := _REGION_NAME.fullmatch(function.owner)) else "extern"

"""Where a call runs, as its callee's attributes or name tell."""

from itertools import count

from opmap.formats.relax import names
from opmap.formats.relax.statements import Function, Module
from opmap.formats.relax.values import type_constants
from opmap.graph import HOST, ON_HOST, Graph, KernelInfo, Kind, Node, Placement
from opmap.inputs import Input


class Placer:
    """Numbers each call site of a composite or kernel as a group of its own, and counts the calls of each region."""

    def __init__(self, module: Module, given: Input, graph: Graph) -> None:
        self.module, self.given, self.call_sites = module, given, graph.call_sites
        self.groups = count()
        self.sites: list[int] = []  # the lines of the calls that are being inlined
        self.region_calls: dict[str | None, int] = {None: 0}  # the number of each region's latest call

    def place(self, function: Function, outer: Placement) -> Placement:
        attrs = function.attrs
        if "Codegen" in attrs and outer.region is None:
            return self.region(attrs["Codegen"], attrs.get("global_symbol", function.name))
        if outer.composite is None and "Composite" in attrs:
            prefix, dot, _ = attrs["Composite"].partition(".")
            target = prefix if dot and outer.region is None else outer.target
            return Placement(target, outer.region, attrs["Composite"], self.group())
        if outer == ON_HOST and attrs.get("Primitive") in ("True", "1"):
            return Placement(HOST, None, function.name, self.group())
        return outer

    def region(self, target: str, name: str) -> Placement:
        self.region_calls[name] = self.region_calls.get(name, -1) + 1
        return Placement(target, name, None, None)

    def group(self) -> int:
        self.call_sites[group := next(self.groups)] = tuple(self.sites)
        return group

    def attach(self, node: Node, kernel: str, offset: int) -> None:
        """Make a node the call of a PrimFunc, of an external code generator's function or of a packed function."""
        kind: Kind = "opaque"
        if "call_tir" in node.op:
            name = kernel.rpartition(".")[2]
            if name not in self.module.primfuncs and self.module.whole:
                raise self.given.error(f"the module has no function {name}; the file is truncated", offset)
            types, node.kernel = self.module.primfuncs.get(name) or ([], KernelInfo(name))
            type_constants([*node.operands], types)
            if node.placement == ON_HOST:
                node.placement = Placement(HOST, None, name, next(self.groups))
        elif external := names.external(kernel):
            name, node.kernel = kernel, KernelInfo(external.label)
            node.placement = self.region(external.target, name)
        else:
            kind, name, node.kernel = "operator", node.op, KernelInfo(kernel)
        if self.given.role == "source":  # where a front end wrote the kernel, its call is one of the model's operators
            kind, name = "operator", node.op
        node.kind, node.op, node.attrs = kind, name, {"func": f'"{kernel.removeprefix("cls.")}"', **node.attrs}

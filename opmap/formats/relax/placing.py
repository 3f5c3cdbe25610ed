"""Where a call runs, as its callee's attributes or name tell."""

from itertools import count

from opmap.formats.relax import names
from opmap.formats.relax.statements import Function, Module
from opmap.formats.relax.values import type_constants
from opmap.graph import HOST, ON_HOST, Kernel, Kind, Node, Placement
from opmap.inputs import Input


class Placer:
    """Numbers each call site of a composite or kernel as a group of its own."""

    def __init__(self, module: Module, given: Input) -> None:
        self.module, self.given = module, given
        self.groups = count()

    def place(self, function: Function, outer: Placement) -> Placement:
        attrs = function.attrs
        if "Codegen" in attrs and outer.region is None:
            return Placement(attrs["Codegen"], attrs.get("global_symbol", function.name), None, None)
        if outer.composite is None and "Composite" in attrs:
            prefix, dot, _ = attrs["Composite"].partition(".")
            target = prefix if dot and outer.region is None else outer.target
            return Placement(target, outer.region, attrs["Composite"], next(self.groups))
        if outer == ON_HOST and attrs.get("Primitive") in ("True", "1"):
            return Placement(HOST, None, function.name, next(self.groups))
        return outer

    def attach(self, node: Node, kernel: str, offset: int) -> None:
        """Make a node the call of a PrimFunc, of an external code generator's function or of a packed function."""
        kind: Kind = "opaque"
        if "call_tir" in node.op:
            name = kernel.rpartition(".")[2]
            if name not in self.module.primfuncs and self.module.whole:
                raise self.given.error(f"the module has no function {name}; the file is truncated", offset)
            types, node.kernel = self.module.primfuncs.get(name) or ([], Kernel(name))
            type_constants([*node.operands], types)
            if node.placement == ON_HOST:
                node.placement = Placement(HOST, None, name, next(self.groups))
        elif external := names.external(kernel):
            name, node.kernel = kernel, Kernel(external.label)
            node.placement = Placement(external.target, name, None, None)
        else:
            kind, name, node.kernel = "operator", node.op, Kernel(kernel)
        if self.given.role == "source":  # where a front end wrote the kernel, its call is one of the model's operators
            kind, name = "operator", node.op
        node.kind, node.op, node.attrs = kind, name, {"func": f'"{kernel.removeprefix("cls.")}"', **node.attrs}

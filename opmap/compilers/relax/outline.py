"""The data flow of a live module, with the identity of its variables, which its text does not show."""

from __future__ import annotations

from typing import Any, NamedTuple

from .record import Kind, Outline, RecordedValue

_KERNEL_CALLS = frozenset(
    f"relax.call_{name}" for name in ("tir", "tir_inplace", "tir_with_grad", "dps_packed", "pure_packed")
)
_MOST_VALUES = 4_000_000  # after inlining; twice the limit on operators

Tree = Any  # an index into the values, or a tuple of trees
Scope = dict[int, Any]  # a variable to its tree or its local function


class Site(NamedTuple):
    """One call site of a function."""

    entry: str
    path: int  # a hash of the variables that the calls leading here are bound to
    within: str
    composite: tuple[str, int] | None
    fused_call: Any  # the outermost call of a fused function around it, or None
    callers: frozenset[int]


class Outliner:
    """Reads the Relax functions of one module. `hashes` is a cache that the stages of a module share."""

    def __init__(self, functions: dict[str, Any], hashes: dict[int, int]) -> None:
        self._functions, self._hashes = functions, hashes
        self._inlined: set[str] = set()
        self.outline = Outline([], {}, {})
        self.calls: dict[int, Any] = {}  # by value: the live call
        self.fused_calls: dict[int, Any] = {}  # by value: the outermost call of a fused function around it
        self.held: dict[int, list[int]] = {}  # by variable: its values
        for name in sorted(functions, key=lambda name: ("global_symbol" not in _attrs(functions[name]), name)):
            attrs = _attrs(functions[name])
            if not _label(name, attrs) and ("global_symbol" in attrs or name not in self._inlined):
                self._entry(name, functions[name])

    def _entry(self, name: str, function: Any) -> None:
        site, first = Site(name, 0, "", None, None, frozenset([hash(function)])), len(self.outline.values)
        scope: Scope = {}
        for param in function.params:
            self._bind(param, self._results("input", _variable_name(param), 0, [], param, site, None), scope, site)
        values = self.outline.values
        self.outline.inputs[name] = [index for index in range(first, len(values)) if values[index].kind == "input"]
        self.outline.outputs[name] = _leaves(self._read(function.body, scope, site))

    def _bind(self, variable: Any, tree: Tree, scope: Scope, site: Site) -> None:
        scope[hash(variable)] = tree
        leaves = self.held[hash(variable)] = _leaves(tree)
        for position, leaf in enumerate(leaves):
            self.outline.values[leaf].variables.append(hash((site.path, hash(variable), position)))

    def _read(self, expr: Any, scope: Scope, site: Site, binding: Any = None) -> Tree:
        if hash(expr) in scope:
            return scope[hash(expr)]
        kind = type(expr).__name__
        if kind == "Call":
            return self._call(expr, scope, site, binding)
        if kind == "Tuple":
            return tuple([self._read(field, scope, site) for field in expr.fields])
        if kind == "TupleGetItem":
            whole = self._read(expr.tuple_value, scope, site)
            if isinstance(whole, tuple):
                return whole[expr.index]
            return self._results("projection", str(expr.index), 0, _leaves(whole), expr, site, None)
        if kind == "SeqExpr":
            for block in expr.blocks:
                for each in block.bindings:
                    variable = each.var
                    self._bind(variable, self._read(each.value, scope, site, variable), scope, site)
            return self._read(expr.body, scope, site)
        if kind == "If":
            parts = tuple([self._read(part, scope, site) for part in (expr.cond, expr.true_branch, expr.false_branch)])
            return self._results("structure", "if", 0, _leaves(parts), expr, site, None)
        if kind in ("Function", "GlobalVar", "ExternFunc"):
            return expr
        return self._results("constant", "", self._hash(expr), [], expr, site, None)

    def _call(self, call: Any, scope: Scope, site: Site, binding: Any) -> Tree:
        callee, arguments = call.op, list(call.args)
        primitive = type(callee).__name__ == "Op"
        if primitive and callee.name in _KERNEL_CALLS:
            primitive, callee = False, arguments.pop(0)
        trees = tuple([self._read(argument, scope, site) for argument in arguments])
        callee = scope.get(hash(callee), callee)
        name = str(callee.name) if primitive else _name(callee)
        function = callee if type(callee).__name__ == "Function" else None if primitive else self._functions.get(name)
        if function is not None and hash(function) not in site.callers:
            self._inlined.add(name)
            marks, path = _attrs(function), hash((site.path, hash(binding)))
            label = _label(name, marks)
            inner = Site(
                site.entry,
                path,
                f" in {label}{site.within}" if label else site.within,
                site.composite or ((str(marks["Composite"]), path) if "Composite" in marks else None),
                call if label and site.fused_call is None else site.fused_call,
                site.callers | {hash(function)},
            )
            # Variables are unique in a function, so one scope serves closures and repeated calls alike.
            scope.update(zip(map(hash, function.params), trees, strict=False))
            return self._read(function.body, scope, inner)
        kind: Kind = "operator" if primitive else "opaque" if function is None and name else "structure"
        attrs, index = call.attrs, len(self.outline.values)
        self.calls[index] = call
        if site.fused_call is not None:
            self.fused_calls[index] = site.fused_call
        return self._results(kind, name, 0 if attrs is None else self._hash(attrs), _leaves(trees), call, site, binding)

    def _results(
        self, kind: Kind, op: str, detail: int, operands: list[int], expr: Any, site: Site, binding: Any
    ) -> Tree:
        """Add a value, and a projection for each of its results if it has several."""
        values = self.outline.values
        if len(values) > _MOST_VALUES:
            raise OverflowError(f"the module has more than {_MOST_VALUES:,} values once its calls are inlined")

        def add(kind: Kind, op: str, detail: int, operands: list[int], ty: Any, binding: Any) -> Tree:
            index = len(values)
            variable = (0, "") if binding is None else (hash(binding), _variable_name(binding))
            values.append(
                RecordedValue(
                    kind, op, detail, operands, _tensor(ty), site.entry, site.within, site.composite, *variable, []
                )
            )
            fields = ty.fields if type(ty).__name__.startswith("Tuple") else ()
            return (
                tuple([add("projection", str(n), 0, [index], field, None) for n, field in enumerate(fields)]) or index
            )

        return add(kind, op, detail, operands, expr.ty if hasattr(expr, "ty") else expr.struct_info_, binding)

    def _hash(self, item: Any) -> int:
        if hash(item) not in self._hashes:
            from tvm_ffi import structural_hash

            self._hashes[hash(item)] = structural_hash(item, map_free_vars=True)
        return self._hashes[hash(item)]


def _leaves(tree: Tree) -> list[int]:
    if isinstance(tree, int):
        return [tree]
    return [leaf for branch in tree for leaf in _leaves(branch)] if isinstance(tree, tuple) else []


def _attrs(function: Any) -> dict[str, Any]:
    return dict(function.attrs.items()) if function.attrs else {}


def _label(name: str, attrs: dict[str, Any]) -> str:
    """What to call a fused function in a trail; empty for any other function."""
    if "Codegen" in attrs:
        return f"region {name}"
    if "Composite" in attrs:
        return f"composite {attrs['Composite']}"
    return f"function {name}" if attrs.get("Primitive") else ""


def _variable_name(variable: Any) -> str:
    return str(variable.name if hasattr(variable, "name") else variable.name_hint)


def _name(callee: Any) -> str:
    field = {"GlobalVar": "name_hint", "ExternFunc": "global_symbol"}.get(type(callee).__name__)
    return str(getattr(callee, field)) if field else ""


def _tensor(ty: Any) -> tuple[str, tuple[int | None, ...] | None] | None:
    if not type(ty).__name__.startswith("Tensor"):
        return None
    sizes = getattr(ty.shape, "values", None)
    return str(ty.dtype), None if sizes is None else tuple([getattr(size, "value", None) for size in sizes])

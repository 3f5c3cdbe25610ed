"""Which functions are entries, and how large they are once every call site is inlined."""

from opmap import limits
from opmap.formats.relax.statements import Function, Module
from opmap.inputs import Input

_EXTRACTED = ("Codegen", "Composite", "Primitive")


def entries(module: Module, given: Input) -> list[Function]:
    """The model's own functions that no other calls, in file order."""
    sizes: dict[Function, int] = {}
    called: set[Function] = set()

    def measure(function: Function, depth: int) -> int:
        if depth > limits.NESTING:
            raise given.error(f"calls are nested deeper than the limit of {limits.NESTING} levels", function.offset)
        if function not in sizes:
            sizes[function], total = 0, function.size  # a recursive call is not inlined, and counts as nothing
            for site in function.callees:
                if callee := module.functions.get(site) if isinstance(site, str) else site:
                    total += measure(callee, depth + 1)
                    if sizes[callee]:
                        called.add(callee)
            sizes[function] = total
        return sizes[function]

    own = [function for function in module.functions.values() if not any(key in function.attrs for key in _EXTRACTED)]
    if not own and module.whole:
        last = list(module.functions.values())[-1]
        raise given.error("no function calls the module's fused functions; the file is truncated", last.offset)
    own = own or list(module.functions.values())
    for function in sorted(own, key=lambda function: (function.name != "main", function.private)):
        measure(function, 0)
    found = [function for function in own if function not in called]
    if sum(sizes[function] for function in found) > 2 * limits.OPERATORS:
        raise too_large(given)
    return found


def too_large(given: Input) -> Exception:
    return given.error(f"has more than the limit of {limits.OPERATORS:,} operators once each call site is inlined")

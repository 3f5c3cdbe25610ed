"""Which functions are entries, and how large they are once every call site is inlined."""

from collections import Counter

from opmap import limits
from opmap.formats.relax.statements import Function, Module
from opmap.graph.analyses import post_order
from opmap.inputs import Input

STEPS = 4 * limits.OPERATORS  # a region's calls, tuples and projections outnumber its operators
TOO_LARGE = f"with each call inlined, more than the limit of {limits.OPERATORS:,} operators or {STEPS:,} statements"
_EXTRACTED = {"Codegen", "Composite", "Primitive"}  # attributes of the functions that a pass made


def entries(module: Module, given: Input) -> list[Function]:
    """The model's own functions that no other calls, in file order."""

    def callees(function: Function) -> list[Function]:
        found = [module.functions.get(site) if isinstance(site, str) else site for site in function.callees]
        return [callee for callee in found if callee]

    functions = list(module.functions.values())
    own = [function for function in functions if _EXTRACTED.isdisjoint(function.attrs)]
    if not own and module.whole:
        raise given.error("no function calls the module's fused functions; the file is truncated", functions[-1].offset)
    operators, statements, called = Counter[Function](), Counter[Function](), set[Function]()
    for function in post_order(sorted(own or functions, key=lambda each: (each.name != "main", each.private)), callees):
        inlined = [callee for callee in callees(function) if callee in statements]  # which a recursive call is not
        operators[function] = function.operators + sum(operators[callee] for callee in inlined)
        statements[function] = function.size + sum(statements[callee] for callee in inlined)
        called.update(inlined)
    found = [function for function in own or functions if function not in called]
    if sum(operators[each] for each in found) > limits.OPERATORS or sum(statements[each] for each in found) > STEPS:
        raise given.error(TOO_LARGE)
    return found

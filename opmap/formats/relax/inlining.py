"""From statements to a graph: each call site is inlined, and tuples are flattened."""

from opmap import limits
from opmap.formats.relax import names
from opmap.formats.relax.calls import STEPS, TOO_LARGE, entries
from opmap.formats.relax.expressions import UNTYPED, CallExpression, Constant, Expression, Item, Leaf, Static, Type
from opmap.formats.relax.placing import Placer
from opmap.formats.relax.rules import RULES
from opmap.formats.relax.statements import Binding, Branch, Function, Module, Statement
from opmap.formats.relax.values import Buffer, Closure, Scope, Value, device_of, static_text, type_constants
from opmap.graph import HOST, ON_HOST, Graph, Node, Placement
from opmap.inputs import Input

_SYMBOLIC = Static("?")
WEIGHT = {"weight": "True"}  # the attributes of a parameter that its function declares to be no input of the model


class Inliner:
    def __init__(self, module: Module, given: Input) -> None:
        self.module, self.given = module, given
        devices = module.devices
        self.graph = Graph("relax", given.name, RULES)
        self.graph.host = next((kind for kind in devices if kind in ("llvm", "c")), devices[0] if devices else None)
        self.graph.lines = module.lines
        self.placer = Placer(module, given, self.graph)
        self.constants: dict[int, Node] = {}
        self.projections: dict[tuple[Node, int], Node] = {}
        self.nested: dict[int, int] = {}  # a call among another's arguments, by identity, to its line
        self.active: list[Function] = []
        self.steps = 0
        self.at = Binding("", [], None, -1, 0)

    def inline_all(self) -> Graph:
        for function in entries(self.module, self.given):
            self.add_entry(function)
        return self.graph

    def add_entry(self, function: Function) -> None:
        arguments = [self.add_input(name, declared, function.name) for name, declared in function.parameters.items()]
        self.graph.inputs[function.name] = self.flatten(arguments)
        if (inputs := function.attrs.get("num_input", "")).isdecimal():
            for weight in self.flatten(arguments[int(inputs) :]):
                weight.attrs = WEIGHT
        self.graph.outputs[function.name] = self.flatten(self.inline(Closure(function, None), arguments, ON_HOST))

    def add_input(self, name: str, declared: Type, function: str) -> Value:
        if isinstance(declared, list):
            return [self.add_input(f"{name}[{index}]", part, function) for index, part in enumerate(declared)]
        return self.graph.add(Node("input", name, type=declared.tensor, function=function, id=name))

    def inline(self, closure: Closure, arguments: list[Value], placement: Placement) -> Value:
        function, outer = closure
        if len(arguments) != len(function.parameters):
            cause = f"{function.name} takes {len(function.parameters)} arguments, but is given {len(arguments)}"
            raise self.given.error(cause, self.at.offset)
        scope = Scope(outer.function if outer else function.name, self.placer.place(function, placement), outer)
        scope.values = {
            **dict.fromkeys(function.symbols, _SYMBOLIC),
            **dict(zip(function.parameters, arguments, strict=True)),
        }
        type_constants(arguments, list(function.parameters.values()))
        self.spend(function.size)
        self.active.append(function)
        if len(self.active) > limits.NESTING:
            raise self.given.error(f"calls are nested deeper than the limit of {limits.NESTING} levels", self.at.offset)
        self.run(function.body, scope)
        assert function.result
        self.at = function.result
        result = self.evaluate(function.result.value, scope, function.result)
        self.active.pop()
        return result

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > 2 * STEPS or len(self.graph) > 4 * limits.OPERATORS:
            raise self.given.error(TOO_LARGE)

    def run(self, body: list[Statement], scope: Scope) -> str:
        """Returns the name that was bound last."""
        name = ""
        for statement in body:
            if isinstance(statement, Function):
                name = statement.name
                scope.values[name] = Closure(statement, scope)
            elif isinstance(statement, Branch):
                name = self.branch(statement, scope)
            else:
                self.at, name = statement, statement.name
                value = scope.values[name] = self.evaluate(statement.value, scope, statement)
                if isinstance(value, Node):
                    self.describe(value, statement)
                if not isinstance(statement.value, CallExpression | Static) or self.is_function(statement.value):
                    self.graph.glue[statement.line] = scope.function
        return name

    def is_function(self, value: Expression) -> bool:
        return isinstance(value, CallExpression) and value.callee.rpartition(".")[2] in self.module.functions

    def describe(self, node: Node, binding: Binding) -> None:
        """Complete a projection or constant from the statement that names it."""
        if node.type is None and node.kind != "operator" and isinstance(binding.type, Leaf):
            node.type = binding.type.tensor
        node.id = node.id or binding.name

    def branch(self, branch: Branch, scope: Scope) -> str:
        self.at = heading = branch.condition
        condition = self.flatten(self.evaluate(heading.value, scope, None))
        self.graph.glue[heading.line] = scope.function
        results, name = [], ""
        for arm in branch.arms:
            name = self.run(arm, scope)
            results.append(scope.values.get(name, []))

        def join(then: Value, otherwise: Value) -> Value:
            self.spend(1)
            if isinstance(then, list) and isinstance(otherwise, list) and len(then) == len(otherwise):
                return list(map(join, then, otherwise))
            arms = self.flatten([then, otherwise])
            common = arms[0].type if arms and arms[0].type == arms[-1].type else None
            return self.graph.add(
                Node("structure", "if", condition + arms, type=common, function=scope.function, id=name)
            )

        scope.values[name] = join(*results)
        return name

    def look_up(self, name: str, scope: Scope | None) -> Value | None:
        while scope:
            if name in scope.values:
                return scope.values[name]
            scope = scope.outer
        function = self.module.functions.get(name.rpartition(".")[2])
        return Closure(function, None) if function else None

    def evaluate(self, expression: Expression, scope: Scope, binding: Binding | None) -> Value:
        """`binding` is None unless the expression is a whole statement's."""
        if isinstance(expression, str):
            value = self.look_up(expression, scope)
            if value is None and expression not in self.module.symbols and "." not in expression:
                raise self.given.error(f"{expression} is not defined; the file is truncated or damaged", self.at.offset)
            if isinstance(value, Buffer) and value.content is not None:
                return value.content
            return _SYMBOLIC if value is None else value
        if isinstance(expression, list):
            return [self.evaluate(part, scope, None) for part in expression]
        if isinstance(expression, CallExpression):
            return self.call(expression, scope, binding)
        if isinstance(expression, Constant):
            if expression.entry is None:
                return self.graph.add(Node("constant", expression.literal, type=expression.type))
            if expression.entry not in self.constants:
                self.constants[expression.entry] = self.graph.add(
                    Node("constant", "", id=f"constant {expression.entry}")
                )
            return self.constants[expression.entry]
        if isinstance(expression, Item):
            return self.project(self.evaluate(expression.of, scope, None), expression.position)
        return expression

    def project(self, whole: Value, index: int) -> Value:
        if isinstance(whole, list) and index < len(whole):
            return whole[index]
        if not isinstance(whole, Node):
            raise self.given.error(f"takes item {index} of a value that has none such", self.at.offset)
        if (whole, index) not in self.projections:
            part = Node("projection", str(index), [whole], placement=whole.placement, function=whole.function)
            self.projections[whole, index] = self.graph.add(part)
        return self.projections[whole, index]

    def flatten(self, value: Value) -> list[Node]:
        nodes, waiting = [], [value]
        while waiting:
            value = waiting.pop()
            if isinstance(value, Node):
                nodes.append(value)
            elif isinstance(value, list):
                self.spend(len(value))
                waiting.extend(reversed(value))
            elif isinstance(value, Buffer) and value.content is not None:
                waiting.append(value.content)
        return nodes

    def call(self, call: CallExpression, scope: Scope, binding: Binding | None) -> Value:
        declared = call.type if binding is None or binding.type is None else binding.type
        callee, given = call.callee, call.arguments
        if callee in names.ALLOCATIONS:
            return Buffer(declared)
        kernel = ""
        if callee in names.KERNEL_CALLS and given:
            head, given = given[0], given[1:]
            kernel = _kernel_name(head)
        if names.is_bookkeeping(callee, kernel):
            return _SYMBOLIC
        arguments = [self.evaluate(argument, scope, None) for argument in given]
        if not callee.startswith("R."):
            found = self.look_up(callee, scope)
            if isinstance(found, Closure) and found.function not in self.active:
                self.placer.sites.append((binding or self.at).line)
                result = self.inline(found, arguments, scope.placement)
                self.placer.sites.pop()
                return result
            if found is not None:
                node = Node("structure", "call", self.flatten([found, arguments]), function=scope.function)
                return self.results(self.graph.add(node), declared)
            # Only the missing function's attributes tell a back end's from the host's. A PrimFunc fills buffers.
            if not self.module.whole and not any(isinstance(argument, Buffer) for argument in arguments):
                raise self.given.error(f"{callee} is called, but not defined; print the whole module", self.at.offset)
            callee, kernel = "R.call_tir", callee
        node = self.add_call(call, "relax" + callee[1:], kernel, arguments, scope, binding)
        return self.bind_results(node, declared, arguments if kernel else [], scope)

    def bind_results(self, node: Node, declared: Type | None, arguments: list[Value], scope: Scope) -> Value:
        """Return a call's results, and store them in any buffers among a kernel's `arguments`.

        A call on the host moves to the device that its result type names.
        """
        buffers = [argument for argument in arguments if isinstance(argument, Buffer)]
        if buffers:
            filled = [buffer.type or UNTYPED for buffer in buffers]
            declared = filled if filled[1:] else filled[0]
        if scope.placement.target == HOST and (device := device_of(declared)):
            node.placement = Placement(device, None, node.placement.composite, node.placement.group)
        result = self.results(node, declared)
        for buffer, content in zip(buffers, result if isinstance(result, list) else [result], strict=False):
            buffer.content = content
        return result

    def add_call(
        self, call: CallExpression, op: str, kernel: str, arguments: list[Value], scope: Scope, binding: Binding | None
    ) -> Node:
        attrs = call.attrs
        for index, argument in enumerate(arguments):
            if not isinstance(argument, Node) and (text := static_text(argument)):
                is_shape = isinstance(argument, Static) and argument.is_shape
                attrs = {**attrs, "shape" if is_shape else f"arg{index}": text}
        node = Node("operator", op, self.flatten(arguments), attrs, None, scope.placement, scope.function)
        if binding:
            node.id, node.line = binding.name or op.rpartition(".")[2], binding.line
        else:
            node.id, node.line = self.nest(call, op)
        if kernel:
            self.placer.attach(node, kernel, self.at.offset)
        node.region_call = self.placer.region_calls[node.placement.region]
        return self.graph.add(node)

    def nest(self, call: CallExpression, op: str) -> tuple[str, int]:
        """The id and line of a call that has no statement of its own, which only people write."""
        lines = self.graph.lines
        name = f"{self.at.name or 'return'}.{op.rpartition('.')[2]}"
        if id(call) not in self.nested:
            self.nested[id(call)] = len(lines)
            lines.append(f"{name} = {call.callee}(...)")
        return name, self.nested[id(call)]

    def results(self, node: Node, declared: Type | None) -> Value:
        if isinstance(declared, list) and declared:
            parts = [self.project(node, index) for index in range(len(declared))]
            return [
                self.results(part, inner) for part, inner in zip(parts, declared, strict=True) if isinstance(part, Node)
            ]
        node.type = declared.tensor if isinstance(declared, Leaf) else None
        return node


def _kernel_name(head: Expression) -> str:
    """Return the name in the first argument of `call_tir` and the like: a string or a global variable."""
    if isinstance(head, Static):
        return head.text.strip('"')
    return head if isinstance(head, str) else ""

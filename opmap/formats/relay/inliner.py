"""From parsed functions to one dataflow graph, with a copy of a function's body for each call of it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from opmap import limits
from opmap.formats.relay.modules import Module
from opmap.formats.relay.placing import Placer
from opmap.formats.relay.syntax import Function, Statement, inlined_size
from opmap.formats.relay.text import literal_type, module_path, parse_comments, parse_type
from opmap.graph import ON_HOST, Graph, Node, Placement

_REFERENCES = {"ref", "ref_read", "ref_write"}
_STEPS = 4 * limits.OPERATORS  # a region's calls, tuples and projections outnumber its operators
_TOO_LARGE = f"with each call inlined, more than the limit of {limits.OPERATORS:,} operators or {_STEPS:,} statements"


@dataclass(slots=True, eq=False)
class _Tuple:
    fields: list["_Value"]
    nodes: list[Node]


@dataclass(slots=True, eq=False)
class _Closure:
    function: Function
    outer: "_Closure | None" = None  # with `frame`, where its free variables are
    frame: "_Frame | None" = None


_Value = Node | _Tuple | _Closure
_Frame = dict[str, _Value]


class Inliner:
    def __init__(self, graph: Graph, module: Module, functions: list[Function]) -> None:
        self.pinned: list[tuple[Node, str]] = []  # values that a function's header puts on a device
        self._graph, self._text = graph, module.text
        self._functions = {f"@{function.owner}": function for function in functions}
        self._shared: _Frame = {name: _Closure(function) for name, function in self._functions.items()}
        self._constant_types, self._constructors = module.text.constant_types(), module.constructors()
        self._projections: dict[tuple[Node, str], Node] = {}
        self._active: list[_Closure] = []
        self._called: set[Function] = set()
        self._closures: list[_Closure] = []
        self._placer = Placer(graph, set(functions))
        self._entry, self._steps, self._depth = "", 0, 0

    def inline_all(self) -> None:
        """`main`, then each function that it does not reach; but not those of TVM's prelude, or unused regions."""
        operators, statements = inlined_size(self._functions)
        if operators > limits.OPERATORS or statements > _STEPS:
            raise self._text.error(_TOO_LARGE, 0)
        if "@main" in self._functions:
            self._enter(self._functions["@main"])
        left = [function for function in self._functions.values() if function not in self._called]
        if left and not (self._called and self._constructors):
            used = {name for function in left for s in function.walk() for name in (s.op, *s.atoms)}
            for function in sorted(left, key=lambda function: f"@{function.owner}" in used):
                if function not in self._called and not (self._called and "Primitive" in function.attrs):
                    self._enter(function)

    def glue(self) -> dict[int, str]:
        """The host's lines that are no operators, each to its function."""
        listed = {node.line for node in self._graph.operators}
        return {
            line: function.owner
            for function in self._functions.values()
            if function in self._called and function.attrs.keys().isdisjoint(("Compiler", "Extern"))
            for line in function.lines
            if line not in listed
        }

    def _enter(self, function: Function) -> None:
        self._entry = function.owner
        inputs = self._graph.inputs[self._entry] = []
        outputs = self._graph.outputs[self._entry] = []
        self._closures = [_Closure(function)]
        for closure in self._closures:  # grows, by the functions that are only passed on or returned
            if closure.function not in self._called:
                added = [Node("input", name, type=parse_type(text)) for name, text, _ in closure.function.parameters]
                inputs += map(self._graph.add, added)
                outputs += self._flatten([self._call(closure, [*added], ON_HOST, closure.function.offset)])

    def _call(self, closure: _Closure, arguments: list[_Value], placement: Placement, offset: int) -> _Value:
        function = closure.function
        if len(arguments) != len(function.parameters):
            cause = f"this call gives {len(arguments)} arguments to a function of {len(function.parameters)} parameters"
            raise self._text.error(cause, offset)
        for active in self._active:
            if active.function is function:
                return self._graph.add(Node("structure", "recursion", self._flatten(arguments)))
        frame: _Frame = {}
        for (name, type_text, device), argument in zip(function.parameters, arguments, strict=True):
            frame[name] = argument
            if isinstance(argument, Node) and argument.type is None and type_text:
                argument.type = parse_type(type_text)
            if device:
                self.pinned += [(node, device) for node in self._flatten([argument])]
        self._called.add(function)
        self._active.append(closure)
        result = self._run(function.body, frame, self._placer.place(function, placement), function.owner)
        self._active.pop()
        if device := function.attrs.get("virtual_device"):
            self.pinned += [(node, device) for node in self._flatten([result])]
        return result

    def _run(self, body: list[Statement], frame: _Frame, placement: Placement, owner: str) -> _Value:
        self._depth += 1
        if self._depth > limits.NESTING:
            raise self._text.error(f"calls are nested deeper than the limit of {limits.NESTING}", body[0].offset)
        self._spend(len(body), body[0].offset)
        add, shared = self._graph.add, self._shared
        for statement in body:
            values = [
                frame.get(atom) or shared.get(atom) or self._resolve(atom, frame, placement, statement)
                for atom in statement.atoms
            ]
            op = statement.op
            if statement.kind != "call" or op[0] in "%@" or op in frame or op == "call_lowered":
                value = self._evaluate(statement, values, frame, placement, owner)
            elif op in _REFERENCES or op in self._constructors or (op[0].isupper() and "." not in op):
                value = self._graph.add(Node("structure", op, self._flatten(values)))
            else:
                type_, name = parse_comments(statement.comments) if statement.comments else (None, None)
                operands, line = self._flatten(values), statement.line
                value = Node(
                    "operator", op, operands, statement.attrs, type_, placement, owner, statement.name, line, name
                )
                value.path, value.region_call = module_path(name), self._placer.region_calls[placement.region]
                add(value)
            frame[statement.name] = value
        self._depth -= 1
        return frame[body[-1].name]

    def _evaluate(
        self, statement: Statement, values: list[_Value], frame: _Frame, placement: Placement, owner: str
    ) -> _Value:
        """Any statement that is no operator."""
        kind = statement.kind
        if kind == "call":
            return self._apply(statement, values, frame, placement)
        if kind == "projection":
            return self._project(values[0], statement.op, statement)
        if kind == "atom":
            return values[0]
        if kind == "tuple":
            return _Tuple(values, self._flatten(values))
        if kind == "function":
            self._closures.append(_Closure(statement.blocks[0], self._active[-1], frame))
            return self._closures[-1]
        if kind == "free":
            self._graph.inputs[self._entry].append(Node("input", statement.name, type=parse_type(statement.op)))
            return self._graph.add(self._graph.inputs[self._entry][-1])
        subject, results = self._flatten(values), []
        for arm in statement.blocks:  # in one frame: the printer lets one arm use the values of another
            for index, (name, _, _) in enumerate(arm.parameters):
                frame[name] = self._graph.add(Node("structure", f"pattern {index}", subject))
            results.append(self._run(arm.body, frame, placement, owner))
        return self._graph.add(Node("structure", statement.op, subject + self._flatten(results)))

    def _apply(self, statement: Statement, values: list[_Value], frame: _Frame, placement: Placement) -> _Value:
        name = statement.op
        if name == "call_lowered" and len(values) == 2:
            callee, values = values[0], values[1].fields if isinstance(values[1], _Tuple) else values[1:]
        else:
            callee = frame.get(name) or self._shared.get(name) or self._resolve(name, frame, placement, statement)
        if isinstance(callee, _Closure):
            self._placer.sites.append(statement.line)
            result = self._call(callee, values, placement, statement.offset)
            self._placer.sites.pop()
            return result
        return self._graph.add(Node("structure", "call", self._flatten([callee, *values])))

    def _project(self, whole: _Value, index: str, statement: Statement) -> _Value:
        if isinstance(whole, _Tuple) and int(index) < len(whole.fields):
            return whole.fields[int(index)]
        if not isinstance(whole, Node):
            raise self._text.error(f"this value has no field {index}", statement.offset)
        if (whole, index) not in self._projections:
            type_ = parse_comments(statement.comments)[0] if statement.comments else None
            self._projections[whole, index] = self._graph.add(Node("projection", index, [whole], type=type_))
        return self._projections[whole, index]

    def _resolve(self, atom: str, frame: _Frame, placement: Placement, user: Statement) -> _Value:
        """An atom that is neither in the frame nor met before."""
        if atom[0] == "@" and user.op != "call_lowered":  # which names TIR functions too
            raise self._text.error(f"{atom} is called, but not defined; is the file truncated?", user.offset)
        if atom[0] != "%":
            is_hidden = atom.startswith("meta[")
            type_ = parse_type(self._constant_types.get(atom, "")) if is_hidden else literal_type(atom)
            self._shared[atom] = self._graph.add(Node("constant", "" if is_hidden else atom, type=type_))
            return self._shared[atom]
        # `%a.1` is a name if something binds it, and else a projection.
        name, indices = atom, []
        while not (value := self._captured(name, frame)) and not (name[1:].isdecimal() and name in self._numbered):
            name, _, index = name.rpartition(".")
            indices.append(index)
            if not (name and index.isdecimal() and len(index) < 10 and len(indices) < limits.NESTING):
                raise self._text.error(f"{atom} is used, but not defined", user.offset)
        if value is None:
            statement, owner = self._numbered[name]
            value = self._run([statement], frame, placement, owner)
        for index in reversed(indices):
            value = self._project(value, index, user if user.kind == "atom" else replace(user, comments=None))
        return value

    def _captured(self, name: str, frame: _Frame) -> _Value | None:
        closure: _Closure | None = self._active[-1]
        while name not in frame and closure and closure.frame is not None:
            frame, closure = closure.frame, closure.outer
        return frame.get(name)

    @cached_property
    def _numbered(self) -> dict[str, tuple[Statement, str]]:
        """The printer numbers a value that functions share once, in the first of them."""
        return {s.name: (s, function.owner) for function in self._functions.values() for s in function.walk()}

    def _flatten(self, values: Iterable[_Value]) -> list[Node]:
        nodes = []
        for value in values:
            if isinstance(value, Node):
                nodes.append(value)
            elif isinstance(value, _Tuple):
                nodes += value.nodes
                self._spend(len(value.nodes), self._active[-1].function.offset if self._active else 0)
        return nodes

    def _spend(self, steps: int, offset: int) -> None:
        self._steps += steps
        if self._steps > _STEPS or len(self._graph) > 2 * limits.OPERATORS:
            raise self._text.error(_TOO_LARGE, offset)

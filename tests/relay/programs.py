"""Made-up programs, partitioned in a known way and printed as Relay."""

from dataclasses import dataclass, field
from itertools import count, groupby

TYPE = "Tensor[(1, 16, 8, 8), float32]"
WEIGHT = "Tensor[(16, 16, 3, 3), float32]"
CONVOLUTION = "padding=[1, 1, 1, 1], channels=16, kernel_size=[3, 3]"


@dataclass(eq=False)
class Op:
    """An operand is an Op, `%x`, `weight` or a scalar. `origins` are the source operators that this one stands for."""

    op: str
    operands: list
    attrs: str = ""
    origins: tuple = ()
    region: tuple | None = None  # target and number
    group: tuple | None = None  # composite, or None for fusion on the host; and number

    @property
    def placement(self):
        target, region = (self.region[0], "{}_main_{}".format(*self.region)) if self.region else ("host", None)
        return target, region, self.group and self.group[0]


def copy(ops):
    copies = {}
    for op in ops:
        copies[op] = Op(op.op, [copies.get(operand, operand) for operand in op.operands], op.attrs, (op,))
    return list(copies.values())


def results(ops):
    used = {operand for op in ops for operand in op.operands}
    return [op for op in ops if op not in used]


@dataclass
class Printer:
    """Each run of operators with one region, and inside it with one group, becomes a function."""

    typed: bool = False
    inline: bool = False
    lets: bool = False
    numbers: count = field(default_factory=count)
    weights: count = field(default_factory=count)

    def module(self, ops, outputs):
        self.definitions, self.last_use = [], {}
        self.place = {op: index for index, op in enumerate(ops)}
        for op in ops:
            self.last_use.update(dict.fromkeys(op.operands, self.place[op]))
        self.last_use.update(dict.fromkeys(outputs, len(ops)))
        body = self._body(ops, outputs, {"%x": "%x"}, ("region", "group"), "  ")
        main = [f"def @main(%x: {TYPE}) {{", *body, "}", ""]
        return "\n".join(['#[version = "0.0.5"]', *main, *self.definitions])

    def _body(self, ops, outputs, names, levels, indent):
        lines = []

        def bind(text, comment=""):
            name = f"%v{next(self.numbers)}" if self.lets else f"%{next(self.numbers)}"
            lines.append(f"{indent}{'let ' * self.lets}{name} = {text}{comment if self.typed else ''};")
            return name

        def emit(run, levels):
            for key, members in groupby(run, lambda op: getattr(op, levels[0])) if levels else ():
                if key:
                    self._outline(list(members), levels, names, bind, indent)
                else:
                    emit(members, levels[1:])
            for op in () if levels else run:
                arguments = [self._atom(operand, names) for operand in op.operands] + [op.attrs] * bool(op.attrs)
                names[op] = bind(f"{op.op}({', '.join(arguments)})", f" /* ty={TYPE} */")

        emit(ops, levels)
        if len(outputs) > 1:
            lines.append(f"{indent}({', '.join(names[op] for op in outputs)})")
        elif not self.lets and lines and lines[-1].startswith(f"{indent}{names[outputs[0]]} = "):
            lines[-1] = indent + lines[-1].partition(" = ")[2].removesuffix(";")
        else:
            lines.append(indent + names[outputs[0]])
        return lines

    def _atom(self, operand, names):
        if operand == "weight":
            return f"meta[relay.Constant][{next(self.weights)}]" + f" /* ty={WEIGHT} */" * self.typed
        return names.get(operand, operand)

    def _outline(self, members, levels, names, bind, indent):
        inside, (title, number) = set(members), getattr(members[0], levels[0])
        taken = list({o: None for op in members for o in op.operands if o in names and o not in inside})
        given = [op for op in members if self.last_use.get(op, 0) > self.place[members[-1]]] or members[-1:]
        local = {
            value: f"%p{members[0].op[0]}{self.place[members[0]]}_{len(levels)}_{i}" for i, value in enumerate(taken)
        }
        head = [f"{name}: {TYPE}" for name in local.values()]
        if levels[0] == "region":
            head.append(f'Compiler="{title}", Primitive=1, Inline=1, global_symbol="{title}_main_{number}"')
        else:
            head.append(f'Composite="{title}"' if title else "Primitive=1")
        is_global = levels[0] == "region" and not self.inline
        body = self._body(members, given, local, levels[1:], "  " if is_global else indent + "  ")
        if is_global:
            callee = f"@{title}_main_{number}"
            self.definitions += [f"def {callee}({', '.join(head)}) {{", *body, "}", ""]
        else:
            callee = bind("\n".join([f"fn ({', '.join(head)}) {{", *body, indent + "}"]))
        call = bind(f"{callee}({', '.join(names[value] for value in taken)})")
        for index, op in enumerate(given):
            names[op] = bind(f"{call}.{index}") if len(given) > 1 else call


def partition(ops, rng):
    """Cut the operators, in their order, into regions and groups."""
    region = group = None
    for number, op in enumerate(ops):
        is_cut = rng.random() < 0.2
        if is_cut:
            region = rng.choice([None, ("npu", number), ("dsp", number)])
        if is_cut or rng.random() < 0.4:
            group = rng.choice([None, (region and f"{region[0]}.pattern{number % 3}", number)])
        op.region, op.group = region, group


def random_graph(rng, size):
    """Any dataflow, of few kinds of operators."""
    ops = []
    for _ in range(size):
        values = ["%x", *ops][-rng.choice([1, 1, 3, 12]) :]
        first, second = rng.choice(values), rng.choice(["%x", *ops][-8:])
        kinds = [
            Op("nn.relu", [first]),
            Op("nn.conv2d", [first, "weight"], CONVOLUTION),
            Op("multiply", [first, "2f"]),
            Op("add", [first, second]),
            Op("subtract", [second, first]),
        ]
        ops.append(rng.choice(kinds))
    return ops


def shuffled(ops, rng):
    """Another order that keeps operands first."""
    rank = {}
    for op in ops:
        rank[op] = max(rank.get(operand, 0) for operand in op.operands) + 0.01 + rng.random()
    return sorted(ops, key=rank.get)


def residual_block(value):
    first = Op("nn.conv2d", [value, "weight"], CONVOLUTION)
    active = Op("nn.relu", [first])
    second = Op("nn.conv2d", [active, "weight"], CONVOLUTION)
    total = Op("add", [second, value])
    return [first, active, second, total, Op("nn.relu", [total])]


def two_branches(value):
    left, right = (Op("nn.conv2d", [value, "weight"], CONVOLUTION) for _ in range(2))
    gate, signal = Op("sigmoid", [left]), Op("tanh", [right])
    return [left, gate, right, signal, Op("multiply", [gate, signal])]


def chain(blocks):
    ops = []
    for block in blocks:
        ops += block(ops[-1] if ops else "%x")
    return ops


def substitute(ops, old, new):
    for op in ops:
        if op is not new:
            op.operands = [new if operand is old else operand for operand in op.operands]


def insert(ops, op, rng):
    added = Op(rng.choice(["vendor.new", "nn.relu", "tanh", "cast"]), [op])
    ops.insert(ops.index(op) + 1, added)
    substitute(ops, op, added)


def delete(ops, op, rng):
    if op.op != "multiply":  # which would leave a branch unused
        ops.remove(op)
        substitute(ops, op, op.operands[0])


def replace(ops, op, rng):
    op.op, op.attrs = rng.choice(["vendor.other", "nn.relu", "sigmoid"] if len(op.operands) == 1 else ["vendor.op"]), ""


def merge(ops, op, rng):
    producer = op.operands[0]
    if isinstance(producer, Op) and sum(other.operands.count(producer) for other in ops) == 1:
        ops.remove(producer)
        op.op, op.attrs, op.origins = "vendor.fused", "", op.origins + producer.origins
        op.operands = producer.operands + op.operands[1:]


def swap(ops, op, rng):
    if op.op in ("add", "multiply"):
        op.operands.reverse()


REWRITES = [insert, delete, replace, merge, swap]

"""What is recorded of one module's way through the passes. It is plain data, and crosses processes as JSON."""

from __future__ import annotations

from typing import Literal, NamedTuple

Kind = Literal["operator", "opaque", "input", "constant", "projection", "structure"]  # as in `opmap.graph`
CALLS = ("operator", "opaque")


class RecordedValue(NamedTuple):
    """A value and what computes it. Objects are named by address; the recorder keeps them alive."""

    kind: Kind
    op: str
    detail: int  # a hash of a call's attributes, or of a constant's content
    operands: list[int]  # indices into `Outline.values`
    type: tuple[str, tuple[int | None, ...] | None] | None
    entry: str  # the entry function
    within: str  # the fused functions around it, in words; empty if there are none
    composite: tuple[str, int] | None  # the composite around it, and a number for that call site
    binding: int  # the variable that a call is bound to, which is the same at each call site of its function
    name: str  # that variable's
    variables: list[int]  # all that hold this value, each together with its call site


class Outline(NamedTuple):
    """The data flow of a module, with tuples looked through and each call site inlined."""

    values: list[RecordedValue]  # in program order
    inputs: dict[str, list[int]]  # by entry function
    outputs: dict[str, list[int]]


class FailedCheck(NamedTuple):
    """A pattern that matched some bindings, and whose check then said no."""

    pattern: str  # empty if it is not known
    check: str  # and then this is the name of the check
    bindings: list[int]
    cause: str


class Stage(NamedTuple):
    """The module as one pass left it."""

    compiler_pass: str
    outline: Outline | None  # None if no Relax function changed
    kernels: dict[str, int]  # each PrimFunc's body
    refusals: list[FailedCheck]


class Target(NamedTuple):
    """`model` is the architecture or processor, such as `sm_80` or `hexagonv68`, if the target names one."""

    kind: str
    model: str | None


class LayerName(NamedTuple):
    """A front end's name for a call, and the modules around it if the name does not show them."""

    name: str
    path: tuple[str, ...]


class Record(NamedTuple):
    """The first stage is the source."""

    stages: list[Stage]
    target: Target | None
    host: Target | None  # the target's own host, which launches its kernels
    layers: dict[int, LayerName]  # by index into the source's outline
    version: str  # of TVM

"""The report: everything that is rendered, compared or checked. Its fields are those of its JSON."""

from typing import Literal

from msgspec import Struct

from opmap.graph import HOST, Evidence, Placement, Step

SCHEMA_VERSION = 1

Status = Literal["offloaded", "host", "removed", "unknown"]


class Reason(Struct, frozen=True):
    """Why an operator is where it is. Only the kind `compiler` is the compiler's own word."""

    kind: Literal["compiler", "knock-on", "hint"]
    text: str


class Tensor(Struct, omit_defaults=True, gc=False):
    """A value of the source graph. Weights that the compiler bound count as constants."""

    kind: Literal["input", "constant", "result"]
    name: str | None = None  # an input's or weight's name, or a scalar's text
    dtype: str | None = None
    shape: tuple[int | None, ...] | None = None  # null for a symbolic dimension
    producers: tuple[int, ...] = ()  # indices into `operators`; several after a branch


class Operator(Struct, omit_defaults=True):
    """One call of a primitive operation in the source graph."""

    function: str
    id: str
    op: str
    name: str | None
    status: Status
    evidence: Evidence | None
    reason: Reason | None
    placements: tuple[Placement, ...]
    text: str
    attrs: dict[str, str] = {}
    inputs: tuple[int, ...] = ()  # indices into `tensors`, in operand order
    outputs: tuple[int, ...] = ()
    counterparts: tuple[int, ...] = ()  # indices into `program`
    calls: int = 1  # how many call sites its function has; `inputs` and `outputs` are those of the first
    macs: int | None = 0  # a static estimate over all calls; null if a shape is symbolic or missing
    cycles: int | None = None  # the compiler's estimate
    folded_into: str | None = None  # the id of an operator of the same function
    note: str | None = None
    location: str | None = None
    path: tuple[str, ...] = ()  # the modules around it, outermost first, if the model records more than `name` shows
    trail: tuple[Step, ...] = ()
    mostly_host: bool = False  # it was split, and the parts that do its work are on the host


class Glue(Struct, frozen=True):
    """A source line that is no operator, such as a tuple. It is listed before the operator with index `before`."""

    before: int
    function: str
    text: str


class Inserted(Struct, frozen=True):
    """An operator that the compiler added. `line` is an index into `program`."""

    op: str
    target: str
    line: int


class Region(Struct):
    """One function or custom operator handed to a target. Estimates are null where they are unknown."""

    name: str
    target: str
    operators: int
    macs: int | None = None
    bytes_in: int | None = None
    bytes_out: int | None = None
    cycles: int | None = None


class Finding(Struct):
    """Something worth fixing. `operators` holds ids, and `indices` the same operators' places in the report."""

    code: str
    message: str
    operators: tuple[str, ...]
    indices: tuple[int, ...]


class Report(Struct, kw_only=True):
    """Where each operator of a model went, with enough of both graphs to be rendered and compared on its own."""

    schema_version: int = SCHEMA_VERSION
    format: str
    host: str | None = None  # what the host is, if known
    launcher: str | None = None  # the processor that launches the host's kernels, if known
    notes: list[str] = []
    findings: list[Finding] = []  # the most valuable first
    regions: list[Region] = []
    operators: list[Operator]
    glue: list[Glue] = []
    inserted: list[Inserted] = []
    tensors: list[Tensor] = []
    outputs: tuple[int, ...] = ()  # indices into `tensors`
    graph_names: dict[str, str] = {}  # the source file's own name for each function, if it differs
    program: list[str] = []  # the partitioned program's text, or its operators for a binary format

    def is_host(self, placement: Placement) -> bool:
        return placement.region is None and placement.target in (HOST, self.host)

    def placement_of(self, operator: Operator) -> Placement | None:
        """The placement that an operator is counted under: its first off the host, unless it is `mostly_host`."""
        placements = operator.placements
        if len(placements) > 1:
            return (max if operator.mostly_host else min)(placements, key=self.is_host)
        return placements[0] if placements else None

    def target_of(self, operator: Operator) -> str:
        """The target that an operator is counted under, or its status if it has none."""
        placement = self.placement_of(operator)
        return placement.target if placement else operator.status

    def __repr__(self) -> str:
        return f"<opmap.Report of {len(self.operators)} {self.format} operators>"

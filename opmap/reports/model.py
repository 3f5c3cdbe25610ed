"""The report: everything that is rendered, compared or checked. Its fields are those of its JSON."""

from typing import Literal

from msgspec import Struct

from opmap.graph import HOST, Evidence, Placement, Step
from opmap.showing import Explorable

SCHEMA_VERSION = 1
REVISION = 1  # rises with each release that reads some build differently, so that `diff` can tell its corrections

Status = Literal["offloaded", "host", "removed", "unknown"]
# Why a compiler left an operator: its sizes are not static; a data type, or a lack of quantisation; an attribute, rank
# or operand is out of range; there is no kernel for it at all; or the compiler chose the host, so nothing needs fixing.
RefusalKind = Literal["sizes", "type", "attribute", "no kernel", "on purpose", "other"]


class Reason(Struct, frozen=True, omit_defaults=True):
    """Why an operator is where it is. Only the kind `compiler` is the compiler's own word."""

    kind: Literal["compiler", "knock-on", "hint"]
    text: str
    refusal: RefusalKind = "other"  # the class of the compiler's reason


class Tensor(Struct, omit_defaults=True, gc=False):
    """A value of the source graph. Weights that the compiler bound count as constants."""

    kind: Literal["input", "constant", "result"]
    name: str | None = None  # an input's or weight's name, or a scalar's text
    dtype: str | None = None
    shape: tuple[int | None, ...] | None = None  # null for a symbolic dimension
    producers: tuple[int, ...] = ()  # indices into `operators`; several after a branch
    symbols: tuple[str | None, ...] = ()  # by axis, the name of each symbolic dimension, if any has one
    stored_as: str | None = None  # the dtype in which it crosses a boundary, if the build quantised it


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
    cycles: int | None = None  # the compiler's estimate, as are the next two
    utilisation: float | None = None  # of the accelerator's MAC units while it runs, in per cent
    sram: int | None = None  # the most bytes that are in use while it runs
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
    calls: int = 1  # how often one inference hands over to it


class Build(Struct, omit_defaults=True):
    """What made a report, so far as that is known. It holds no paths, so that it is the same on every machine."""

    model: str | None = None
    compiler: str | None = None  # with its version
    target: str | None = None
    options: dict[str, str] = {}  # a value that is not known to be harmless is `hidden:` and a digest
    all_options: bool = False  # if not, ONNX Runtime's options with a `/` in their value may be missing


class Provenance(Struct):
    """The files that a report in a folder was made from, by which a later build tells whether it is out of date.

    A path is relative to the folder. A file outside the project has a key in place of its path.
    """

    model: str  # its name
    source: str  # the model's file, or the folder in which a script made it
    files: dict[str, str]  # the SHA-256 of each


class Estimate(Struct, omit_defaults=True):
    """The compiler's estimate for one inference. It covers only what the compiler offloaded."""

    cycles: int
    microseconds: float | None = None
    is_partial: bool = False  # it also leaves out the offloaded operators, or groups of them, that have no cycles


# What takes up a pool: a source tensor; an operator's temporary values; a copy of its weights, in faster memory; bytes
# between buffers that the allocator could not use; the model's constants; the runtime's own arena, where that is
# apart from the compiler's; or bytes that the records do not explain.
PartKind = Literal["tensor", "scratch", "weight buffer", "gaps", "weights", "host arena", "unattributed"]


class MemoryPart(Struct, omit_defaults=True):
    """Some of a pool's bytes at its peak. A tensor may be padded, or be held only a few rows at a time."""

    kind: PartKind
    bytes: int
    tensor: int | None = None  # an index into `tensors`
    operator: int | None = None  # the index of the tensor's producer, or of the operator that needs the buffer


class MemoryStep(Struct):
    """The most bytes in use while some operators run: several if they are fused or interleaved, none if unknown."""

    bytes: int
    indices: tuple[int, ...]


class Allocation(Struct):
    """How the compiler laid out one pool of memory."""

    steps: list[MemoryStep]  # in order of execution; only the peak, if the records show no more
    peak: int  # an index into `steps`
    parts: list[MemoryPart]  # what the pool holds at the peak; they add up to its figure in `memory`

    @property
    def total(self) -> int:
        return sum(part.bytes for part in self.parts)


class Weights(Struct):
    """The bytes of the offloaded operators' weights, before and after the compiler encoded them."""

    original: int
    encoded: int


UNATTRIBUTED = "unattributed"  # the target of the part of an inference's time that no kernel explains


class Timing(Struct, omit_defaults=True):
    """The measured time of one kernel or region for one inference, under the profile's name for it."""

    name: str
    target: str
    microseconds: float | None  # null if the profile counts ticks, and their rate is not known
    indices: tuple[int, ...]  # its members; none if no source operator explains it
    ticks: float | None = None

    @property
    def duration(self) -> float:
        """In the profile's own unit."""
        return (self.ticks if self.microseconds is None else self.microseconds) or 0


class Gain(Struct, omit_defaults=True):
    """An estimate of what fixing a finding's causes would change."""

    regions: int  # how many fewer there would be
    bytes: int | None  # no longer moved across their boundaries
    macs: int | None = None  # that would leave the host
    microseconds: float | None = None  # the host's measured time for what would leave it


class CutTensors(Struct):
    """The names of the tensors at a cut. One without a name is given as in the listing."""

    inputs: list[str]  # of the accelerator's part
    outputs: list[str]


class Finding(Struct, omit_defaults=True):
    """Something worth fixing. `operators` holds ids, and `indices` the same operators' places in the report."""

    code: str
    message: str
    operators: tuple[str, ...]
    indices: tuple[int, ...]
    causes: tuple[int, ...] = ()  # the operators to fix, as indices
    gain: Gain | None = None
    also: tuple[str, ...] = ()  # other codes that apply to it; each fails `--deny`
    minor: bool = False  # too small to matter: it is counted in a closing line, and still fails `--deny`
    adds_up: bool | None = None  # whether its gain adds to those of the findings that it shares operators with, if any
    tensors: CutTensors | None = None  # for the code `cut`


class Report(Struct, Explorable, kw_only=True):
    """Where each operator of a model went, with enough of both graphs to be rendered and compared on its own."""

    schema_version: int = SCHEMA_VERSION
    revision: int = 0  # of the opmap that made it
    format: str
    build: Build | None = None
    provenance: Provenance | None = None
    opsets: dict[str, int] = {}  # the version of each operator set that the source imports
    host: str | None = None  # what the host is, if known
    launcher: str | None = None  # the processor that launches the host's kernels, if known
    notes: list[str] = []
    warnings: list[str] = []  # about side files that were left out
    estimate: Estimate | None = None
    memory: dict[str, int] = {}  # the compiler's figure in bytes, by pool: `sram`, `dram`, `flash`
    allocations: dict[str, Allocation] = {}  # by pool, where the compiler's records show them
    traffic: dict[str, int] = {}  # by pool, the bytes that the accelerator reads and writes in one inference
    weights: Weights | None = None
    runs: int | None = None  # how many inferences `timings` are taken from, without warm-up
    inference_time: float | None = None  # the profile's own total for one inference, in the unit of `timings`
    timings: list[Timing] = []
    findings: list[Finding] = []  # the most valuable first
    regions: list[Region] = []
    operators: list[Operator]
    glue: list[Glue] = []
    inserted: list[Inserted] = []
    tensors: list[Tensor] = []
    outputs: tuple[int, ...] = ()  # indices into `tensors`
    graph_names: dict[str, str] = {}  # the source file's own name for each function, if it differs
    program: list[str] = []  # the partitioned program's text, or its operators for a binary format
    call_sites: dict[int, tuple[int, ...]] = {}  # by group, the lines of `program` that call it, outermost first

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

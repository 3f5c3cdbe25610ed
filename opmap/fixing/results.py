"""What `opmap fix` did. The fields are those of its JSON. Operators have the ids of the source model."""

from msgspec import Struct

from opmap.reports.model import SCHEMA_VERSION, Report
from opmap.reports.proofs import Comparison, Proof
from opmap.showing import Showable


class Rewritten(Struct):
    """One rule, at all the places of one kind."""

    rule: str
    summary: str  # what the operators became
    ops: list[str]
    ids: list[str]
    applications: int
    proof: Proof  # the fewest inputs and the largest error of any application
    is_follow_up: bool = False  # it rewrote operators that an earlier rewrite had made of these


class Left(Struct):
    """Operators that are still on the host for one reason, or that make the build fail."""

    ops: list[str]
    ids: list[str]
    reason: str
    advice: str


class Part(Struct):
    """One file of a model that was cut. Its tensors are given by their names."""

    role: str  # `before`, `accelerator` or `after`
    file: str
    operators: int
    macs: int | None
    inputs: list[str]
    outputs: list[str]


class Fixed(Struct, Showable, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    compiler: str
    target: str
    output: str | None = None  # null if nothing helped
    rewrites: list[Rewritten] = []
    sizes: dict[str, int] = {}  # the symbolic dimensions that the options gave sizes to, and that are now static
    options: list[str] = []  # further options to give the compiler
    price: dict[str, float] = {}  # for cycles and each pool that grew, by what share
    breaches: list[str] = []  # each budget for memory that was not reached
    comparison: Comparison | None = None  # of the whole models
    parts: list[Part] = []  # in the order in which they run, if the model was cut; `after` is then the accelerator's
    joined: Comparison | None = None  # of the parts, run in order, with the model that they were cut from
    left: list[Left] = []
    notes: list[str] = []
    builds: int = 0  # of the whole model
    failure: str | None = None  # how the build of the source model fails
    before: Report | None = None  # null if that build fails
    after: Report | None = None  # the same as `before` if nothing helped

    def __repr__(self) -> str:
        return f"<opmap fix: {len(self.rewrites)} rewrites for {self.target}>"

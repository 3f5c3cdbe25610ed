"""What `opmap probe` found. The fields are those of its JSON."""

from msgspec import Struct

from opmap.showing import Showable


class Fix(Struct, omit_defaults=True):
    """A change with which the compiler offloaded the operator."""

    change: str  # such as `stride_w=3, stride_h=3`
    limit: str | None = None  # such as `strides up to 3`, if smaller numbers are accepted too
    file: str | None = None  # where it was saved
    condition: str | None = None  # a change of types or ranks in words, such as "`data` is int32"


class Probe(Struct):
    """The result for one operator."""

    id: str
    op: str
    function: str
    accepted_alone: bool | None = None  # null if it could not be cut out
    fixes: list[Fix] = []  # the best first
    cure: str | None = None  # the rewrite of `opmap fix` with which it is accepted, and computes the same
    removed_by: str | None = None  # a change with which it is not offloaded, but optimised away
    like: list[str] = []  # the ids of other operators with the same result
    reason: str | None = None  # why it was refused alone, or why it could not be cut out
    failure: str | None = None  # how the compiler failed on it alone
    was_offloaded: bool = False  # in the whole model
    regions: tuple[int, int] | None = None  # how many there are, and would be if it and its like were offloaded
    trials: int = 0
    valid_trials: int = 0
    crashes: int = 0  # trials on which the compiler crashed or hung
    bound_reached: bool = False
    file: str | None = None  # where it was saved as it is

    @property
    def is_in_main(self) -> bool:
        """Whether its id is clear without its function."""
        return self.function in ("0", "main")


class Failure(Struct):
    """The smallest subgraph that was found to fail as the whole model does."""

    operators: list[str] = []  # their ids, in the main function; none if no subgraph fails in the same way
    ops: list[str] = []  # their types
    is_minimal: bool = False  # whether leaving out any one of them ends the failure
    needs_pattern: bool = False  # whether each of them was compiled alone, and none failed
    builds: int = 0
    cure: str | None = None  # the rewrite of `opmap fix` with which the subgraph builds
    scales: list[str] = []  # sentences on the model's scales that are infinite or zero
    folded: list[str] = []  # the ids of the model's operators that fold to constants, which were not tried
    file: str | None = None  # where it was saved
    has_own_weights: bool = False  # whether that file has the model's weights and names


class Probes(Struct, Showable):
    compiler: str
    target: str
    probes: list[Probe] = []
    notes: list[str] = []
    failure: Failure | None = None

    def __repr__(self) -> str:
        return f"<opmap probes: {len(self.probes)} for {self.target}>"

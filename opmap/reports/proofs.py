"""The evidence that a rewritten model computes what the original does."""

from typing import Literal

from msgspec import Struct


class Proof(Struct, frozen=True, omit_defaults=True):
    """The result of running a rewrite beside the original. Integers must be equal."""

    inputs: int = 0  # how many sets of inputs were run
    error: float = 0  # the largest relative difference of a float
    tolerance: float = 0
    failure: str | None = None
    values: int = 0  # if every value that an element's operands can have was run too, how many those are


class Comparison(Struct, frozen=True, omit_defaults=True):
    """The result of running two whole models. `unstable` means that rounding alone changes the original as much."""

    verdict: Literal["equal", "different", "unstable", "not run"]
    proof: Proof = Proof()

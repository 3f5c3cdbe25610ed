"""Several profiles of one build as one."""

from collections.abc import Sequence

from opmap.matching.mapping import Measurement


def are_alike(first: Sequence[Measurement], second: Sequence[Measurement]) -> bool:
    """Whether two profiles list the same kernels, in one unit."""
    return [_identity(each) for each in first] == [_identity(each) for each in second]


def pooled(first: Sequence[Measurement], second: Sequence[Measurement], weight: float) -> list[Measurement]:
    """The mean of two that are alike. `weight` is the second's share of all runs."""

    def mean(ours: float | None, theirs: float | None) -> float | None:
        return None if ours is None or theirs is None else ours + (theirs - ours) * weight

    return [
        one._replace(microseconds=mean(one.microseconds, other.microseconds), ticks=mean(one.ticks, other.ticks))
        for one, other in zip(first, second, strict=True)
    ]


def _identity(measurement: Measurement) -> object:
    return measurement.name, measurement.target, measurement.ticks is None

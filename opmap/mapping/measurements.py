"""A profile's times, held against its own total; and several profiles of one build as one."""

from collections.abc import Sequence

from opmap.errors import OpmapError
from opmap.mapping import Mapping, Measurement
from opmap.reports.model import UNATTRIBUTED
from opmap.wording import duration, quantity

_CLOCK_ERROR = 0.02  # the share by which two clocks, or two means, may disagree
_IMPOSSIBLE = 2  # times the inference's time


def record_times(
    mapping: Mapping,
    file: str,
    kernels: Sequence[Measurement],
    runs: int | None,
    total: float | None = None,
    *,
    rest: str = "outside the kernels",
    may_overlap: bool = False,
) -> None:
    """Store a profile's kernels, and a row named `rest` for the part of an inference that they do not explain.

    `total` is the time of one inference in the kernels' unit, if the profile states it. Kernels that add up to more
    get a warning, and are refused if it is far more, unless the runtime may have run them at the same time.
    """
    mapping.record.runs, mapping.record.measurements = runs, list(kernels)
    if total is None:
        return
    in_ticks = any(kernel.microseconds is None for kernel in kernels)
    explained = sum((kernel.ticks if in_ticks else kernel.microseconds) or 0 for kernel in kernels)
    excess = explained - len(kernels)  # each may have been rounded up
    if excess > total * (1 + _CLOCK_ERROR):
        parts, whole = (f"{quantity(round(time))} ticks" if in_ticks else duration(time) for time in (explained, total))
        cause = f"its kernels add up to {parts}, but an inference takes {whole}"
        if may_overlap:
            mapping.record.notes.append(
                f"Some kernels ran at the same time: they add up to {parts} in an inference of {whole}."
            )
        elif excess > total * _IMPOSSIBLE:
            raise OpmapError(f"{file}: {cause}; it is damaged, or mixes several runs")
        else:
            mapping.record.warnings.append(f"{file}: {cause}, so some of their times are too long")
    # Negative where the kernels exceed the total, so that the rows still sum to it when profiles are pooled.
    left = total - explained
    microseconds, ticks = (None, left) if in_ticks else (left, None)
    mapping.record.measurements.append(Measurement(rest, UNATTRIBUTED, microseconds, (), ticks))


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

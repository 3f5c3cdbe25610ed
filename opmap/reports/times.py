"""Measured time, summed. A kernel's or region's time is never divided among its members."""

from collections import defaultdict
from collections.abc import Iterable

from opmap.graph import HOST
from opmap.reports.model import UNATTRIBUTED, Report, Status, Timing
from opmap.reports.roles import Role
from opmap.wording import duration, quantity


def spell_time(report: Report, value: float) -> str:
    """A sum of `Timing.duration`, with its unit."""
    value = round(value, 6)  # so that the order of the additions does not decide how 12.35 is rounded
    return duration(value) if report.timings[0].microseconds is not None else f"{quantity(round(value))} ticks"


def total_time(report: Report) -> float:
    """Of one inference: the profile's own figure, or else the sum of its kernels."""
    return sum(timing.duration for timing in report.timings) if report.inference_time is None else report.inference_time


def timed_status(report: Report, target: str) -> Status:
    """Of a target that takes time although it has no source operator, such as the host that converts the inputs."""
    return "unknown" if target == UNATTRIBUTED else "host" if target in (HOST, report.host) else "offloaded"


def time_by_target(report: Report) -> dict[str, float]:
    """The slowest first."""
    sums = defaultdict[str, float](float)
    for timing in report.timings:
        sums[timing.target] += timing.duration
    return dict(sorted(sums.items(), key=lambda item: -item[1]))


def working_members(timing: Timing, roles: list[Role]) -> list[int]:
    """Those that a kernel is known by. Its constants and conversions may be shared with other layers."""
    return [index for index in timing.indices if roles[index] == "operator"] or list(timing.indices)


class Times:
    """The time of any set of operators: that of the kernels and regions that lie wholly within it."""

    def __init__(self, report: Report, roles: list[Role]) -> None:
        self.whole = total_time(report)
        self._starting = defaultdict[int, list[tuple[Timing, list[int]]]](list)
        for timing in report.timings:
            if members := working_members(timing, roles):
                self._starting[members[0]].append((timing, members))

    def starting_at(self, index: int) -> list[Timing]:
        return [timing for timing, _ in self._starting.get(index, ())]

    def within(self, indices: Iterable[int]) -> float:
        inside = set(indices)
        return sum(
            timing.duration
            for index in inside
            for timing, members in self._starting.get(index, ())
            if inside.issuperset(members)
        )

"""What analysis needs to know of a target and its compiler."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from opmap.reports.model import Finding, Report

if TYPE_CHECKING:
    from opmap.mapping.relation import Mapping


@dataclass
class Traits:
    preferred: list[str] = field(default_factory=list)  # back ends in the order that the user asked for, if known
    host: str | None = None  # what runs the operators that are not offloaded
    launcher: str | None = None  # the processor that launches the host's kernels, where a compiler names one
    fix_sizes: str | None = None  # how to fix one symbolic size, with `{name}` in it, if the compiler has a flag for it
    meant_for_host: bool = False  # whether the build is known to have asked for no offloading
    integer_only: bool = False  # whether the target runs no floating-point operator
    can_probe: bool = False  # whether `opmap probe` can ask this compiler; its matcher says so
    # The compiler's own findings, from a report that still has one operator for each of `source.operators`.
    findings: Callable[["Mapping", Report], list[Finding]] = field(default=lambda mapping, report: [])

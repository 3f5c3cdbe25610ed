"""Where each operator of a model went, why, and what changed since the last build.

The names in `__all__` are the public API. Every submodule is internal.
"""

from opmap.api import check, compile, diff, fix, load, probe, report, save, to_networkx, track
from opmap.errors import BudgetError, BuildError, OpmapError
from opmap.reports.model import Report

__all__ = [
    "BudgetError",
    "BuildError",
    "OpmapError",
    "Report",
    "check",
    "compile",
    "diff",
    "fix",
    "load",
    "probe",
    "report",
    "save",
    "to_networkx",
    "track",
]

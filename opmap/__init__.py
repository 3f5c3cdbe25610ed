"""Where each operator of a model went, why, and what changed since the last build.

The names in `__all__` are the public API. Every submodule is internal.
"""

from typing import TYPE_CHECKING

from opmap.api import load, report, save
from opmap.deferred import on_demand
from opmap.errors import OpmapError
from opmap.reports.model import Report

__all__ = ["OpmapError", "Report", "check", "diff", "load", "report", "save", "to_networkx", "track"]

if TYPE_CHECKING:
    from opmap.budgets import check
    from opmap.compilers.relax.tracking import track
    from opmap.diffing import diff
    from opmap.reports.network import to_networkx
else:
    __getattr__ = on_demand(
        __name__,
        {
            "check": "budgets",
            "diff": "diffing",
            "to_networkx": "reports.network",
            "track": "compilers.relax.tracking",
        },
    )

    def __dir__() -> list[str]:
        return __all__

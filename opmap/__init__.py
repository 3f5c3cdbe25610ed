"""Where each operator of a model went, why, and what changed since the last build.

The names in `__all__` are the public API. Every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from opmap.api import load, report, save
from opmap.errors import OpmapError
from opmap.reports.model import Report
from opmap.reports.network import to_networkx

__all__ = ["OpmapError", "Report", "check", "diff", "load", "report", "save", "to_networkx", "track"]

if TYPE_CHECKING:
    from opmap.budgets import check
    from opmap.compilers.relax.tracking import track
    from opmap.diffing import diff
else:
    _ON_DEMAND = {"check": "opmap.budgets", "diff": "opmap.diffing", "track": "opmap.compilers.relax.tracking"}

    def __getattr__(name: str) -> object:
        if name not in _ON_DEMAND:
            raise AttributeError(f"module 'opmap' has no attribute {name!r}")
        return getattr(import_module(_ON_DEMAND[name]), name)

    def __dir__() -> list[str]:
        return __all__

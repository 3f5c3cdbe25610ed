"""All that a command does, as functions. Each imports what it needs when it is called, and any thread may call it."""

from opmap.api.building import build, compile, fix, probe, watch
from opmap.api.comparing import check, diff
from opmap.api.reporting import report
from opmap.api.results import load, save, to_networkx, track

__all__ = [
    "build",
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
    "watch",
]

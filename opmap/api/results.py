"""Saving, opening and converting results."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from opmap import loading
from opmap.locking import exclusive
from opmap.outputs import write_file
from opmap.replacing import check_result
from opmap.reports.codec import to_json
from opmap.reports.model import Report

if TYPE_CHECKING:
    import networkx as nx

    from opmap.compilers.relax.tracking import Tracker


@exclusive
def load(path: object) -> Report:
    """Open a report that was saved as JSON, by this or any earlier release."""
    return loading.load(path)


@exclusive
def save(report: Report, path: str | Path) -> None:
    """Write a report as JSON, which `load` and every command read."""
    check_result(Path(path), is_report=True)
    write_file(Path(path), to_json(report))


@exclusive
def to_networkx(report: Report) -> nx.DiGraph[int]:
    """A node for each index into `report.operators`, and an edge from each operator to its users.

    Nodes have the attributes `id`, `op`, `name`, `function`, `status`, `target`, `region` and `macs`. An operator that
    is removed or unknown has its status as its target.
    """
    from opmap.reports import network

    return network.to_networkx(report)


@exclusive
def track() -> AbstractContextManager[Tracker]:
    """Record what the Relax passes that this thread runs inside the block make of each call.

    The passes, their PassContext and the module that comes out are as they would be without it.
    """
    from opmap.compilers.relax import tracking

    return tracking.track()

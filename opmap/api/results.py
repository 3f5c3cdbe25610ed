"""Saving, opening and converting results."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from opmap import loading
from opmap.locking import exclusive
from opmap.outputs import write_file
from opmap.replacing import check_result
from opmap.reports.model import Report

if TYPE_CHECKING:
    import networkx as nx

    from opmap.compilers.relax.tracking import Tracker
    from opmap.diffing.model import Diff, FolderDiff
    from opmap.fixing.results import Fixed
    from opmap.probing.results import Probes


@exclusive
def load(path: object) -> Report:
    """Open a report that was saved as JSON, by this or any earlier release."""
    return loading.load(path)


@exclusive
def save(result: Report | Diff | FolderDiff | Probes | Fixed, path: str | Path) -> None:
    """Write a result in the format that the extension names: `.txt`, `.md`, `.html` or `.csv`, and otherwise JSON.

    `load` and every command read a report's JSON. A file that is not an earlier result of opmap's is never replaced.
    """
    from opmap.render.results import choose_format, formats_of, render_result

    known, file = formats_of(result), Path(path)
    name = choose_format(None, file, known, default="json")
    check_result(file, is_report=isinstance(result, Report) and name == "json")
    write_file(file, render_result(result, name).encode(errors="replace"))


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

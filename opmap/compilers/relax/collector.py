"""Reads what the hook recorded under `opmap run`."""

import msgspec

from opmap.compilers.captured import Captured
from opmap.compilers.relax.history import History
from opmap.compilers.relax.hook import FILE
from opmap.compilers.relax.mapping import map_history
from opmap.compilers.relax.record import Record
from opmap.matching.mapping import Mapping


def collect(capture: Captured) -> Mapping | None:
    folder = capture.folder
    if not (folder / FILE).is_file():
        return None
    record, scripts = msgspec.json.decode((folder / FILE).read_bytes(), type=tuple[Record, tuple[str, str]])
    return map_history(History(record), scripts)

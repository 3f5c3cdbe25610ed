"""Reads what the hook recorded under `opmap run`."""

import msgspec

from opmap.compilers.relax.history import History
from opmap.compilers.relax.hook import FILE
from opmap.compilers.relax.mapping import map_history
from opmap.compilers.relax.record import Record
from opmap.mapping import Mapping
from opmap.running.captured import Captured


def collect(capture: Captured) -> Mapping:
    record, scripts = msgspec.json.decode(capture.read(FILE), type=tuple[Record, tuple[str, str]])
    return map_history(History(record), scripts)

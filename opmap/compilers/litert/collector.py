"""From a captured interpreter to a mapping."""

from pathlib import Path

import msgspec

from opmap import formats
from opmap.compilers.litert import hook, interpreter
from opmap.mapping import Mapping
from opmap.running.captured import Captured


def collect(capture: Captured) -> Mapping:
    record = msgspec.json.decode(capture.read(hook.RECORD), type=interpreter.Record)
    mapping = interpreter.to_mapping(formats.read(capture.open(hook.MODEL)), record)
    mapping.record.build.model = capture.model and Path(capture.model).stem
    return mapping

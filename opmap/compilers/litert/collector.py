"""From a captured interpreter to a mapping."""

from pathlib import Path

import msgspec

from opmap import formats
from opmap.compilers.captured import Captured
from opmap.compilers.litert import hook, interpreter
from opmap.matching.mapping import Mapping


def collect(capture: Captured) -> Mapping:
    record = msgspec.json.decode(capture.read(hook.RECORD), type=interpreter.Record)
    mapping = interpreter.to_mapping(formats.read(capture.open(hook.MODEL)), record)
    mapping.build.model = capture.model and Path(capture.model).stem
    return mapping

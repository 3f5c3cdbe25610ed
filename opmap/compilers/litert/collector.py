"""From a captured interpreter to a mapping."""

from pathlib import Path

import msgspec

from opmap import formats
from opmap.compilers.captured import Captured, kept
from opmap.compilers.litert import hook, interpreter
from opmap.matching.mapping import Mapping


def collect(capture: Captured) -> Mapping | None:
    folder = capture.folder
    if not (folder / hook.RECORD).exists():  # it never allocated its tensors
        return None
    record = msgspec.json.decode((folder / hook.RECORD).read_bytes(), type=interpreter.Record)
    mapping = interpreter.to_mapping(formats.read(kept(folder / hook.MODEL, record.file or "the model")), record)
    mapping.build.model = record.file and Path(record.file).stem
    return mapping

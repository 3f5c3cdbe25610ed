"""From a captured run of Vela to a mapping."""

from pathlib import Path

from opmap.compilers.vela import hook, records
from opmap.compilers.vela.matching import match
from opmap.errors import OpmapError
from opmap.formats import tflite
from opmap.inputs import Input
from opmap.matching.mapping import Mapping


def collect(folder: Path) -> Mapping:
    name = (folder / hook.NAME).read_text("utf-8")
    if not (folder / hook.PARTITIONED).exists():
        raise OpmapError(f"{name}: Vela made no TFLite file of it; it failed, or was run with --output-format raw")

    def captured(file: str, title: str) -> Input:
        return Input(title, (folder / file).read_bytes() if (folder / file).exists() else b"")

    mapping = match(tflite.read(captured(hook.SOURCE, name)), tflite.read(captured(hook.PARTITIONED, "Vela's output")))
    if not mapping.partitioned.is_partitioned:
        mapping.notes = ["Vela offloaded nothing."]  # in place of a doubt that the file is its output
    log = captured(hook.LOG, "Vela's log")
    tables = [captured(hook.DATABASE, "Vela's debug database"), captured(hook.LAYERS, "Vela's table of layers")]
    # The two models are enough for a report, so a record that cannot be used costs only what it would have added.
    for files in (tables, [log]):
        try:
            records.apply(mapping, [file for file in files if file.text.strip()])
        except OpmapError as error:
            mapping.notes.append(f"A record of the compiler's could not be used. {error}")
    return mapping

"""From a captured run of Vela to a mapping."""

import json
from dataclasses import replace
from pathlib import Path

from opmap.compilers.vela import hook, records
from opmap.compilers.vela.matching import match
from opmap.compilers.vela.operators import tflite_name
from opmap.compilers.vela.output import facts_of
from opmap.errors import OpmapError
from opmap.formats import tflite
from opmap.graph import ON_HOST
from opmap.inputs import open_input, read_text
from opmap.mapping import Mapping, Refusal
from opmap.running.captured import Captured

_RECORDS = {
    hook.DATABASE: "Vela's debug database",
    hook.SUMMARY: "Vela's summary",
    hook.LAYERS: "Vela's table of layers",
    hook.LOG: "Vela's log",
}


def collect(capture: Captured) -> Mapping:
    run = json.loads(capture.read(hook.RUN))
    if hook.PARTITIONED not in capture.files:
        raise OpmapError(f"{capture.name}: Vela made no TFLite file of it; was it run with --output-format raw?")
    source = tflite.read(capture.open(hook.SOURCE))
    mapping = match(source, tflite.read(capture.open(hook.PARTITIONED, "Vela's output")))
    if not mapping.partitioned.is_partitioned:
        mapping.record.notes = ["Vela offloaded nothing."]  # in place of a doubt that the file is its output
    mapping.record.build.model, mapping.record.build.compiler = Path(capture.name).stem, f"Vela {run['version']}"
    mapping.record.build.target, mapping.record.build.options = run["target"], run["options"]
    facts_of(mapping.partitioned).scratch.clear()  # the summary is of this build, whatever memory it gives
    files = [(capture.path(name), title) for name, title in _RECORDS.items()]
    given = [replace(open_input(path), name=title) for path, title in files if path.exists() and path.stat().st_size]
    try:
        records.apply(mapping, given)
    except OpmapError as error:  # the two models are enough for a report
        mapping.record.warnings.append(f"A record of the compiler's could not be used. {error}")
    records.note_errors(mapping, read_text(capture.path(hook.LOG)))
    mapping.mismatches.clear()  # both models are of this run
    _explain_ignored(mapping, run["options"].get("ignore-ops", ""))
    return mapping


def _explain_ignored(mapping: Mapping, ops: str) -> None:
    """Vela prints nothing for the operators that it was told to leave."""
    ignored = {tflite_name(op) or op for op in ops.split(",")}
    for operator, found in mapping.matches.items():
        if operator.op in ignored and found.placements == (ON_HOST,):
            mapping.record.reasons[operator] = Refusal(f"left on the CPU by --ignore-ops {operator.op}")

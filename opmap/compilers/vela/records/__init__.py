"""What Vela records beside its output: its log, its debug database and its cycle table."""

import re
from pathlib import PurePath

from opmap.compilers.vela.records import database, reasons
from opmap.inputs import Input
from opmap.matching.mapping import Mapping

_DATABASE = re.compile(r"\s*<(?:\?xml|debug)\b")
_VELA = re.compile(r"Network summary for|Tensor '|TfLiteReader: |Warning: |CPU performance estimation")


def apply(mapping: Mapping, logs: list[Input]) -> None:
    """Add what the files record. Each is recognised by its content."""
    for log in logs:
        if not log.text:
            raise log.error("a binary file, not a compiler's log or Vela's debug database (NAME_debug.xml)")
    databases = [log for log in logs if _DATABASE.match(log.text)]
    layers = [log for log in logs if database.LAYERS.search(log.text)]
    for given in databases:
        database.track(mapping, given, layers)
    if layers and not databases:
        raise layers[0].error("Vela's table of layers does not number them; also give --log NAME_debug.xml")
    runs = []
    for log in logs:
        if log in databases or log in layers:
            continue
        if found := reasons.read_runs(log.text):
            runs += [(log, messages) for messages in found]
        elif not _VELA.search(log.text):
            mapping.notes.append(f"{PurePath(log.name).name} holds no message of Vela or of the Edge TPU compiler.")
    if runs:
        reasons.explain(mapping, runs)

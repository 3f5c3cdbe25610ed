"""From a captured Relay partitioning to a mapping."""

import json
from pathlib import Path

from opmap import formats
from opmap.compilers.relay import hook
from opmap.compilers.relay.matching import match
from opmap.inputs import Input
from opmap.matching.mapping import Mapping


def collect(folder: Path) -> Mapping | None:
    if not (folder / hook.PARTITIONED).exists():
        return None
    source, partitioned = (
        formats.read(Input(name, (folder / name).read_bytes())) for name in (hook.SOURCE, hook.PARTITIONED)
    )
    mapping = match(source, partitioned, is_one_build=True)
    if (folder / hook.TARGET).exists():
        devices = json.loads((folder / hook.TARGET).read_bytes())
        mapping.host, mapping.launcher = devices.get("host"), devices.get("launcher")
    return mapping

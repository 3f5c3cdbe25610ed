"""From a captured ExecuTorch partitioning to a mapping."""

from opmap.compilers.executorch import hook
from opmap.compilers.executorch.ethos_u import add_vela_figures
from opmap.compilers.executorch.matching import match
from opmap.formats.pt2 import read_json
from opmap.formats.pt2.inlining import MAIN
from opmap.inputs import Input
from opmap.mapping import Mapping
from opmap.running.captured import Captured


def collect(capture: Captured) -> Mapping:
    source = read_json(Input("the exported program", capture.read(hook.SOURCE)))
    mapping = match(source, read_json(Input("the edge program", capture.read(hook.PARTITIONED))))
    if (method := capture.read(hook.METHOD).decode()) != MAIN:
        mapping.record.notes.append(f"This is the method {method}.")
    mapping.record.build.compiler = f"ExecuTorch {capture.read(hook.VERSION).decode()}"
    mapping.record.build.target = (
        ",".join({node.placement.target: None for node in mapping.partitioned if node.placement.region}) or None
    )
    arena = int(capture.read(hook.ARENA)) if capture.path(hook.ARENA).exists() else None
    with mapping.record.side_file():
        add_vela_figures(mapping, capture.read(hook.DELEGATES).splitlines(), arena)
    return mapping

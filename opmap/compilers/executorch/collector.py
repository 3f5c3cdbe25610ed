"""From a captured ExecuTorch partitioning to a mapping."""

from opmap.compilers.captured import Captured
from opmap.compilers.executorch import hook
from opmap.compilers.executorch.ethos_u import add_vela_figures
from opmap.compilers.executorch.matching import match
from opmap.formats.pt2 import read_json
from opmap.formats.pt2.inlining import MAIN
from opmap.inputs import Input
from opmap.matching.mapping import Mapping


def collect(capture: Captured) -> Mapping | None:
    folder = capture.folder
    if not (folder / hook.PARTITIONED).exists():
        return None
    source = read_json(Input("the exported program", (folder / hook.SOURCE).read_bytes()))
    mapping = match(source, read_json(Input("the edge program", (folder / hook.PARTITIONED).read_bytes())))
    if (method := (folder / hook.METHOD).read_text("utf-8")) != MAIN:
        mapping.notes.append(f"This is the method {method}.")
    mapping.build.compiler = f"ExecuTorch {(folder / hook.VERSION).read_text('utf-8')}"
    mapping.build.target = (
        ",".join({node.placement.target: None for node in mapping.partitioned if node.placement.region}) or None
    )
    with mapping.side_file():
        add_vela_figures(mapping, (folder / hook.DELEGATES).read_bytes().splitlines())
    return mapping

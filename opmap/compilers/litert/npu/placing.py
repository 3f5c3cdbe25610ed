"""Placements from the log alone. There is no compiled file if LiteRT compiled on the device, or if it failed."""

from pathlib import PurePath

from opmap.compilers.litert.delegates import on_nodes
from opmap.compilers.litert.nodes import subgraphs
from opmap.compilers.litert.npu import records
from opmap.compilers.litert.npu.compiled import stamped_chip
from opmap.compilers.litert.npu.log import Run, Subgraph
from opmap.compilers.litert.npu.matching import describe
from opmap.compilers.litert.npu.verdicts import Attribution
from opmap.errors import OpmapError
from opmap.formats.tflite import Model
from opmap.formats.tflite.composites import NPU_CALL, follow_composites, join_inlined
from opmap.graph import ON_HOST, Node, Placement
from opmap.inputs import Input
from opmap.mapping import Mapping, Match
from opmap.wording import count


def place(source: Model, given: Input) -> Mapping:
    """What runs where. If the plug-in failed after it had selected operators, none of them runs on the NPU."""
    run, mapping = selection(source, given)
    if run.succeeded is False and any(each.selected for each in run.subgraphs):
        raise given.error("the plug-in selected operators, but then failed to compile them, so none runs on the NPU")
    if run.succeeded is None:
        mapping.record.warnings.append(f"{given.name}: does not show that the plug-in compiled what it selected")
    return mapping


def selection(source: Model, given: Input) -> tuple[Run, Mapping]:
    """What the plug-in selected, whether or not it went on to compile it."""
    check_is_source(source)
    run, mapping = records.last_fitting(given, source, lambda run: _map(source, run))
    describe(mapping, run.chip)
    mapping.record.build.model = PurePath(source.origin.removesuffix(".gz")).stem if source.origin[0] != "<" else None
    return run, mapping


def check_is_source(model: Model) -> None:
    if stamped_chip(model):
        raise OpmapError(f"{model.origin}: is compiled for an NPU already; use `opmap report SOURCE COMPILED`")


def _map(source: Model, run: Run) -> Mapping:
    mapping, first_region = on_nodes(source, {}), 0
    for subgraph in run.subgraphs:
        region = f"{run.chip.target}#{first_region}" if subgraph.regions == 1 else None
        candidates = records.offered(source, run, subgraph)
        _place_subgraph(mapping, source, subgraph, candidates, Placement(run.chip.target, region, None, None))
        first_region += subgraph.regions
    join_inlined(mapping, subgraphs(source))
    follow_composites(mapping)
    return mapping


def _place_subgraph(
    mapping: Mapping, source: Model, subgraph: Subgraph, candidates: list[Node], npu: Placement
) -> None:
    """The log names only refusals. The rest is on the NPU if they add up to its count of refused operators."""
    found, refused = Attribution(source, subgraph, candidates), subgraph.total - subgraph.selected
    calls = [index for index, node in enumerate(candidates) if node.attrs.get("name") == NPU_CALL]
    is_complete = len({*found.named, *found.counted, *calls}) == refused
    if not is_complete and subgraph.selected:
        found.unattributed.update(refusal.text for refusal in found.counted.values())
        found.counted.clear()
        mapping.record.notes.append(
            f"The log identifies {len(found.named):,} of the {count(refused, 'operator')} that the plug-in refused in "
            f"subgraph {subgraph.function}, so the place of the others is unknown. The compiled file tells all."
        )
    for index, node in enumerate(candidates):
        if index in calls:
            found.named.pop(index, None)
            mapping.matches[node] = Match("inferred", (Placement(npu.target, None, None, None),), (node,))
        elif index in found.named or index in found.counted or not subgraph.selected:
            mapping.matches[node] = Match("tracked", (ON_HOST,), (node,))
        elif is_complete:
            mapping.matches[node] = Match("inferred", (npu,), (node,))
    records.explain(mapping, subgraph, candidates, found)

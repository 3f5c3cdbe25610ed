"""Holding a plug-in's log against a build, and giving its reasons to the operators on the host."""

from collections.abc import Callable
from typing import TypeVar

from opmap.compilers.litert.nodes import other_model, subgraphs
from opmap.compilers.litert.npu import log
from opmap.compilers.litert.npu.compiled import stamped_chip
from opmap.compilers.litert.npu.log import Run, Subgraph
from opmap.compilers.litert.npu.verdicts import Attribution, ContradictionError
from opmap.errors import NoPlacementsError
from opmap.formats.tflite import Model, as_model
from opmap.formats.tflite.composites import NPU_CALL, bodies, expanded
from opmap.graph import ON_HOST, Graph, Node
from opmap.inputs import Input
from opmap.mapping import Mapping, Refusal
from opmap.wording import count

_T = TypeVar("_T")


def apply(mapping: Mapping, given: Input) -> None:
    if mapping.partitioned is mapping.source:  # the log gave the placements, and with them its reasons
        return
    compiled = as_model(mapping.partitioned)
    run, found = last_fitting(given, compiled, lambda run: _attribute(mapping, run))
    for subgraph, (candidates, attribution) in zip(run.subgraphs, found, strict=True):
        explain(mapping, subgraph, candidates, attribution)
    unasked = subgraphs(mapping.source).keys() - {each.function for each in run.subgraphs} - bodies(mapping.source)
    if run.has_start and run.succeeded:
        left_out = Refusal("its subgraph is not among those to compile", "on purpose")
        mapping.record.reasons.update({node: left_out for node in mapping.source.operators if node.function in unasked})
    elif unasked:
        mapping.record.warnings.append(f"{given.name}: is cut short: it has nothing on subgraph {min(unasked)}")


def last_fitting(given: Input, model: Graph, fit: Callable[[Run], _T]) -> tuple[Run, _T]:
    """A log may be of several models and chips. `fit` raises ContradictionError for a run of another."""
    if not (runs := log.read(given.text)):
        raise NoPlacementsError(
            f"{given.name}: has no line `Partitioned subgraph`, so it is cut short, or LiteRT failed before that"
        )
    causes = []
    for run in reversed(runs):
        try:
            return run, fit(run)
        except ContradictionError as error:
            causes.append(str(error))
    raise other_model(given, model, causes[0])


def offered(source: Model, run: Run, subgraph: Subgraph) -> list[Node]:
    """The operators that the plug-in was asked about, in order. After inlining, those of every composite are listed."""
    listed, function = subgraphs(source), subgraph.function
    if function not in listed:
        raise ContradictionError(f"it has a subgraph {function}, and the source has {count(len(listed), 'subgraph')}")
    if subgraph.has_inlined:
        return expanded(listed, function)
    if subgraph.total != len(listed[function]) and not run.may_rewrite:
        counted = count(subgraph.total, "operator")
        raise ContradictionError(
            f"it has {counted} in subgraph {function}, and the source has {len(listed[function]):,}"
        )
    return listed[function]


def explain(mapping: Mapping, subgraph: Subgraph, candidates: list[Node], found: Attribution) -> None:
    reasons = found.counted | found.named
    mapping.record.reasons.update({candidates[index]: refusal for index, refusal in reasons.items()})
    for text, number in found.unattributed.items():
        mapping.record.notes.append(f"Unattributed reason for {count(number, 'operator')}: {text}")
    own = [node for node in mapping.source.operators if node.function == subgraph.function]
    refused = subgraph.total - subgraph.selected - sum(node.attrs.get("name") == NPU_CALL for node in own)
    if (silent := refused - len(reasons) - found.unattributed.total()) > 0:
        mapping.record.notes.append(
            f"The log gives no reason for {silent:,} of the {count(refused, 'operator')} that the plug-in refused "
            f"in subgraph {subgraph.function}."
        )


def _attribute(mapping: Mapping, run: Run) -> list[tuple[list[Node], Attribution]]:
    source, found = as_model(mapping.source), []
    for subgraph in run.subgraphs:
        # An operator that is unknown may be on the host too.
        candidates = [
            node
            for node in offered(source, run, subgraph)
            if node not in mapping.matches or ON_HOST in mapping.matches[node].placements
        ]
        found.append((candidates, Attribution(source, subgraph, candidates)))
    _check_file(as_model(mapping.partitioned), run)
    return found


def _check_file(compiled: Model, run: Run) -> None:
    """Subgraphs are compared by their counts, since their numbers change when the bodies of composites are dropped."""
    if not (chip := stamped_chip(compiled)):
        raise ContradictionError("it is the log of an NPU's plug-in, and no such plug-in compiled that file")
    for logged, stamped in zip(run.chip, chip, strict=True):
        if logged and stamped and logged.lower() != stamped.lower():
            raise ContradictionError(f"it compiles for {logged}, and the file is for {stamped}")
    # The composite `odml.npu_call` becomes a region though it is not selected, so only the sum is certain.
    sizes = set(map(len, subgraphs(compiled).values()))
    for each in run.subgraphs:
        if (left := each.total - each.selected) + each.regions not in sizes:
            raise ContradictionError(
                f"it has {count(each.regions, 'region')} and {count(left, 'host operator')} in subgraph "
                f"{each.function}, and the file does not"
            )
    if run.size not in (None, len(compiled.given.data)):
        raise ContradictionError(f"it writes {run.size:,} bytes, and the file has {len(compiled.given.data):,}")

"""The `Editor` of `formats/editing.py`, for TFLite.

A source operator's anchor is its subgraph and position. A draft has its anchors in a file beside it.
"""

import json
import shutil
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain, count
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opmap.errors import OpmapError
from opmap.formats.editing import MARK, NO_MATCH, Anchors, Applied, Rewrite, Sizes
from opmap.formats.tflite.fixing.comparison import compare
from opmap.formats.tflite.fixing.kinds import ELEMENTWISE, REDUCTIONS, ROW_WISE, SELECTING
from opmap.formats.tflite.fixing.model import Model
from opmap.formats.tflite.fixing.proof import prove
from opmap.formats.tflite.fixing.rule import Replacement, Rule
from opmap.formats.tflite.fixing.rules import RULES
from opmap.formats.tflite.fixing.tensors import Operator
from opmap.graph.analyses import post_order

__all__ = ["apply", "compare", "propose", "save", "start"]

_RULES = {rule.name: rule for rule in RULES}
_CHAINED = ELEMENTWISE | REDUCTIONS | ROW_WISE | SELECTING
_LARGEST_FILE = 2**31 - 2**24  # a flatbuffer's limit, less some room for new constants
# These entries of metadata refer to tensors by position, and later tools add them.
_POSITIONAL = (b"COMPRESSION_METADATA", b"OfflineMemoryAllocation")


def start(model: Path, draft: Path) -> Anchors:
    if model.stat().st_size > _LARGEST_FILE:
        raise OpmapError(f"{model}: cannot rewrite a TFLite model of 2 GiB or more")
    found = Model(model.read_bytes())
    for entry in found.root.metadata or ():
        if entry.name in _POSITIONAL:
            raise OpmapError(
                f"{model}: a rewrite would invalidate its {entry.name.decode()}; fix the model before that is added"
            )
    shutil.copyfile(model, draft)
    return _write_anchors(found, draft)


def propose(draft: Path, wanted: Collection[str], sizes: Sizes) -> list[Rewrite]:
    model = _open(draft)
    roots = set(post_order([each for each in model.operators if each.anchor in wanted], partial(_followers, model)))
    return [
        rewrite
        for rule in RULES
        for root in model.operators
        if rule.is_speculative or root in roots
        for rewrite in _proposals(model, rule, root, wanted)
    ]


def apply(draft: Path, rewrites: Sequence[Rewrite], new: Path, sizes: Sizes) -> tuple[Anchors, list[Applied]]:
    model = _open(draft)
    names = {each.record.name for each in model.tensors}
    results = [_apply(model, each, names) for each in rewrites]
    model.write(new)
    return _write_anchors(model, new), results


def save(model: Path, draft: Path, output: Path, sizes: Sizes) -> list[str]:
    """The mark is in a buffer that nothing refers to, which leaves the description and the metadata as they are."""
    found = Model(draft.read_bytes())
    if MARK.encode() not in found.content:
        found.root.buffers.append(schema.BufferT(np.frombuffer(MARK.encode(), np.uint8)))
    found.write(output)
    return []


def _followers(model: Model, operator: Operator) -> list[Operator]:
    """The readers of its results that a rule could match together with it."""
    return [each for result in operator.outputs for each in model.readers[result] if each.op in _CHAINED]


def _proposals(model: Model, rule: Rule, root: Operator, wanted: Collection[str]) -> Iterator[Rewrite]:
    """An unequal offer is proposed too if it was asked for and is no guess, so that the user learns why it failed."""
    found = list(rule.replacements(model, root))
    if not rule.is_speculative:
        found = [each for each in found if any(operator.anchor in wanted for operator in each.old)]
    expected = [each for each in found if not (rule.is_speculative or each.offer.is_guess)]
    if chosen := found[0] if len(found) == len(expected) == 1 else _first_proven(found, expected):
        anchors = tuple(str(each.anchor) for each in chosen.old)
        shapes = [each.shape for each in chosen.sources]
        depends_on_size = rule.is_speculative or rule.is_for_memory
        sizes = shapes if depends_on_size else list(map(len, shapes))
        kind = f"{[each.op for each in chosen.old]} {root.output.dtype} {sizes}"
        yield Rewrite(
            rule.name, chosen.offer.summary, anchors[-1], anchors, kind, rule.is_speculative, rule.is_for_memory
        )


def _first_proven(found: list[Replacement], fallbacks: list[Replacement]) -> Replacement | None:
    return next(chain((each for each in found if not prove(each).failure), fallbacks), None)


def _apply(model: Model, rewrite: Rewrite, names: set[bytes]) -> Applied:
    roots = [each for each in model.operators if each.anchor == rewrite.anchor]
    found = [each for root in roots for each in _RULES[rewrite.rule].replacements(model, root)]
    found = [each for each in found if each.offer.summary == rewrite.summary]
    if not (chosen := _first_proven(found, found)):
        return Applied(NO_MATCH)
    if (proof := prove(chosen)).failure:
        return Applied(proof)
    for number, operator in enumerate(chosen.new):
        operator.anchor = f"{rewrite.anchor}/{rewrite.rule}.{number}"
    _name_tensors(chosen, names)
    model.replace(chosen.old, chosen.new, chosen.offer.result)
    return Applied(proof, tuple(str(each.anchor) for each in chosen.new))


def _name_tensors(replacement: Replacement, names: set[bytes]) -> None:
    """Compilers' records know an operator by its result's name, so each is unique. It continues the old result's."""
    stem = replacement.root.output.record.name or b"fix"
    for operator in replacement.new:
        made = [each for each in operator.inputs if each.is_constant and not each.record.buffer]
        for tensor in (operator.output, *(each for each in made if not each.record.name)):
            tried = (b"%s_%s%d" % (stem, operator.op.lower().encode(), number) for number in count())
            tensor.record.name = next(name for name in tried if name not in names)
            names.add(tensor.record.name)


def _open(draft: Path) -> Model:
    model = Model(draft.read_bytes())
    for operator, anchor in zip(model.operators, json.loads(draft.with_suffix(".json").read_bytes()), strict=True):
        operator.anchor = anchor
    return model


def _write_anchors(model: Model, draft: Path) -> Anchors:
    anchors = [str(each.anchor) for each in model.operators]
    draft.with_suffix(".json").write_bytes(json.dumps(anchors).encode())
    return {(str(each.subgraph), str(position)): str(each.anchor) for each, position in model.positions().items()}

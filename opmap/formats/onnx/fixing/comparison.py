"""Running a whole rewritten model beside the original. One session is open at a time, to bound the memory."""

from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.editing import Sizes
from opmap.formats.onnx.fixing.execution import RunError, Session
from opmap.formats.onnx.fixing.facts import Facts
from opmap.formats.onnx.fixing.storage import save_draft
from opmap.formats.samples import TOLERANCES, Operand, difference, edge_cases, is_float, nudged
from opmap.reports.proofs import Comparison, Proof

_DEPTH_FACTOR = 100  # rounding adds up over the layers, so a model is allowed more than one rewrite is
_MOST_TOLERANCE = 2e-2
_OPEN_SIZES = (8, 1, 64)  # tried in turn for dimensions that are not static
_CASES = 2

Feed = dict[str, Any]


def compare(first: Path, draft: Path, rewritten: Collection[str], sizes: Sizes) -> Comparison:
    model, random = ir.load(first), np.random.default_rng(0)
    try:
        feeds, expected = _run_original(first, model, sizes)
    except RunError as error:
        return Comparison("not run", Proof(failure=str(error)))
    try:
        error = _largest(expected, _run(draft, feeds))
    except RunError as failure:
        return Comparison("different", Proof(failure=str(failure)))
    floats = [each.dtype for outputs in expected for each in outputs if is_float(each.dtype)]
    floats += [each.dtype.numpy() for each in model.graph.initializers.values() if each.dtype == ir.DataType.FLOAT16]
    tolerance = min(
        _DEPTH_FACTOR * max((TOLERANCES.get(each.itemsize, 0) for each in floats), default=0), _MOST_TOLERANCE
    )
    if error <= tolerance:
        return Comparison("equal", Proof(len(feeds), error, tolerance))
    _round_differently(facts := Facts(first, sizes), rewritten, random)
    save_draft(facts.model, shaken := draft.with_name(f"rounded-{draft.name}"))
    nearby = [{name: nudged(array, random) for name, array in feed.items()} for feed in feeds]
    try:
        is_unstable = _largest(expected, _run(shaken, nearby)) > tolerance
    except RunError:
        is_unstable = False
    return Comparison("unstable" if is_unstable else "different", Proof(len(feeds), tolerance=tolerance))


def _run_original(path: Path, model: ir.Model, sizes: Sizes) -> tuple[list[Feed], list[list[Any]]]:
    """The made-up inputs that the original accepts, and its outputs for them."""
    inputs = [each for each in model.graph.inputs if not each.is_initializer()]
    if not all(isinstance(each.type, ir.TensorType) and each.shape is not None for each in inputs):
        raise RunError("an input is no tensor of known rank")
    session, failure = Session(path), RunError()
    for open_size in _OPEN_SIZES:
        feeds, results = [], []
        for feed in _feeds(inputs, sizes, open_size):
            try:
                results.append(_tensors(session.run(feed)))
                feeds.append(feed)
            except RunError as error:
                failure = error
        if feeds:
            return feeds, results
    raise failure


def _feeds(inputs: list[ir.Value], sizes: Sizes, open_size: int) -> Iterator[Feed]:
    operands = []
    for each in inputs:
        shape = [n if isinstance(n, int) and n >= 0 else sizes.get(str(n), open_size) for n in each.shape or ()]
        operands.append(Operand((each.dtype or ir.DataType.FLOAT).numpy(), shape))
    for case in islice(edge_cases(operands), _CASES):
        yield {each.name or "": array for each, array in zip(inputs, case.inputs, strict=True)}


def _run(path: Path, feeds: list[Feed]) -> list[list[Any]]:
    session = Session(path)
    return [_tensors(session.run(feed)) for feed in feeds]


def _tensors(outputs: list[Any]) -> list[Any]:
    """With each sequence replaced by its elements."""
    return [np.asarray(each) for output in outputs for each in (output if isinstance(output, list) else [output])]


def _largest(expected: list[list[Any]], actual: list[list[Any]]) -> float:
    if list(map(len, expected)) != list(map(len, actual)):
        return np.inf
    runs = zip(expected, actual, strict=True)
    return max((difference(*pair) for old, new in runs for pair in zip(old, new, strict=True)), default=0.0)


def _round_differently(facts: Facts, names: Collection[str], random: Any) -> None:
    """Change the last bits of these float tensors, as any rewrite may. Inputs such as token ids allow no tiny change."""
    for node in list(facts.graph):
        for value in node.outputs:
            if value.name not in names or not value.dtype or value.dtype.numpy().kind != "f":
                continue
            # One factor for the whole tensor would cancel in a normalisation or a dynamic quantisation.
            shape = [size if isinstance(size, int) else 1 for size in (facts.shape(value) or ())[-1:]]
            factors = ir.tensor(nudged(np.ones(shape, value.dtype.numpy()), random))
            constant = ir.node("Constant", [], {"value": factors}, name=facts.unused_name("rounding"))
            product = ir.node("Mul", [None, constant.outputs[0]], name=facts.unused_name("rounding"))
            constant.outputs[0].name = facts.unused_name(f"{value.name}_factors")
            product.outputs[0].name = facts.unused_name(f"{value.name}_rounded")
            for user, position in list(value.uses()):
                user.replace_input_with(position, product.outputs[0])
            product.replace_input_with(0, value)
            facts.graph.insert_after(node, [constant, product])

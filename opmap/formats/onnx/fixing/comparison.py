"""Running a whole rewritten model beside the original. One session is open at a time, to bound the memory.

If a change in the last bits moves the original's results as much as the rewrites do, the comparison shows nothing, and
the result rests on the proof of each rewrite.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.editing import Sizes
from opmap.formats.onnx.fixing.execution import RunError, Session
from opmap.formats.onnx.fixing.facts import Facts
from opmap.formats.onnx.fixing.proof import indexed_size
from opmap.formats.onnx.fixing.storage import save_draft
from opmap.formats.samples import TOLERANCES, difference, is_float
from opmap.reports.proofs import Comparison, Proof

_DEPTH_FACTOR = 100  # rounding adds up over the layers, so a model is allowed more than one rewrite is
_MOST_TOLERANCE = 2e-2
_OPEN_SIZES = (8, 1, 64, 224)  # tried in turn for dimensions that are not static
_SHAKES = (0.1, 1, 1)  # the size of each tiny change, as a share of one rewrite's tolerance
_SHAKE_FACTOR = 4  # a difference up to this many times what a tiny change causes is put down to rounding

Feed = dict[str, Any]
Outputs = list[list[Any]]  # for each feed


def compare(first: Path, draft: Path, rewritten: Collection[str], sizes: Sizes) -> Comparison:
    facts = Facts(first, sizes)
    try:
        feeds, expected = _run_original(first, facts)
    except RunError as error:
        return Comparison("not run", Proof(failure=str(error)))
    try:
        errors = _differences(expected, _run(draft, feeds))
    except RunError as error:
        return Comparison("different", Proof(failure=str(error)))
    tolerance = _tolerance(facts, expected)
    if errors.max(initial=0) <= tolerance:
        return Comparison("equal", Proof(len(feeds), float(errors.max(initial=0)), tolerance))
    proof, allowed = Proof(len(feeds), tolerance=tolerance), np.full(errors.shape, tolerance)
    for seed, share in enumerate(_SHAKES):
        random, shaken = np.random.default_rng(seed), draft.with_name(f"shaken-{draft.name}")
        save_draft(_shaken(Facts(first, sizes), rewritten, share, random), shaken)
        nearby = [{name: _changed(array, share, random) for name, array in feed.items()} for feed in feeds]
        with suppress(RunError):
            allowed = np.maximum(allowed, _SHAKE_FACTOR * _differences(expected, _run(shaken, nearby)))
        if (errors <= allowed).all():
            return Comparison("unstable", proof)
    return Comparison("different", proof)


def _tolerance(facts: Facts, expected: Outputs) -> float:
    """By the narrowest float that the model gives out or computes in."""
    types = {each.dtype for outputs in expected for each in outputs}
    types |= {value.dtype.numpy() for node in facts.graph for value in node.outputs if value.dtype}
    widest = max((TOLERANCES.get(each.itemsize, 0) for each in types if is_float(each)), default=0)
    return min(_DEPTH_FACTOR * widest, _MOST_TOLERANCE)


def _run_original(path: Path, facts: Facts) -> tuple[list[Feed], Outputs]:
    """The made-up inputs that the original accepts, and its outputs for them."""
    inputs = [each for each in facts.graph.inputs if not each.is_initializer()]
    if not all(isinstance(each.type, ir.TensorType) and facts.shape(each) is not None for each in inputs):
        raise RunError("an input is no tensor of known rank")
    session, failure = Session(path), RunError("its results are not numbers")
    for open_size in _OPEN_SIZES:
        feeds, results = [], []
        for feed in _feeds(facts, inputs, open_size):
            try:
                outputs = _tensors(session.run(feed))
            except RunError as error:
                failure = error
                continue
            if not all(is_float(each.dtype) and np.isnan(each).all() for each in outputs):  # that would show nothing
                results.append(outputs)
                feeds.append(feed)
        if feeds:
            return feeds, results
    raise failure


def _feeds(facts: Facts, inputs: list[ir.Value], open_size: int) -> Iterator[Feed]:
    """Token ids range over their table. Other integers may be masks, so they are ones, or ones and zeros."""
    random = np.random.default_rng(0)

    def draw(value: ir.Value, is_positive: bool, has_ids: bool) -> Any:
        shape = [size if isinstance(size, int) and size >= 0 else open_size for size in facts.shape(value) or ()]
        dtype = (value.dtype or ir.DataType.FLOAT).numpy()
        array: Any
        if is_float(dtype):
            array = random.random(shape) if is_positive else random.standard_normal(shape)
        elif has_ids and (rows := indexed_size(facts, value)):
            array = random.integers(0, rows, shape)
        elif dtype.kind in "iu" and dtype.itemsize == 1:  # pixels, or quantised data
            array = random.integers(0, 256, shape)
        else:
            array = random.integers(int(is_positive), 2, shape)
        return np.asarray(array).astype(str if dtype.kind in "OS" else dtype)

    for choices in ((True, True), (False, True), (False, False)):
        yield {each.name or "": draw(each, *choices) for each in inputs}


def _run(path: Path, feeds: list[Feed]) -> Outputs:
    session = Session(path)
    return [_tensors(session.run(feed)) for feed in feeds]


def _tensors(outputs: list[Any]) -> list[Any]:
    """With each sequence as one flat tensor. What is no tensor, such as a map, is compared as text."""
    flat = [np.concatenate([[], *map(np.ravel, each)]) if _is_sequence(each) else each for each in outputs]
    return [each if isinstance(each, np.ndarray) else np.array(repr(each)) for each in flat]


def _is_sequence(output: object) -> bool:
    return isinstance(output, list) and all(isinstance(each, np.ndarray) for each in output)


def _differences(expected: Outputs, actual: Outputs) -> Any:
    """For each output, its largest difference in any run."""
    runs = zip(expected, actual, strict=True)
    return np.max([[difference(*pair) for pair in zip(old, new, strict=True)] for old, new in runs], axis=0)


def _changed(array: Any, share: float, random: Any) -> Any:
    if array.dtype.kind != "f":
        return array
    factors = 1 + random.uniform(-1, 1, array.shape) * share * TOLERANCES[array.dtype.itemsize]
    return np.asarray(array * factors).astype(array.dtype)


def _shaken(facts: Facts, names: Collection[str], share: float, random: Any) -> ir.Model:
    """The model with the last bits of some tensors changed, as a rewrite may. Token ids allow no tiny change."""
    for node in list(facts.graph):
        for value in node.outputs:
            if value.name not in names or not value.dtype or value.dtype.numpy().kind != "f":
                continue
            # One factor for the whole tensor would cancel in a normalisation or a dynamic quantisation.
            shape = [size if isinstance(size, int) else 1 for size in (facts.shape(value) or ())[-1:]]
            factors = ir.tensor(_changed(np.ones(shape, value.dtype.numpy()), share, random))
            constant = ir.node("Constant", [], {"value": factors}, name=facts.unused_name("rounding"))
            product = ir.node("Mul", [None, constant.outputs[0]], name=facts.unused_name("rounding"))
            constant.outputs[0].name = facts.unused_name(f"{value.name}_factors")
            product.outputs[0].name = facts.unused_name(f"{value.name}_rounded")
            for user, position in list(value.uses()):
                user.replace_input_with(position, product.outputs[0])
            product.replace_input_with(0, value)
            facts.graph.insert_after(node, [constant, product])
    return facts.model

"""Weights that the host would compute for the accelerator."""

from collections.abc import Iterator
from contextlib import suppress

from opmap.formats.tflite.fixing.execution import REFERENCE, REFUSALS, Runner
from opmap.formats.tflite.fixing.model import Model, standalone
from opmap.formats.tflite.fixing.rule import Offer, rule
from opmap.formats.tflite.fixing.tensors import Operator


@rule("dense-weights", "DENSIFY")
def dense_weights(model: Model, root: Operator) -> Iterator[Offer]:
    """A pruned model stores sparse weights, and each DENSIFY on the host may end a region."""
    with suppress(*REFUSALS):
        (values,) = Runner(standalone([root], [], [root.output]), REFERENCE).run([])
        dense = root.output.like(values=values)
        dense.record.name = root.output.record.name
        yield Offer("its result stored as dense weights", dense)

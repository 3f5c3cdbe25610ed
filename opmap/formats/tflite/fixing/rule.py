"""What a TFLite rewrite rule is. A rule says what may replace an operator; the proof and the search are not in it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from opmap.formats.tflite.fixing.kinds import is_plain
from opmap.formats.tflite.fixing.model import Model
from opmap.formats.tflite.fixing.tensors import Operator, Tensor, operators_between
from opmap.graph.analyses import post_order


class Offer(NamedTuple):
    """A tensor to take the place of an operator's result: one of the model's, or one that new operators compute."""

    summary: str
    result: Tensor
    needs_table: bool = False  # whether it is equal is known only by trying every value of its quantised operands
    is_guess: bool = False  # nothing suggests that it is equal, so its failure is not worth reporting


@dataclass(frozen=True)
class Rule:
    """Of several offers for one operator, the first that is proven counts."""

    name: str
    ops: frozenset[str]  # of the last operator that it replaces
    offers: Callable[[Model, Operator], Iterator[Offer]]
    is_speculative: bool = False  # it saves work, wherever the operator runs
    is_for_memory: bool = False

    def replacements(self, model: Model, root: Operator) -> Iterator["Replacement"]:
        if root.op in self.ops and (root.variables or root.op == "DENSIFY") and _is_plain(root):
            for offer in self.offers(model, root):
                found = Replacement(root, offer)
                if all(map(_is_plain, found.old)) and (found.new or _can_bypass(model, root, offer.result)):
                    yield found


def rule(
    name: str, ops: str | frozenset[str], is_speculative: bool = False
) -> Callable[[Callable[[Model, Operator], Iterator[Offer]]], Rule]:
    return lambda offers: Rule(name, frozenset(ops.split()) if isinstance(ops, str) else ops, offers, is_speculative)


class Replacement:
    """An offer, with the old and the new operators between the same sources and the result."""

    def __init__(self, root: Operator, offer: Offer) -> None:
        self.root, self.offer = root, offer
        tensors = post_order([offer.result], lambda each: _new_operands(each) or [])
        self.sources = [each for each in tensors if _new_operands(each) is None and not each.is_constant]
        self.old = operators_between(self.sources, root.output)
        self.new = operators_between(self.sources, offer.result)


def _new_operands(tensor: Tensor) -> list[Tensor] | None:
    return tensor.producer.variables if tensor.producer and tensor.producer.anchor is None else None


def _is_plain(operator: Operator) -> bool:
    """A pool must keep its operand's scale: LiteRT ignores another one, to which an NPU would convert."""
    if operator.op.endswith("POOL_2D") and not operator.output.has_type_of(operator.inputs[0]):
        return False
    inputs = [] if operator.op == "DENSIFY" else operator.inputs
    return len(operator.outputs) == 1 and all(each and is_plain(each) for each in (*inputs, operator.output))


def _can_bypass(model: Model, root: Operator, source: Tensor) -> bool:
    """An output keeps its tensor, so the source's operator must then write that, and nothing else need its own."""
    return root.output not in model.outputs or bool(source.producer and source not in model.outputs)

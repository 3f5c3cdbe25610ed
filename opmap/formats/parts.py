"""The parts of a model that is cut, in no format's terms: what each holds, reads and gives.

A format takes part by implementing `PartWriter`, as the module `formats/NAME/fixing/parts.py`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol

from opmap.formats.editing import MARK, Sizes
from opmap.formats.subgraphs import Subgraphs, Tensor
from opmap.graph import Graph
from opmap.graph.analyses import post_order

PART_MARK = f"{MARK} as one part of a model"
ROLES = BEFORE, ACCELERATOR, AFTER = "before", "accelerator", "after"  # in the order in which they run

Arrays = dict[str, Any]  # by the names of their tensors


class Split(NamedTuple):
    """Operators are positions in the main function."""

    own: Mapping[str, Sequence[int]]  # by role
    copied: frozenset[int]  # those that go into each part which reads their results


class WrittenPart(NamedTuple):
    members: list[int]  # for each of its operators, the position in the model
    inputs: list[str]
    outputs: list[str]


class RunError(Exception):
    """A model does not load, or does not accept its inputs."""


class Runner(NamedTuple):
    """A model on the CPU. It keeps its state from one run to the next."""

    inputs: list[str]
    run: Callable[[Arrays], Arrays]


class PartWriter(Protocol):
    def read_draft(self, draft: Path, sizes: Sizes) -> Graph: ...

    def write(
        self, model: Path, draft: Path, split: Split, paths: Mapping[str, Path], sizes: Sizes
    ) -> tuple[dict[str, WrittenPart], list[str]]:
        """Write the parts of a draft, stored as `model` is. Returns those that there are, and notes to show.

        Raises UncutError if parts cannot stand for the model.
        """

    def load(self, path: Path) -> Runner:
        """Raises RunError, as does a run."""


@dataclass
class Layout(Generic[Tensor]):
    """The operators of one part, and the tensors that it exchanges. The model's own come first, in their order."""

    members: list[int]
    inputs: list[Tensor]
    outputs: list[Tensor]


def lay_out(
    model: Subgraphs[Tensor], split: Split, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> dict[str, Layout[Tensor]]:
    """The parts that have results. The last also gives those of the model's `outputs` that no operator computes."""
    writer = {tensor: at for tensor, at in model.writer.items() if tensor not in model.constants}
    owner = {at: role for role, own in split.own.items() for at in own}

    def copies(position: int) -> list[int]:
        return [writer[each] for each in model.reads[position] if writer.get(each) in split.copied]

    wanted, layouts = set(outputs), {}
    for role in reversed(ROLES):
        made = [tensor for tensor, at in writer.items() if owner.get(at) == role]
        made += [tensor for tensor in outputs if role == AFTER and tensor not in writer]
        inside = set(post_order(split.own[role], copies))
        inside -= {at for at in inside if model.writes[at] and model.constants.issuperset(model.writes[at])}
        read = {tensor for at in inside for tensor in model.reads[at]}.union(made)
        fed = [each for each in inputs if each in read]
        fed += [tensor for tensor, at in writer.items() if tensor in read and at not in inside]
        if given := wanted.intersection(made):
            results = list(dict.fromkeys(tensor for tensor in (*outputs, *made) if tensor in given))
            layouts[role] = Layout([at for at in model.operators if at in inside], fed, results)
            wanted.update(fed)
    return dict(reversed(layouts.items()))

"""Choosing what a model of some operators must hold, in no format's terms. Each format writes the file."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Generic, TypeVar

import networkx as nx

from opmap.graph import Graph, Node
from opmap.graph.analyses import post_order

Tensor = TypeVar("Tensor", bound=Hashable)  # a name or a number


class Subgraphs(ABC, Generic[Tensor]):
    """Cuts subgraphs out of a model's main function. An operator is given by its position in the file."""

    def __init__(
        self,
        graph: Graph,
        function: str,
        wiring: Sequence[tuple[Sequence[Tensor], Sequence[Tensor]]],
        outputs: Iterable[Tensor],
        constants: Iterable[Tensor],
    ) -> None:
        """`wiring` has each operator's inputs and outputs. `constants` need no operator to compute them."""
        self.operators = {int(node.id): node for node in graph.operators if node.function == function}
        self.reads = {position: wiring[position][0] for position in self.operators}
        self.writes = {position: wiring[position][1] for position in self.operators}
        self.model_outputs, self.constants = set(outputs), set(constants)
        self.writer: Mapping[Tensor, int] = {
            tensor: at for at, made in self.writes.items() for tensor in made if tensor not in self.constants
        }
        self.folded = set(self.constants)
        for position, node in self.operators.items():
            if node.op not in graph.rules.random and self.folded.issuperset(self.reads[position]):
                self.folded.update(self.writes[position])
        # The operators that run at each inference, in topological order. The others fold to constants.
        self.running = [at for at in self.operators if not self.folded.issuperset(self.writes[at])]
        self.readers: dict[Tensor, list[int]] = {}
        for position in self.running:
            for tensor in self.reads[position]:
                self.readers.setdefault(tensor, []).append(position)

    @property
    def folding(self) -> list[Node]:
        """The operators that compute constants from other tensors."""
        return [node for at, node in self.operators.items() if self.reads[at] and self.folded >= {*self.writes[at]}]

    @abstractmethod
    def write(self, positions: Collection[int], path: Path, made_up: bool = False) -> None:
        """Write a model of these operators; of none, a trivial one. Its weights may go into a file beside it.

        With `made_up`, it has made-up weights and names, or UncutError is raised.
        """

    def comes_along(self, tensor: Tensor) -> bool:
        """Whether a tensor's writer stays with its readers, since an input in its place would change them."""
        return tensor in self.folded

    def complete(self, positions: Iterable[int]) -> list[int]:
        """These operators and those that come along with them, in topological order."""

        def needs(position: int) -> list[int]:
            return [
                self.writer[each] for each in self.reads[position] if each in self.writer and self.comes_along(each)
            ]

        needed = set(post_order(list(positions), needs))
        return [position for position in self.operators if position in needed]

    def boundary(self, members: Sequence[int]) -> tuple[list[Tensor], list[Tensor]]:
        """The tensors that these operators read from outside, constants included, and their outputs.

        A result that the rest of the model reads is an output, or a compiler could fuse what it cannot in the model.
        """
        inside = set(members)
        read = dict.fromkeys(tensor for position in members for tensor in self.reads[position])
        outputs: list[Tensor] = []
        for position in members:
            results = [tensor for tensor in self.writes[position] if tensor not in self.folded]
            used = [tensor for tensor in results if tensor in self.model_outputs or tensor in self.readers] or results
            outputs += [t for t in used if t in self.model_outputs or t not in read or set(self.readers[t]) - inside]
        return [tensor for tensor in read if self.writer.get(tensor) not in inside], outputs

    def nearest_first(self, positions: Sequence[int], start: int) -> list[int]:
        """The operators, ordered by their distance from one of them. Those not connected to it come last."""
        links: nx.Graph[Hashable] = nx.Graph()
        links.add_node(start)
        for position in positions:
            tensors = [each for each in (*self.reads[position], *self.writes[position]) if each not in self.folded]
            links.add_edges_from((position, (tensor,)) for tensor in tensors)
        distances = nx.single_source_shortest_path_length(links, start)
        return sorted(positions, key=lambda position: (distances.get(position, len(links)), -position))

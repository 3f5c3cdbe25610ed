"""The metadata with which the converter keeps operators that have side effects, such as ASSIGN_VARIABLE, in order.

It is a list of varints: a version, the number of subgraphs, and for each the number of its edges and then their ends.
An end is an operator's position, doubled since it is zigzag-encoded.
"""

from collections.abc import Sequence

from opmap.formats import protobuf

NAME = b"model_control_dependencies"


def renumbered(data: bytes, moves: Sequence[Sequence[int | None]]) -> bytes:
    """`moves` has the new position of each operator of each subgraph. One that was removed had no side effect."""
    numbers = protobuf.packed(data, 0, len(data))
    version, subgraphs = next(numbers), next(numbers)
    result = [version, subgraphs]
    for positions in moves[:subgraphs]:
        edges = [(positions[next(numbers) // 2], positions[next(numbers) // 2]) for _ in range(next(numbers))]
        kept = [(2 * first, 2 * second) for first, second in edges if first is not None and second is not None]
        result += [len(kept), *(end for edge in kept for end in edge)]
    return protobuf.pack(result)

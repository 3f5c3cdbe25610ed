"""What the toolkit's names tell.

It calls a source node by its name, or by its first result if it has none. It names a node of its own by adding a suffix
to the name of the node that it replaces (`Gather_2sl`, `MatMul#1`), of the tensor that it reads (`x_rs`), or of the
tensor that it writes (`y-rs`, `y_rsO`).
"""

import re
from collections.abc import Iterator

from opmap.graph import Graph, Node
from opmap.graph.vocabulary import name_set

# Operators that change only how values are laid out or stored. The toolkit merges, moves and drops them freely.
LAYOUT = name_set("Cast Dropout Flatten Identity Reshape Squeeze Transpose Unsqueeze exDataConvert")
QUANTISERS = name_set("DequantizeLinear QuantizeLinear")

# The suffixes of nodes that only move data, and the operator that each stands for.
_MOVERS = {"tp": "Transpose", "rs": "Reshape", "rsI": "Reshape", "rsO": "Reshape"}
_MOVERS |= {op.lower(): op for op in ("Cast", "Concat", "Expand", "Pad", "Split")}
_MOVER = re.compile(rf"[_-]2?({'|'.join(_MOVERS)})(?:#\d+)*$")
_SEPARATOR = re.compile(r"[_#-]")


def node_names(source: Graph) -> dict[Node, str]:
    """A name that an earlier node has gets the node's index."""
    names, taken = {}, set[str]()
    for operator in source.operators:
        name = operator.name or source.results(operator)[0].tensor or ""
        names[operator] = f"{name}_{operator.id}" if name in taken else name
        taken.add(name)
    return names


def mover_kind(name: str, final_kind: str | None = None) -> str | None:
    """The operator that a node of the toolkit's own is, if its name shows that it only moves data.

    Its kind in the table overrules the name: the first of the two convolutions for a large stride ends in `_split`.
    """
    found = _MOVER.search(name)
    kind = _MOVERS[found[1]] if found else None
    return kind if kind and (not final_kind or final_kind in LAYOUT or kind in final_kind) else None


def stems(name: str) -> Iterator[tuple[str, str]]:
    """Each way to split a name into an earlier one and a suffix, the longest stem first."""
    for separator in reversed(list(_SEPARATOR.finditer(name))):
        yield name[: separator.start()], name[separator.start() :]

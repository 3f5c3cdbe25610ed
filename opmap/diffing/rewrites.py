"""Recognising the operators that `opmap fix` made of one operator.

The last of them keeps the old operator's name. The others continue it, as `NAME_rule_0` in ONNX and as
`NAME_reshape0` in TFLite.
"""

import re
from collections import Counter

from opmap.reports.model import Operator, Report

_RULE_AND_NUMBER = re.compile(r"_(?!token_)[a-z][a-z\d-]*_\d+_*$")  # ONNX Runtime numbers its nodes as `_token_0`


def rewritten_parts(report: Report, other: Report) -> dict[int, int]:
    """By each operator of `report` that a rewrite added, the last operator of that rewrite."""
    others = Counter(operator.name for operator in other.operators)
    stems = {
        index: stem
        for index, operator in enumerate(report.operators)
        if operator.name not in others and (stem := _stem(operator))
    }
    if not stems:
        return {}
    own = Counter(operator.name for operator in report.operators)
    named = {operator.name: index for index, operator in enumerate(report.operators) if own[operator.name] == 1}
    found = {}
    for index, stem in stems.items():
        while stem not in others and (shorter := _shorter(stem, stems.get(named.get(stem, -1)))):
            stem = shorter  # a rewrite of what an earlier one made
        if stem in named and others[stem] == 1:
            found[index] = named[stem]
    return found | _of_unnamed(report, stems.keys() - found.keys()) if None in others else found


def _stem(operator: Operator) -> str | None:
    """The name that an operator's own continues, if it has such a form."""
    name = operator.name or ""
    plain, ending = name.rstrip("0123456789"), f"_{operator.op.lower()}"
    return plain.removesuffix(ending) if plain != name and plain.endswith(ending) else _shorter(name, None)


def _shorter(name: str, known: str | None) -> str | None:
    found = _RULE_AND_NUMBER.search(name[-80:])
    return known or (name.removesuffix(found[0]) if found else None)


def _of_unnamed(report: Report, parts: set[int]) -> dict[int, int]:
    """Where the old operator had no name, the last new one has none either, and reads the others."""
    found: dict[int, int] = {}
    for index in reversed(range(len(report.operators) if parts else 0)):
        operator = report.operators[index]
        if operator.name is None or index in found:
            sources = (producer for at in operator.inputs for producer in report.tensors[at].producers)
            found.update({source: found.get(index, index) for source in sources if source in parts})
    return found

"""Comparing attributes and scalars, which printers and passes spell in several ways."""

import re
from itertools import cycle
from math import isclose

from opmap.graph import Node

_ITEM = re.compile(r"[^\s,()\[\]]+")
_NUMBER = re.compile(r"(-?(?:inf|\d+\.?\d*(?:e[+-]?\d+)?))(?:[fiu]\d*)?")


def are_equal(ours: str, theirs: str, axes_of: Node | None = None) -> bool:
    """Whether two values may be one, spelled in two ways: `[1, 1]` and `[1i64, 1i64, 1i64, 1i64]`, or axis -1 and 3."""
    if ours == theirs or any(mark in ours + theirs for mark in ("meta[", "?", "%")):  # the text does not show those
        return True
    first, second = ([_NUMBER.fullmatch(item) for item in _ITEM.findall(text)] for text in (ours, theirs))
    if not all(first + second):
        return ours.strip('"') == theirs.strip('"')
    left, right = ([float(found[1]) for found in items if found] for items in (first, second))
    if axes_of and (not left or not right or min(left + right) < 0):
        operand = axes_of.operands[0].type if axes_of.operands else None
        if not (left and right and operand and operand.shape):
            return True
        left, right = ([axis % len(operand.shape) for axis in axes] for axes in (left, right))
    short, long = sorted((left, right), key=len)
    return bool(short) and all(isclose(a, b, rel_tol=1e-5) for a, b in zip(cycle(short), long, strict=False))

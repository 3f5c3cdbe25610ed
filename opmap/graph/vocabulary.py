"""Operators, attributes and shapes, whichever format spells them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

Shape = tuple[int | None, ...]

_NAMESPACES = {"aten", "contrib", "nn", "ops", "qnn", "quantized_decomposed", "relax", "torch"}


@lru_cache(maxsize=4096)
def base_name(op: str) -> str:
    """`conv2d` for each of `qnn.conv2d`, `CONV_2D` and `aten.conv2d.default`."""
    parts = (part for part in re.split(r"[.:]+", op) if part not in _NAMESPACES)
    return next(parts, op).replace("_", "").lower()


def name_set(names: str) -> frozenset[str]:
    """For a table of operators or attributes, parted by white space."""
    return frozenset(names.split())


def word(attrs: Mapping[str, str], name: str, default: str = "") -> str:
    """An attribute without its quotes."""
    value = attrs.get(name, "").strip("\"'")
    return default if value in ("", "None", "void") else value


def flag(attrs: Mapping[str, str], *names: str) -> bool:
    return any(word(attrs, name).lower() in ("true", "1") for name in names)


def integers(attrs: Mapping[str, str], name: str, *default: int) -> tuple[int, ...]:
    """An integer or a list of them, flattened. Raises ValueError if the attribute is anything else."""
    items = re.findall(r"[^\s,()\[\]]+", word(attrs, name))
    return tuple(int(item.removesuffix("i64")) for item in items) or default


def product(sizes: Iterable[int | None] | None) -> int | None:
    """None if a size is unknown, or so large that the file must be damaged."""
    if sizes is None:
        return None
    total = 1
    for size in sizes:
        if size is None or size < 0:
            return None
        total *= size
        if total >> 63:
            return None
    return total


def total(parts: Sequence[int | None]) -> int | None:
    """A sum that is unknown if any part is."""
    return None if None in parts else sum(filter(None, parts))

"""Reading attributes' text, and arithmetic on sizes that may be unknown."""

import re
from collections.abc import Iterable, Mapping, Sequence

Shape = tuple[int | None, ...]


def name_set(names: str) -> frozenset[str]:
    """The set of the names in a text, separated by white space."""
    return frozenset(names.split())


def word(attrs: Mapping[str, str], name: str, default: str = "") -> str:
    """An attribute without its quotes."""
    value = attrs.get(name, "").strip("\"'")
    return default if value in ("", "None", "void") else value


def flag(attrs: Mapping[str, str], *names: str) -> bool:
    """Whether any of the named attributes is true."""
    return any(word(attrs, name).lower() in ("true", "1") for name in names)


def integers(attrs: Mapping[str, str], name: str, *default: int) -> tuple[int, ...]:
    """An integer or a list of them, flattened. Raises ValueError if the attribute is anything else."""
    items = re.findall(r"[^\s,()\[\]]+", word(attrs, name))
    return tuple(int(item.removesuffix("i64")) for item in items) or default


def product(sizes: Iterable[int | None] | None) -> int | None:
    """The product of some sizes. None if one is unknown, or if it is so large that the file must be damaged."""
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

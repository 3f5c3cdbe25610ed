"""Budgets for one model of a folder. On the command line, a value starts with the model's name and a colon."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

REPEATED = ("require", "deny", "max_memory")  # of the others, the last value counts


def split_by_model(
    options: Mapping[str, Sequence[str] | None], models: Collection[str]
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The keyword arguments of `opmap.check` for all models, and those for single ones."""
    found: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for keyword, texts in options.items():
        for text in texts or ():
            model = max((name for name in models if text.startswith(f"{name}:")), key=len, default="")
            if not model and ":" in text and keyword != "require":  # an operator's type may have a colon
                model = text.rpartition(":")[0]
            value = text.removeprefix(f"{model}:")
            found[model][keyword] = [*found[model].get(keyword, ()), value] if keyword in REPEATED else value
    return found.pop("", {}), dict(found)

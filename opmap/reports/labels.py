"""Short forms of the names that compilers and converters make long. JSON and CSV keep the names themselves."""

import re
from collections import Counter
from functools import lru_cache
from itertools import takewhile

from opmap.reports.model import Report

_LONGEST_REGION = 24
_WORD = re.compile(r"[^/_]+")
_WEIGHT_READ = re.compile(r"/ReadVariableOp.*")


def region_labels(report: Report) -> dict[str, str]:
    """`TARGET#N` for each region with a long name. N counts the target's regions in source order, from 0."""
    names = {region.name for region in report.regions}
    labels: dict[str, str] = {}
    seen = Counter[str]()
    for region in report.regions:
        label = f"{region.target}#{seen[region.target]}"
        seen[region.target] += 1
        if len(region.name) > max(_LONGEST_REGION, len(label)) and label not in names:
            labels.setdefault(region.name, label)
    return labels


@lru_cache(maxsize=4096)
def short_name(name: str, op: str = "") -> str:
    """Of the names that a converter joined with `;` when it fused operators, the one of the operator's own layer.

    The first is of the last operator fused, such as the activation. Any other may be of a layer with an equal constant.
    Prefer the layer that most names are in, then a name like the operator's type, then a layer named like the first.
    """
    parts = [_WEIGHT_READ.sub("", part).rpartition("/") for part in name.split(";") if "/" in part]
    if len(parts) < 2:
        return name
    votes, first = Counter(layer for layer, _, _ in parts), _WORD.findall(parts[0][0])
    kind = op.replace("_", "").lower()

    def rank(index: int) -> tuple[int, bool, int, int]:
        layer, _, last = parts[index]
        shared = takewhile(lambda pair: pair[0] == pair[1], zip(first, _WORD.findall(layer), strict=False))
        own = last.rstrip("_0123456789").lower()
        return votes[layer], bool(own) and kind.startswith(own), len(list(shared)) if index else 0, index

    return "".join(parts[max(range(len(parts)), key=rank)])

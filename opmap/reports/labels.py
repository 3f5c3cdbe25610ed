"""Short forms of the names that compilers and converters make long. JSON and CSV keep the names themselves."""

import re
from collections import Counter
from functools import lru_cache

from opmap.reports.model import Report

_LONGEST_REGION = 24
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
def short_name(name: str) -> str:
    """Of the names that a converter joined with `;` when it fused operators, one from the layer that most belong to.

    The others are of the activation, or of any layer that has an equal constant. In a tie the last is the operator's.
    """
    parts = [_WEIGHT_READ.sub("", part) for part in name.split(";") if "/" in part]
    if len(parts) < 2:
        return name
    votes = Counter(part.rpartition("/")[0] for part in parts)
    return max(reversed(parts), key=lambda part: votes[part.rpartition("/")[0]])

"""Comparing operators' names across frameworks, as a filter or a diff must, whichever format a report came from."""

import re
from functools import lru_cache

_NAMESPACES = {"aten", "contrib", "nn", "ops", "qnn", "quantized_decomposed", "relax", "torch"}


@lru_cache(maxsize=4096)
def base_name(op: str) -> str:
    """`conv2d` for each of `qnn.conv2d`, `CONV_2D` and `aten.conv2d.default`."""
    parts = (part for part in re.split(r"[.:]+", op) if part not in _NAMESPACES)
    return next(parts, op).replace("_", "").lower()

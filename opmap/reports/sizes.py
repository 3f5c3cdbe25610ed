"""How large a tensor is. A symbolic or missing shape gives None, never zero."""

import re
from functools import lru_cache

from opmap.graph.vocabulary import Shape, product
from opmap.reports.model import Tensor

_WIDTH = re.compile(r"(?:q?u?int|b?float|complex)(\d{1,3})(?:_?e\d\w*)?")


def tensor_bytes(tensor: Tensor) -> int | None:
    return type_bytes(tensor.stored_as or tensor.dtype, tensor.shape)


@lru_cache(maxsize=4096)
def type_bytes(dtype: str | None, shape: Shape | None) -> int | None:
    elements = product(shape)
    width = _WIDTH.fullmatch(dtype or "")
    bits = int(width[1]) if width else 8 if dtype == "bool" else None
    return None if elements is None or bits is None else (elements * bits + 7) // 8

"""What TVM's names for calls and functions mean."""

import re
from functools import lru_cache
from typing import NamedTuple

# Calls whose first argument is the function that they run.
KERNEL_CALLS = frozenset(
    f"R.{name}"
    for name in (
        *("call_tir", "call_tir_inplace", "call_tir_with_grad", "dist.call_tir", "vm.call_tir_dyn"),
        *("call_dps_packed", "call_packed", "call_pure_packed", "call_inplace_packed"),
    )
)
ALLOCATIONS = frozenset({"R.builtin.alloc_tensor", "R.memory.alloc_tensor", "R.vm.alloc_tensor"})

_BOOKKEEPING = re.compile(
    r"R\.(?:(?:vm|memory)\.(?:alloc_storage|kill_)|null_value)"
    r"|vm\.builtin\.(?:check_|match_|make_shape|make_prim|alloc_shape_heap)"
    r"|(?:cls\.)?shape_func\d*$"
)
# An external function is named after its operators, then its back end. Both can hold underscores, so the last
# operator ends where no word that continues an operator's name follows.
_LATER_WORDS = (
    "add|and|avg|bias|dims|divide|elements|entropy|equal|exp|flatten|fma|grid|hot|len|like|logits|loss|max|mod|nd|norm"
    r"|not|of|or|pool\dd|put|sample|scatter|sequence|shift|shuffle|slice|softmax|strided|sum|tanh|tensor|to|transpose"
    "|var|with|xor"
)
_LAST_OPERATOR = re.compile(rf"((?:nn_|image_|vision_)?[^_]+(?:_(?:{_LATER_WORDS})\d*(?=_))*)_(.+?)\d*")


class External(NamedTuple):
    label: str
    target: str


def is_bookkeeping(callee: str, function: str) -> bool:
    """Whether a call only manages the virtual machine's memory or checks shapes."""
    return bool(_BOOKKEEPING.match(function or callee))


@lru_cache(maxsize=64)
def external(name: str) -> External | None:
    """Take apart the name of a function that RunCodegen handed to a back end; None for any other name."""
    start, marker, rest = name.rpartition("_relax_")
    found = _LAST_OPERATOR.fullmatch(rest) if start.startswith("fused") else None
    return External(start + marker + found[1], found[2]) if found else None


def without_devices(name: str, devices: list[str]) -> str:
    """LegalizeOps appends the kind of a virtual device to each PrimFunc's name."""
    return "_".join(word for word in name.split("_") if word.rstrip("0123456789") not in devices) if devices else name

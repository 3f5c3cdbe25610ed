"""When a lowering that the yaml lists still hands a call to the CPU. The yaml says nothing of this."""

import re
from collections.abc import Mapping

from opmap.compilers.xla.dispatch import facts
from opmap.graph import Node


def refusal(lowering: str, node: Node) -> str | None:
    """What the lowering cannot take of this call, which is its own or one that decomposes into it."""
    attrs, types = node.attrs, [operand.type for operand in node.operands if operand.type]
    if lowering.startswith(("index.", "index_put")):
        masks = types[1:] if lowering.startswith("index.") else types[1:-1]
        masked = node.op.startswith("aten.index") and any(mask.dtype in ("bool", "uint8") for mask in masks)
        return "a mask, since the number of elements that it selects depends on its values" if masked else None
    if depends_on_values(lowering):
        # With `num_classes`, values are read only to check them, which PyTorch leaves out on XLA.
        return None if attrs.get("num_classes", "-1") != "-1" else "a result that XLA cannot know when it compiles"
    if "adaptive_" in lowering and types:
        outputs = [int(size) for size in re.findall(r"\d{1,9}", attrs.get("output_size", ""))]
        sizes = zip((types[0].shape or ())[::-1], outputs[::-1], strict=False)
        if "?" not in attrs.get("output_size", "") and any(size and output and size % output for size, output in sizes):
            return "an output size that does not divide the input size"
    if lowering == "cumprod" and types:
        given = types[0].dtype  # integers are promoted to int64, unless the call names a type
        if "int64" in (given, attrs.get("dtype", "int64" if "int" in given or given == "bool" else given)):
            return "an operand or result of type int64"
    return _refused_attribute(lowering, attrs)


def _refused_attribute(lowering: str, attrs: Mapping[str, str]) -> str | None:
    """The conditions that depend on a call's attributes alone."""
    if lowering.startswith("max_pool") and re.search(r"[2-9]|\d\d", attrs.get("dilation", "")):
        return "dilation"
    if lowering.startswith("scatter") and (
        attrs.get("reduce") in ("'mean'", "'multiply'") or attrs.get("include_self") == "False"
    ):
        return "a reduction by mean or multiply, or include_self=False"
    if lowering == "addmm" and {attrs.get("alpha", "1"), attrs.get("beta", "1")} - {"1", "1.0"}:
        return "alpha or beta other than 1"
    if lowering.startswith("_embedding_bag") and (attrs.get("mode") == "1" or attrs.get("padding_idx", "-1") != "-1"):
        return "the mode mean, or a padding index"
    if lowering == "multinomial" and attrs.get("replacement") != "True" and attrs.get("num_samples") != "1":
        return "several samples without replacement"
    return None


def depends_on_values(name: str) -> bool:
    """Whether PyTorch tags the operator as giving a Python value, or a tensor whose size depends on its operands'."""
    fact = facts().operators.get(name)
    return bool(fact and fact.dynamic)

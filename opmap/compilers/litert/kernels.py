"""The kernels that XNNPACK and the GPU delegates list in a profile: whose each is, and which operators it runs."""

import re
from collections import defaultdict
from collections.abc import Collection

from opmap.compilers.litert.benchmark_table import Row
from opmap.compilers.litert.delegates import GPU, GPUS
from opmap.compilers.litert.hook import DEFAULT
from opmap.graph import Node

_XNNPACK_NAME = re.compile(r"[A-Z][\w ]* \([A-Z]")  # as `Convolution (NHWC, F32) GEMM`
# XNNPACK's kernels, and the operators that each get one of them. It may turn one kind of product into another.
_XNNPACK_KINDS = {
    "Convolution|Deconvolution|(Dynamic )?Fully Connected|Batch Matrix Multiply": (
        "BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV"
    ),
    "Add": "ADD",
    "Average Pooling": "AVERAGE_POOL_2D",
    "Divide": "DIV",
    "HardSwish": "HARD_SWISH",
    "Max Pooling": "MAX_POOL_2D",
    "Mean": "MEAN",
    "Multiply": "MUL",
    "Resize Bilinear": "RESIZE_BILINEAR",
    "Sigmoid": "LOGISTIC",
    "Softmax": "SOFTMAX",
    "Subtract": "SUB",
}
# A GPU kernel is named after the steps fused into it, as `convolution_2d 0 -> relu 1`. The numbers are the delegate's.
_GPU_STEP = re.compile(r"([a-z]\w*) (\d{1,9})\b")
# The steps that are not their operator's type in lower case. The delegate adds reshapes and activations of its own.
_GPU_KINDS = {
    "concat": "CONCATENATION",
    "convolution_2d": "CONV_2D",
    "convolution_transposed": "TRANSPOSE_CONV",
    "depthwise_convolution": "DEPTHWISE_CONV_2D",
    "pooling_2d": "AVERAGE_POOL_2D MAX_POOL_2D",
    "relu": "",
    "reshape": "",
    "resize": "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
    "sigmoid": "LOGISTIC",
    "slice": "SLICE STRIDED_SLICE",
    "subtract": "SUB",
}


def kernel_targets(rows: list[Row], delegates: Collection[str]) -> dict[int, str]:
    """The target of each kernel's row, by its position. `delegates` are the targets that the profile names elsewhere.

    A row does not name its delegate, but XNNPACK and the GPU delegates each have a style of names.
    """
    others = set(delegates) - {DEFAULT}
    gpu = min(others & GPUS or others) if others & GPUS or len(others) == 1 else GPU
    kernels = {at: row.op for at, row in enumerate(rows) if row.is_kernel}
    by_style = {
        at: DEFAULT if _XNNPACK_NAME.match(name) else gpu
        for at, name in kernels.items()
        if _XNNPACK_NAME.match(name) or name[:1].islower()
    }
    candidates = set(by_style.values()) - {DEFAULT} or others or set(by_style.values()) or set(delegates)
    rest = min(candidates) if len(candidates) == 1 else "delegate"
    return {at: by_style.get(at, rest) for at in kernels}


def xnnpack_members(rows: dict[int, Row], nodes: list[Node], is_ordered: bool) -> dict[int, list[Node]]:
    """XNNPACK keeps the order of a region's nodes, so they pair with its kernels of a kind if there are as many."""
    members = {}
    for kernel, ops in _XNNPACK_KINDS.items():
        found = [at for at, row in rows.items() if re.match(rf"({kernel}) \(", row.op)]
        alike = [node for node in nodes if node.op in ops.split()]
        if (is_ordered or len(alike) == 1) and len(found) == len(alike) == sum(rows[at].calls for at in found):
            members.update({at: [node] for at, node in zip(found, alike, strict=True)})
    return members


def gpu_members(rows: dict[int, Row], nodes: list[Node]) -> dict[int, list[Node]]:
    """In one region, steps are numbered in the nodes' order, so those of a kind pair up if there are as many."""
    steps = defaultdict[str, dict[int, list[int]]](dict)  # by kind and number, the rows that have the step
    for at, row in rows.items():
        for kind, number in _GPU_STEP.findall(row.op):
            steps[kind].setdefault(int(number), []).append(at)
    members = defaultdict[int, list[Node]](list)
    for kind, numbered in steps.items():
        ops = _GPU_KINDS.get(kind, kind.upper()).split()
        alike = [node for node in nodes if node.op in ops]
        if len(alike) == len(numbered):
            for number, node in zip(sorted(numbered), alike, strict=True):
                for at in numbered[number]:
                    members[at].append(node)
    return members

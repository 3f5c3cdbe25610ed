"""Linear operators, as MatMul or as weighted sums of gathered elements."""

import math
from functools import reduce
from typing import Any

import numpy as np
import onnx_ir as ir

from opmap.formats.onnx.fixing.builder import require
from opmap.formats.onnx.fixing.rule import Site, rule
from opmap.formats.onnx.fixing.rules.constants import evaluated
from opmap.formats.onnx.fixing.rules.movement import padded

_MOST_TERMS = 32  # of a weighted sum
_LONGEST_AXIS = 2048  # for which a square matrix is made


@rule("matmul", "a MatMul", "Gemm com.microsoft.FusedMatMul")
def matmul(site: Site, a: ir.Value, b: ir.Value, c: ir.Value | None = None) -> Any:
    op, alpha, beta = site.op, site.argument("alpha", 1), site.argument("beta", 1)
    require(site.dtype(a).kind == "f" and min(site.rank(a), site.rank(b)) >= 2)
    require(not site.argument("transBatchA") and not site.argument("transBatchB"))

    def oriented(x: ir.Value, flag: str) -> Any:
        *batch, rows, columns = range(site.rank(x))
        return op.transpose(x, [*batch, columns, rows]) if site.argument(flag) else x

    product = op.MatMul(oriented(a, "transA"), oriented(b, "transB"))
    product = product if alpha == 1 else op.Mul(product, alpha)
    return op.Add(product, c if beta == 1 else op.Mul(c, beta)) if c and beta else product


@rule("batched-matmul", "the same with a batch of one matrix", "MatMul")
def batched_matmul(site: Site, a: ir.Value, b: ir.Value) -> Any:
    """A compiler takes a plain matrix for a fully connected layer, which it may fuse with its neighbours, and fail."""
    require(site.rank(a) >= 2 and site.rank(b) == 2)
    product = site.op.MatMul(a, site.op.Unsqueeze(b, axes=[0]))
    return product if site.rank(a) > 2 else site.op.Squeeze(product, axes=[0])


@rule("dense-kernel", "the same without dilation, and with zeros in its kernel", "Conv ConvTranspose")
def dense_kernel(site: Site, x: ir.Value, weights: ir.Value, *_: Any) -> Any:
    """Equal for finite data."""
    kernel, dilations = site.constant(weights), site.argument("dilations") or [1]
    require(1 < math.prod(dilations) <= _MOST_TERMS)
    spans = [(size - 1) * step + 1 for size, step in zip(kernel.shape[2:], dilations, strict=True)]
    dense = np.zeros([*kernel.shape[:2], *spans], kernel.dtype)
    dense[(..., *(slice(None, None, step) for step in dilations))] = kernel
    return site.again(x, dense, dilations=None, kernel_shape=spans)


@rule("einsum", "transposes and MatMuls", "Einsum")
def einsum(site: Site, *inputs: ir.Value) -> Any:
    """Operands are contracted from the left. A label has one size, and is in no operand twice."""
    op, (terms, result) = site.op, _labels(site, inputs)
    pairs = {pair for x, term in zip(inputs, terms, strict=True) for pair in zip(term, site.sizes(x), strict=True)}
    sizes = dict(pairs)
    require(len(sizes) == len(pairs) and all(len(set(term)) == len(term) for term in terms))

    def arranged(x: Any, labels: str, *groups: str) -> Any:
        """One axis for each group of labels. The other labels are summed over."""
        kept = "".join(groups)
        if summed := [at for at, label in enumerate(labels) if label not in kept]:
            x, labels = op.ReduceSum(x, axes=summed, keepdims=0), "".join(each for each in labels if each in kept)
        x = op.transpose(x, [labels.index(label) for label in kept])
        return op.reshape(x, [math.prod(sizes[label] for label in group) for group in groups])

    x, labels = inputs[0], terms[0]
    for at, term in enumerate(terms[1:], 1):
        later = result + "".join(terms[at + 1 :])
        batch, inner, rows = (
            "".join(each for each in labels if (each in term, each in later) == kind)
            for kind in ((True, True), (True, False), (False, True))
        )
        columns = "".join(each for each in term if each in later and each not in labels)
        x = op.MatMul(arranged(x, labels, batch, rows, inner), arranged(inputs[at], term, batch, inner, columns))
        labels = batch + rows + columns
        x = op.reshape(x, [sizes[label] for label in labels])
    return arranged(x, labels, *result)


def _labels(site: Site, inputs: tuple[ir.Value, ...]) -> tuple[list[str], str]:
    """Those of each operand and of the result, with digits for the axes of an ellipsis."""
    left, arrow, right = site.argument("equation").replace(" ", "").partition("->")
    terms, digits = left.split(","), "9876543210"
    counts = [site.rank(x) - len(term.replace("...", "")) for x, term in zip(inputs, terms, strict=True)]
    if not arrow:
        right = "..." + "".join(sorted(each for each in left if each.isalpha() and left.count(each) == 1))
    named = [term.replace("...", digits[10 - count :]) for term, count in zip(terms, counts, strict=True)]
    return named, right.replace("...", digits[10 - max(counts) :])


@rule("interpolate", "weighted sums of gathered elements", "Resize Upsample")
def interpolate(site: Site, x: ir.Value, *_: Any) -> Any:
    """Interpolation is linear along each axis. Resizing the identity matrix gives the weights."""
    op, sizes, wanted = site.op, site.sizes(x), site.sizes(site.result)
    require(site.dtype(x) in (np.float16, np.float32) and site.argument("mode") != "nearest")
    require(site.argument("coordinate_transformation_mode") != "tf_crop_and_resize")
    require(site.argument("keep_aspect_ratio_policy", "stretch") == "stretch")
    axes = [axis % len(sizes) for axis in site.argument("axes") or range(len(sizes))]
    scales = dict(zip(axes, site.argument("scales") or (), strict=False))
    x = op.cast(x, np.float32)
    for axis in (each for each in axes if sizes[each] != wanted[each] or scales.get(each, 1) != 1):
        size = sizes[axis]
        require(size <= _LONGEST_AXIS)
        target = {"scales": [1.0, 1.0, 1.0, scales[axis]]} if scales else {"sizes": [1, size, 1, wanted[axis]]}
        resized = site.again(np.eye(size, dtype=np.float32)[None, :, None], **target, axes=None)[0]
        matrix = evaluated(site, resized).reshape(size, -1)
        count = np.count_nonzero(matrix, axis=0).max()
        require(count <= _MOST_TERMS)
        taps = np.argsort(-np.abs(matrix), axis=0, kind="stable")[:count]
        weights = np.take_along_axis(matrix, taps, 0)
        taps = np.where(weights == 0, taps[0], taps)  # a far element must not be read, as 0 * inf is NaN
        weights = weights.reshape([count, -1] + [1] * (len(sizes) - 1 - axis))
        x = reduce(op.Add, [op.Mul(op.Gather(x, at, axis=axis), by) for at, by in zip(taps, weights, strict=True)])
    return op.cast(x, site.dtype(site.result))


@rule("overlap-add", "sums of gathered elements", "Col2Im")
def overlap_add(site: Site, x: ir.Value, *_: Any) -> Any:
    """Each position in a block reaches a pixel at most once. Running the operator on each position finds which."""
    op, (batch, rows, blocks) = site.op, site.sizes(x)
    positions = math.prod(site.argument("block_shape"))
    require(positions * blocks < 2**24 and positions**2 * blocks < 2**26)
    numbers = np.arange(1, positions * blocks + 1, dtype=np.float32).reshape(positions, blocks)
    apart = evaluated(site, site.again(np.eye(positions, dtype=np.float32)[:, :, None] * numbers)[0])
    sources = np.sort(apart.reshape(positions, -1).astype(np.int32), axis=0)
    sources = sources[sources.any(axis=1)]  # 0 stands for no source, and reads the zero that is put first
    require(len(sources) <= _MOST_TERMS)
    flat = padded(site, op.reshape(x, [batch * rows // positions, positions * blocks]), 1, 1, 0, 0)
    total = reduce(op.Add, [op.Gather(flat, each, axis=1) for each in sources])
    return op.reshape(total, [batch, rows // positions, *site.argument("image_shape")])


@rule("fourier", "a MatMul with the Fourier basis", "DFT")
def fourier(site: Site, x: ir.Value, *_: Any) -> Any:
    op, sizes = site.op, site.sizes(x)
    axis, is_inverse = site.argument("axis", -2) % len(sizes), site.argument("inverse")
    size, length = sizes[axis], int(np.asarray(site.argument("dft_length", sizes[axis])).item())
    require(max(size, length) <= _LONGEST_AXIS)
    units = np.stack([np.eye(size), 1j * np.eye(size)][: sizes[-1]], 1)
    if is_inverse and site.argument("onesided"):
        basis = np.fft.irfft(units, site.size(site.result, axis))[..., None]
    else:
        spectrum = (np.fft.ifft if is_inverse else np.fft.fft)(units, length)
        spectrum = spectrum[..., : length // 2 + 1] if site.argument("onesided") else spectrum
        basis = np.stack([spectrum.real, spectrum.imag], -1)
    outer, inner = math.prod(sizes[:axis]), math.prod(sizes[axis + 1 : -1])
    order = [0, 2, 1, 3] if inner > 1 else range(4)
    rows = op.transpose(op.reshape(x, [outer, size, inner, sizes[-1]]), order)
    matrix = basis.reshape(1, size * sizes[-1], -1).astype(site.dtype(x))
    product = op.MatMul(op.reshape(rows, [1, outer * inner, size * sizes[-1]]), matrix)
    spectra = op.transpose(op.reshape(product, [outer, inner, *basis.shape[2:]]), order)
    return op.reshape(spectra, [*sizes[:axis], basis.shape[2], *sizes[axis + 1 : -1], basis.shape[3]])


@rule("affine-grid", "a MatMul with the constant grid", "AffineGrid")
def affine_grid(site: Site, theta: ir.Value, size: ir.Value) -> Any:
    op, (batch, axes, _), spatial = site.op, site.sizes(theta), site.constant(size)[2:].tolist()
    unmoved = evaluated(site, site.again(np.eye(axes, axes + 1, dtype=site.dtype(theta))[None], [1, 1, *spatial])[0])
    points = np.pad(unmoved.reshape(1, -1, axes), [(0, 0), (0, 0), (0, 1)], constant_values=1)
    return op.reshape(op.MatMul(points, op.transpose(theta, [0, 2, 1])), [batch, *spatial, axes])

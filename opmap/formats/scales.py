"""Quantisation scales with which no value can be represented. They are a common cause of a failed build."""

from importlib import import_module
from typing import cast

from opmap import formats
from opmap.formats.operation import Variants
from opmap.inputs import Input
from opmap.wording import cite, count, shorten

_CURES = {
    "infinite": "Calibration saw an infinite value there, such as an attention mask of -inf. "
    "Make it finite (a mask of -100 will do), and quantise again.",
    "not a number": "Calibration saw NaN there. Make the float model's values finite, and quantise again.",
    "zero": "Its values were all equal when it was quantised. "
    "Calibrate on data that varies, or give the quantiser a minimum range.",
}


def unusable_scales(model: Input, path: str) -> list[str]:
    """For each kind of unusable scale, a text that names the first tensor with one, and the user's cure.

    `path` is the model's file, beside which its weights may be.
    """
    found: dict[str, list[str]] = {}
    try:
        variants = cast(Variants, import_module(f"opmap.formats.{formats.recognise(model).name}.variants"))
        import numpy as np

        for place, tensor, scale in variants.scales(model, path):
            for kind, is_so in zip(_CURES, (np.isinf(scale), np.isnan(scale), scale == 0), strict=True):
                if is_so.any():
                    found.setdefault(kind, []).append(f"'{shorten(tensor, 100)}' at {cite(str(place.position))}")
    except Exception:  # no reader is installed, or the model is damaged; the build's own error must still be shown
        return []
    texts = []
    for kind, (first, *others) in found.items():
        more = f", and {count(len(others), 'other scale')} too" * bool(others)
        texts.append(f"The quantisation scale of {first} is {kind}{more}. {_CURES[kind]}")
    return texts

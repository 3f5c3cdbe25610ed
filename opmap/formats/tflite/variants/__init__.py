"""Parts of a TFLite model for `opmap probe`. LiteRT's schema reads and writes them, and its kernels validate them."""

import warnings

with warnings.catch_warnings():  # LiteRT warns of its own plans on import
    warnings.simplefilter("ignore", FutureWarning)
    from opmap.formats.tflite.variants.cutting import open_model
    from opmap.formats.tflite.variants.quantisation import scales
    from opmap.formats.tflite.variants.subgraphs import open_subgraphs
    from opmap.formats.tflite.variants.writing import follow, write

__all__ = ["SUFFIX", "follow", "open_model", "open_subgraphs", "scales", "write"]

SUFFIX = ".tflite"

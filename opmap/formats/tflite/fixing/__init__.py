"""Rewriting TFLite models for `opmap fix`. LiteRT's schema reads and writes them, and its kernels prove rewrites."""

import opmap.formats.tflite.variants  # noqa: F401  # imports LiteRT without its warnings

"""Rewriting TFLite models for `opmap fix`. LiteRT's schema reads and writes them, and its kernels prove rewrites."""

from typing import TYPE_CHECKING

import opmap.formats.tflite.variants  # noqa: F401  # imports LiteRT without its warnings

if TYPE_CHECKING:
    from opmap.formats.editing import Editor
    from opmap.formats.tflite.fixing import editor

    _checked: Editor = editor  # it is loaded by name, so mypy would not see it otherwise

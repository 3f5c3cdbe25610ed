"""`opmap fix` for ONNX: the rewrite rules, and what applies, proves and saves them. It needs the extra `fix`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opmap.formats.editing import Editor
    from opmap.formats.onnx.fixing import editor

    _checked: Editor = editor  # it is loaded by name, so mypy would not see it otherwise

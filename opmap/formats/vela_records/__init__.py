"""The files in which Vela records a build, whatever the model's format: its summary, layers and debug database."""

from opmap.formats.vela_records.database import Database, is_database
from opmap.formats.vela_records.layers import LayerRow, add_figures, has_layers, read_layers
from opmap.formats.vela_records.summary import Summary, add_summary, has_summary, read_summaries
from opmap.formats.vela_records.tables import RUN_END

__all__ = [
    "RUN_END",
    "Database",
    "LayerRow",
    "Summary",
    "add_figures",
    "add_summary",
    "has_layers",
    "has_summary",
    "is_database",
    "read_layers",
    "read_summaries",
]

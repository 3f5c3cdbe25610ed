"""The files in which Vela records a build, whatever the model's format: its summary, layers and debug database."""

from opmap.formats.vela_records.database import Database, is_database
from opmap.formats.vela_records.layers import Layer, add_figures, has_layers, read_layers
from opmap.formats.vela_records.summary import Summary, add_summary, read_summaries

__all__ = [
    "Database",
    "Layer",
    "Summary",
    "add_figures",
    "add_summary",
    "has_layers",
    "is_database",
    "read_layers",
    "read_summaries",
]

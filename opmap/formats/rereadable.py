"""A graph that keeps the file that it was read from."""

from dataclasses import replace
from typing import Any

from opmap.graph import Graph


class RereadableGraph(Graph):
    """Subclasses keep their file in the field `given`, so that it can be read again with other settings."""

    def __getstate__(self) -> dict[str, Any]:
        """A large file is mapped into memory, and a memory map cannot be pickled, so its bytes are stored."""
        state = super().__getstate__()
        if given := state["fields"].get("given"):
            state["fields"]["given"] = replace(given, data=given.data[:])
        return state

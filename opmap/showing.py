"""How a result shows itself in Python: as text when printed, and as HTML in a notebook.

Python and Jupyter look for these methods on the result itself, so this is the one place that imports against the flow
of data. It does so only when a method is called.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Explorer:
    """The explorer's page in a frame, which a notebook shows as a cell's output."""

    frame: str = field(repr=False)

    def _repr_html_(self) -> str:
        return self.frame


class Showable:
    """A base for results. Its `repr` stays one line, for logs and failed assertions."""

    __slots__ = ()

    def __str__(self) -> str:
        from opmap.api import showing

        return showing.text(self)

    def _repr_html_(self) -> str:
        from opmap.api import showing

        return showing.summary(self)


class Explorable(Showable):
    """A base for the results that the explorer has a page for."""

    __slots__ = ()

    def explore(self, height: int = 720) -> Explorer:
        """Open the explorer in a notebook, `height` pixels high. The notebook is saved with the whole page in it."""
        from opmap.api import showing

        return Explorer(showing.explorer(self, height))

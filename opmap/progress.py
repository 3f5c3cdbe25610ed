"""How long work tells its caller where it stands."""

from contextlib import AbstractContextManager, nullcontext


class Progress:
    """Shows nothing. The command line has a subclass that writes to standard error."""

    def waiting(self, message: str) -> AbstractContextManager[None]:
        """Around one long step, such as the build of a whole model."""
        return nullcontext()

    def announce(self, message: str) -> None:
        """At the start of a search."""

    def count_trial(self) -> None:
        """After each of its trials."""


SILENT = Progress()
